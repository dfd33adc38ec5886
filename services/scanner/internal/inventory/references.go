package inventory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/objectref"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// openReferences returns, by namespace, what a cluster's plain manifests refer to and git does not define. A chart may
// supply those objects. Leaving the other references out keeps most edits of git from changing a verdict's key.
func openReferences(cluster *gitops.Cluster) map[string]*pawlv1.References {
	var defined objectref.Index
	byNamespace := map[string][]*pawlv1.Reference{}
	for _, o := range cluster.Objects {
		if o.Unit.Live != nil {
			continue
		}
		for _, found := range objectref.Find(publicNode{o.Node}, o.NamespaceOrDefault()) {
			if defined == nil {
				defined = indexObjects(cluster)
			}
			isKnown := !strings.Contains(found.Namespace+found.String(), gitops.UnknownPrefix)
			if isKnown && !isDefined(found.Target, defined) {
				byNamespace[found.Namespace] = append(byNamespace[found.Namespace], newReference(o, found))
			}
		}
	}
	open := map[string]*pawlv1.References{}
	for namespace, references := range byNamespace {
		open[namespace] = sortAndHash(references)
	}
	return open
}

func indexObjects(cluster *gitops.Cluster) objectref.Index {
	index := objectref.Index{}
	for _, o := range cluster.Objects {
		// An object that was only observed may be one that a chart has made.
		if o.Unit.Live == nil {
			objectref.Add(index, publicNode{o.Node}, o.NamespaceOrDefault())
		}
	}
	return index
}

// isDefined ignores the part of a named target, because no chart can add a part to an object that git defines.
func isDefined(target objectref.Target, defined objectref.Index) bool {
	if target.Name != "" {
		return defined.Has(target.Whole())
	}
	return defined.Has(target)
}

func newReference(o *gitops.Object, found objectref.Reference) *pawlv1.Reference {
	object := publicNode{o.Node}
	name := object.Text("metadata", "name")
	if namespace := object.Text("metadata", "namespace"); namespace != "" {
		name = namespace + "/" + name
	}
	return &pawlv1.Reference{
		Referrer: object.Text("kind") + " " + name,
		Field:    found.Field,
		Kind:     found.Kind,
		Name:     found.Name,
		Labels:   found.Labels,
		Part:     found.Part,
		Location: o.At(),
	}
}

// sortAndHash leaves the locations out of the hash, so that a line that moves causes no render.
func sortAndHash(references []*pawlv1.Reference) *pawlv1.References {
	slices.SortStableFunc(references, func(a, b *pawlv1.Reference) int {
		return cmp.Compare(a.GetReferrer(), b.GetReferrer())
	})
	var parts []string
	for _, r := range references {
		labels := strings.Join(r.GetLabels(), ",")
		parts = append(parts, r.GetReferrer(), r.GetField(), r.GetKind(), r.GetName(), labels, r.GetPart())
	}
	return &pawlv1.References{References: references, Digest: text.HashID(parts...)}
}

// publicNode is an objectref.Node that shows no text that comes from a Secret, is encrypted, or is not in git.
type publicNode struct{ node *yamltree.Node }

func (n publicNode) Get(keys ...string) publicNode { return publicNode{n.node.Get(keys...)} }

func (n publicNode) Keys() []string { return n.node.Keys() }

func (n publicNode) Items(keys ...string) []publicNode {
	return lists.Map(n.node.List(keys...), func(item *yamltree.Node) publicNode { return publicNode{item} })
}

// Text returns gitops.UnknownPrefix in place of a text that must not be shown.
func (n publicNode) Text(keys ...string) string {
	leaf := n.node.Get(keys...)
	value := leaf.Text()
	if value != "" && (gitops.IsUnknown(leaf) || gitops.IsEncrypted(value)) {
		return gitops.UnknownPrefix
	}
	return strings.ToValidUTF8(value, "")
}

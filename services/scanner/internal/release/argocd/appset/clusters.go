package appset

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const howToGiveClusters = "put the clusters' Secrets in git, list the clusters with their labels under clusters " +
	"in pawl.yaml, or let Pawl observe the cluster that runs Argo CD"

// generateClusters returns a set for each cluster that a generator selects, or with flatList one set for them all.
func (r *run) generateClusters(spec *yamltree.Node) ([]parameters, *failure) {
	requirements, failed := r.parseSelector(spec.Get("selector"))
	if failed == nil {
		failed = r.renderer.charge(spec, len(r.inputs)*nodeWork)
	}
	if failed != nil {
		return nil, failed
	}
	selected := r.selectClusters(spec, requirements)
	for i := range selected {
		selected[i], failed = r.withValues(selected[i], spec.Get("values"))
		if failed != nil {
			return nil, failed
		}
	}
	if !spec.IsTrue("flatList") {
		return selected, nil
	}
	list := newList()
	all := parameters{node: newMap(fields{"clusters": list})}
	for _, set := range selected {
		list.Items = append(list.Items, set.node)
		all.inputs = append(all.inputs, set.inputs...)
		all.doubt = cmp.Or(all.doubt, set.doubt)
	}
	return []parameters{all}, nil
}

// selectClusters returns the parameters of the clusters that meet some requirements. Argo CD's own cluster needs no
// Secret, but without one it has no labels, and any requirement leaves it out.
func (r *run) selectClusters(spec *yamltree.Node, requirements []requirement) []parameters {
	var selected []parameters
	hasLocal := false
	isBorrowed := false
	for _, set := range r.knownClusters() {
		cluster := destination.FromObject(r.inputs[set.inputs[0]])
		hasLocal = hasLocal || destination.IsLocal(cluster.Server.Value)
		isBorrowed = destination.IsBorrowed(cluster)
		if r.matches(requirements, cluster.Labels) {
			selected = append(selected, set)
		}
	}
	if len(requirements) == 0 && !hasLocal {
		selected = append(selected, parameters{node: newMap(fields{
			"name":           yamltree.NewString(destination.LocalName),
			"nameNormalized": yamltree.NewString(destination.LocalName),
			"server":         yamltree.NewString(destination.LocalServer),
			"project":        yamltree.NewString(""),
		})})
	}
	switch {
	case isBorrowed:
		r.warn(nil, "is applied to a cluster whose own Argo CD has no known clusters, so Pawl assumes that it knows "+
			"only itself, with the name and labels that the first Argo CD gives it; if not, list its clusters in "+
			"pawl.yaml, each with hub")
	case len(r.clusters) == 0 && len(selected) == 0:
		r.warn(spec, "makes no Application from its clusters generator, as no cluster is known; "+howToGiveClusters)
	case len(r.clusters) == 0:
		r.warn(spec, "is expanded only for Argo CD's own cluster, as no other is known; to add others, "+
			howToGiveClusters)
	case len(selected) == 0:
		r.noteEmpty(spec.Get("selector"), "no known cluster has the labels that it selects")
	}
	return selected
}

// knownClusters returns the parameters of each cluster that has a Secret, or an entry in pawl.yaml.
func (r *run) knownClusters() []parameters {
	if r.clusters != nil {
		return r.clusters
	}
	r.clusters = []parameters{}
	uses := metadataUses(r.set.Spec(), r.renderer.isGo)
	for i, input := range r.inputs {
		if input.ID.Kind == gitops.ConfigMap {
			continue
		}
		cluster := destination.FromObject(input)
		metadata := fields{"labels": cluster.Labels, "annotations": cluster.Annotations}
		if destination.IsDeclared(cluster) {
			metadata = r.withStandIns(cluster, metadata, uses)
		} else if len(cluster.Annotations.Fields) == 0 {
			delete(metadata, "annotations")
		}
		for _, mapping := range metadata {
			r.renderer.stringMaps[mapping] = true
		}
		node := newMap(r.inDialect(fields{
			"name":           cluster.Name,
			"nameNormalized": yamltree.NewString(normalize(cluster.Name.Value)),
			"server":         cluster.Server,
			"project":        cluster.Project,
			"metadata":       newMap(metadata),
		}))
		r.clusters = append(r.clusters, parameters{node: node, inputs: []int{i}})
	}
	return r.clusters
}

// withStandIns completes the labels and annotations that pawl.yaml gives a cluster. The real Secret must have each one
// that the templates need, so its value is unknown. One that the templates can do without counts as absent.
func (r *run) withStandIns(cluster destination.Cluster, given fields, uses map[metadataKey]metadataUse) fields {
	metadata := fields{}
	for field, mapping := range given {
		metadata[field] = withFields(mapping, nil)
	}
	byName := func(a, b metadataKey) int { return cmp.Compare(a.field+a.name, b.field+b.name) }
	for _, key := range slices.SortedFunc(maps.Keys(uses), byName) {
		use := uses[key]
		switch {
		case given[key.field].Field(key.name) != nil:
		case !use.isOptional || (use.isField && r.renderer.refusesMissingKeys):
			standIn := gitops.UnknownMetadata(key.name, cluster.Name.Value)
			r.standIns[standIn] = true
			metadata[key.field].Fields[key.name] = standIn
		case key.field == "annotations" && len(cluster.Annotations.Fields) == 0:
			r.warn(use.node, "tests the annotation %s, which counts as not set for the clusters that pawl.yaml gives "+
				"no annotations; if a cluster has it, add it there", key.name)
		}
	}
	return metadata
}

// metadataKey names one of a cluster's labels or annotations.
type metadataKey struct{ field, name string }

// metadataUse is how the templates use a label or an annotation.
type metadataUse struct {
	node *yamltree.Node
	// isOptional is true if some action tests the value, or has a default for it.
	isOptional bool
	// isField is true if some action writes the name after a dot, which missingkey=error applies to.
	isField bool
}

var (
	action        = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	flatMetadata  = regexp.MustCompile(`^\{\{\s*metadata\.(labels|annotations)\.(\S+?)()\s*\}\}$`)
	goMetadata    = regexp.MustCompile(`\.metadata\.(labels|annotations)(?:\.(\w+)|\s+"([^"]+)")`)
	handlesAbsent = regexp.MustCompile(`[\s({|-](default|if|with|hasKey|coalesce|or|empty|ternary)[\s(]`)
)

// metadataUses returns the labels and annotations that the templates in a node name.
func metadataUses(templates *yamltree.Node, isGo bool) map[metadataKey]metadataUse {
	reference := flatMetadata
	if isGo {
		reference = goMetadata
	}
	uses := map[metadataKey]metadataUse{}
	for _, leaf := range templates.Leaves() {
		if !strings.Contains(leaf.Value, "metadata.") {
			continue
		}
		for _, text := range action.FindAllString(leaf.Value, -1) {
			for _, found := range reference.FindAllStringSubmatch(text, -1) {
				key := metadataKey{field: found[1], name: found[2] + found[3]}
				uses[key] = metadataUse{
					node:       cmp.Or(uses[key].node, leaf),
					isOptional: uses[key].isOptional || handlesAbsent.MatchString(text),
					isField:    uses[key].isField || found[2] != "",
				}
			}
		}
	}
	return uses
}

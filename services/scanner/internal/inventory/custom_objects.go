package inventory

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/customkind"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// unknownContent takes the place of a value that is secret or not known.
const unknownContent = gitops.UnknownPrefix + "value"

// madeUpKey matches a key that comes from a Secret or from an unknown variable.
var madeUpKey = regexp.MustCompile(`pawl-(secret|unknown|key)`)

// storeCustomResources stores each cluster's CRDs and custom objects beside the inventory. Few preflights need them,
// so the inventory only points to them.
func (b *builder) storeCustomResources(ctx context.Context, clusters []*pawlv1.Cluster) error {
	if b.reader.StoreResources == nil {
		return nil
	}
	objectsIn := map[string][]*gitops.Object{}
	for _, cluster := range b.fleet.Clusters {
		objectsIn[cluster.Name] = cluster.Objects
	}
	for _, cluster := range clusters {
		objects := objectsIn[cluster.GetName()]
		observed := b.reader.observed[cluster.GetName()].Contents.GetDefinitions()
		definitions := &pawlv1.CustomResources{Definitions: b.reader.definitions.describeAll(objects, observed)}
		var err error
		cluster.DefinitionsBlob, err = b.storeUnlessEmpty(ctx, definitions)
		if err != nil {
			return err
		}
		custom := &pawlv1.CustomResources{Objects: customObjects(objects)}
		cluster.CustomObjectsBlob, err = b.storeUnlessEmpty(ctx, custom)
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) storeUnlessEmpty(ctx context.Context, resources *pawlv1.CustomResources) (string, error) {
	if proto.Size(resources) == 0 {
		return "", nil
	}
	return b.reader.StoreResources(ctx, resources)
}

// customObjects describes the custom objects that Flux applies. Flux's own objects are many, and change with every
// update, so one of them without its content stands for all that have the same kind and apiVersion.
func customObjects(objects []*gitops.Object) []*pawlv1.CustomObject {
	var all []*pawlv1.CustomObject
	hasExample := map[string]bool{}
	for _, o := range objects {
		apiVersion := o.Text("apiVersion")
		api := apiVersion + "/" + o.Text("kind")
		if hasExample[api] || kubeversion.IsBuiltIn(apiVersion) || o.SkipMarker() != "" {
			continue
		}
		if gitops.IsUnknown(o.Get("apiVersion")) || gitops.IsUnknown(o.Get("kind")) {
			continue
		}
		described := &pawlv1.CustomObject{
			Kind:       customkind.Name(apiVersion, o.Text("kind")),
			ApiVersion: apiVersion,
			Namespace:  knownText(o.Get("metadata", "namespace")),
			Name:       knownText(o.Get("metadata", "name")),
			Location:   o.At(),
		}
		hasExample[api] = isFluxKind(described.GetKind())
		if !hasExample[api] && !mustWithhold(o) {
			addContent(described, o.Node)
		}
		all = append(all, described)
	}
	return all
}

func isFluxKind(kind string) bool { return strings.HasSuffix(kind, ".fluxcd.io") }

func knownText(scalar *yamltree.Node) string {
	if gitops.IsUnknown(scalar) {
		return unknownContent
	}
	return scalar.Text()
}

// mustWithhold reports whether an object's content is not what the cluster gets, or may be secret as a whole.
func mustWithhold(o *gitops.Object) bool {
	isEncrypted := o.Get("sops") != nil
	return isEncrypted || o.Uncertainty != nil || holdsSecret(o.Node)
}

// holdsSecret reports whether a node has a whole Secret inside it, as an object that wraps other manifests may, or a
// key that is not known.
func holdsSecret(n *yamltree.Node) bool {
	hasData := n.Get("data") != nil || n.Get("stringData") != nil
	if (hasData && n.Text("kind") == string(gitops.Secret)) || strings.Contains(n.Value, "kind: Secret") {
		return true
	}
	for key, field := range n.Fields {
		if madeUpKey.MatchString(key) || holdsSecret(field) {
			return true
		}
	}
	return slices.ContainsFunc(n.Items, holdsSecret)
}

// addContent gives a description the object's JSON, without the values that are secret or not known.
func addContent(described *pawlv1.CustomObject, object *yamltree.Node) {
	content := object
	for path, leaf := range object.Leaves() {
		if gitops.IsUnknown(leaf) {
			content = content.With(path, yamltree.NewString(unknownContent))
			described.MadeUpFields = append(described.MadeUpFields, strings.Join(path.Keys(), "."))
		}
	}
	described.Json = content.JSON()
}

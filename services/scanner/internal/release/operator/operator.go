// Package operator works out the objects that Flux Operator makes: the root of a cluster from a FluxInstance, and
// any objects from a ResourceSet. It follows the operator's documentation, and shares no code with the operator.
package operator

import (
	"maps"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

const (
	apiVersion = "fluxcd.controlplane.io/v1"
	// reconcileKey pauses one of the operator's own objects, and leaves out an object that a template makes.
	reconcileKey = "fluxcd.controlplane.io/reconcile"
)

// Expanders returns an expander for each kind of object that leads the operator to make others.
func Expanders(builder *kustomize.Builder, masker secret.Masker) []gitops.Expander {
	return []gitops.Expander{resourceSets{}, instances{builder: builder}, instanceCharts{masker: masker}}
}

func isDisabled(object *yamltree.Node) bool {
	return object.Text("metadata", "annotations", reconcileKey) == "disabled"
}

// pausedAt returns where the first of the objects that is paused says so, or nil.
func pausedAt(objects ...*gitops.Object) *pawlv1.Location {
	for _, o := range objects {
		if isDisabled(o.Node) {
			return o.At()
		}
	}
	return nil
}

// fields are the entries of a mapping.
type fields = map[string]*yamltree.Node

// newMap returns a mapping of the entries that are not nil.
func newMap(entries fields) *yamltree.Node {
	maps.DeleteFunc(entries, func(_ string, value *yamltree.Node) bool { return value == nil })
	return &yamltree.Node{Kind: yamltree.Map, Fields: entries}
}

// merged returns a new mapping with the entries of some mappings, which may be nil. A later entry wins.
func merged(mappings ...*yamltree.Node) *yamltree.Node {
	result := yamltree.NewMap()
	for _, mapping := range mappings {
		if mapping != nil {
			maps.Copy(result.Fields, mapping.Fields)
		}
	}
	return result
}

// withCommonMetadata returns a copy of an object with the labels and annotations of a spec.commonMetadata.
func withCommonMetadata(object, common *yamltree.Node) *yamltree.Node {
	metadata := merged(object.Get("metadata"))
	for _, key := range []string{"labels", "annotations"} {
		if added := common.Get(key); added != nil {
			metadata.Fields[key] = merged(metadata.Get(key), added)
		}
	}
	return merged(object, newMap(fields{"metadata": metadata}))
}

package manifest

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

// TargetedPatch is a post-renderer's patch that has a target. Kustomize skips such a patch in silence if the target
// matches nothing, whereas it fails on any other patch that finds no object.
type TargetedPatch struct {
	// List and Index say where the patch is in the post-renderer.
	List  string
	Index int
	Value

	target   types.Selector
	renderer Value
}

// TargetedPatches returns the patches with a target in one of Flux's post-renderers.
func TargetedPatches(renderer Value) []TargetedPatch {
	var patches []TargetedPatch
	for _, list := range []string{"patches", "patchesJson6902"} {
		for i, item := range renderer.Items(list) {
			patch := TargetedPatch{List: list, Index: i, Value: item, renderer: renderer}
			if json.Unmarshal([]byte(item.Text("target")), &patch.target) == nil {
				patches = append(patches, patch)
			}
		}
	}
	return patches
}

// RendererWithout returns the JSON of the patch's post-renderer without the patch.
func (p TargetedPatch) RendererWithout() []byte {
	renderer := maps.Clone(p.renderer.Map())
	patches, _ := renderer[p.List].(List)
	renderer[p.List] = slices.Delete(slices.Clone(patches), p.Index, p.Index+1)
	return []byte(Value{renderer}.Text())
}

// Selects reports whether the patch's target matches an object.
func (p TargetedPatch) Selects(object *Object) bool {
	patterns, err := types.NewSelectorRegex(&p.target)
	if err != nil {
		return false
	}
	group, version := resid.ParseGroupVersion(object.Text("apiVersion"))
	kind := resid.Gvk{Group: group, Version: version, Kind: object.ID.Kind}
	id := resid.NewResIdWithNamespace(kind, object.ID.Name, object.Text("metadata", "namespace"))
	return patterns.MatchGvk(kind) &&
		patterns.MatchName(id.Name) &&
		patterns.MatchNamespace(id.EffectiveNamespace()) &&
		matchesSelector(p.target.LabelSelector, object.Get("metadata", "labels")) &&
		matchesSelector(p.target.AnnotationSelector, object.Get("metadata", "annotations"))
}

func matchesSelector(written string, entries Value) bool {
	if strings.TrimSpace(written) == "" {
		return true
	}
	set := labels.Set{}
	for _, key := range entries.Keys() {
		set[key] = entries.Text(key)
	}
	selector, err := labels.Parse(written)
	return err == nil && selector.Matches(set)
}

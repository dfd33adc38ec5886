package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

// postRenderer has no field that can name a file, so kustomize opens none.
type postRenderer struct {
	Patches []struct {
		Patch  string
		Target *types.Selector
	}
	PatchesStrategicMerge []json.RawMessage
	PatchesJSON6902       []struct {
		Patch  json.RawMessage
		Target *types.Selector
	}
	Images []types.Image
}

// PostRender applies one of Flux's post-renderers, given as JSON. Hooks are left as they are.
func (p *Parser) PostRender(set Set, spelled []byte) (Set, error) {
	var renderer postRenderer
	if err := json.Unmarshal(spelled, &renderer); err != nil {
		return nil, err
	}
	kustomization := types.Kustomization{Resources: []string{"rendered.yaml"}, Images: renderer.Images}
	for _, patch := range renderer.Patches {
		kustomization.Patches = append(kustomization.Patches, types.Patch{Patch: patch.Patch, Target: patch.Target})
	}
	for _, patch := range renderer.PatchesStrategicMerge {
		kustomization.Patches = append(kustomization.Patches, types.Patch{Patch: string(patch)})
	}
	for _, patch := range renderer.PatchesJSON6902 {
		kustomization.Patches = append(kustomization.Patches, types.Patch{Patch: string(patch.Patch), Target: patch.Target})
	}
	var rendered strings.Builder
	hooks := slices.DeleteFunc(slices.Clone(set), func(o *Object) bool {
		if o.Hook == "" {
			rendered.WriteString("---\n" + o.Text() + "\n")
		}
		return o.Hook == ""
	})
	disk := filesys.MakeFsInMemory()
	instructions, _ := json.Marshal(kustomization)                 // it came from JSON
	_ = disk.WriteFile("kustomization.yaml", instructions)         // in memory
	_ = disk.WriteFile("rendered.yaml", []byte(rendered.String())) // likewise
	built, err := krusty.MakeKustomizer(&krusty.Options{LoadRestrictions: types.LoadRestrictionsRootOnly, PluginConfig: types.DisabledPluginConfig()}).Run(disk, ".")
	if err != nil {
		return nil, err
	}
	var documents []helm.Document
	for _, resource := range built.Resources() {
		documents = append(documents, helm.Document{Template: "the post-renderer's output", Text: resource.MustYaml()})
	}
	patched, err := p.Parse(documents)
	return append(patched, hooks...), err
}

package manifest

import (
	"encoding/json"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

// renderedFile is the name under which kustomize finds the chart's output.
const renderedFile = "rendered.yaml"

// postRenderer is the kustomize field of one of Flux's post-renderers. None of its fields can name a file, so
// kustomize opens no file.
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

// PostRender applies one of Flux's post-renderers, given as JSON. Hooks are left as they are, and come last.
func (p *Parser) PostRender(objects Set, rendererJSON []byte) (Set, error) {
	var renderer postRenderer
	if err := json.Unmarshal(rendererJSON, &renderer); err != nil {
		return nil, err
	}
	var hooks Set
	var rendered strings.Builder
	for _, object := range objects {
		if object.Hook != "" {
			hooks = append(hooks, object)
		} else {
			rendered.WriteString("---\n" + object.Text() + "\n")
		}
	}
	built, err := kustomize(renderer.kustomization(), rendered.String())
	if err != nil {
		return nil, err
	}
	var documents []helm.Document
	for _, object := range built.Resources() {
		documents = append(documents, helm.Document{Template: "the post-renderer's output", Text: object.MustYaml()})
	}
	patched, err := p.Parse(documents)
	if err != nil {
		return nil, err
	}
	return append(patched, hooks...), nil
}

func (r postRenderer) kustomization() types.Kustomization {
	var patches []types.Patch
	for _, patch := range r.Patches {
		patches = append(patches, types.Patch{Patch: patch.Patch, Target: patch.Target})
	}
	for _, patch := range r.PatchesStrategicMerge {
		patches = append(patches, types.Patch{Patch: string(patch)})
	}
	for _, patch := range r.PatchesJSON6902 {
		patches = append(patches, types.Patch{Patch: string(patch.Patch), Target: patch.Target})
	}
	return types.Kustomization{Resources: []string{renderedFile}, Images: r.Images, Patches: patches}
}

// kustomize builds a kustomization in memory, with plugins turned off.
func kustomize(kustomization types.Kustomization, rendered string) (resmap.ResMap, error) {
	encoded, _ := json.Marshal(kustomization) // Its content was decoded from JSON.
	// Writing to memory cannot fail.
	disk := filesys.MakeFsInMemory()
	_ = disk.WriteFile("kustomization.yaml", encoded)
	_ = disk.WriteFile(renderedFile, []byte(rendered))
	kustomizer := krusty.MakeKustomizer(&krusty.Options{
		LoadRestrictions: types.LoadRestrictionsRootOnly,
		PluginConfig:     types.DisabledPluginConfig(),
	})
	return kustomizer.Run(disk, ".")
}

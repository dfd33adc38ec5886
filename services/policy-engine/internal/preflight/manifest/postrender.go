package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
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

// PostRender applies one of Flux's post-renderers, given as JSON. An object that kustomize could not load is left as
// it is, and Faults reports it. Hooks come last.
func (p *Parser) PostRender(objects Set, rendererJSON []byte) (Set, error) {
	var renderer postRenderer
	if err := json.Unmarshal(rendererJSON, &renderer); err != nil {
		return nil, err
	}
	var all Set
	passes, skipped := p.Hooks.split(objects)
	for _, pass := range passes {
		loadable, unloadable := splitLoadable(pass)
		patched, err := p.patch(loadable, renderer)
		if err != nil {
			return nil, err
		}
		all = append(all, patched...)
		for _, fault := range unloadable {
			all = append(all, fault.Object)
		}
	}
	return append(all, skipped...), nil
}

// patch runs kustomize on some objects.
func (p *Parser) patch(objects Set, renderer postRenderer) (Set, error) {
	asJSON := func(object *Object) string { return object.asKustomizeReads().Text() }
	built, err := kustomize(renderer.kustomization(), joinDocuments(objects, asJSON))
	if err != nil {
		return nil, err
	}
	return p.parseBuilt(built)
}

func (p *Parser) parseBuilt(built resmap.ResMap) (Set, error) {
	var documents []helm.Document
	for _, object := range built.Resources() {
		formatted, err := object.AsYAML()
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		documents = append(documents, helm.Document{Template: "the post-renderer's output", Text: string(formatted)})
	}
	return p.ParseWithTests(documents)
}

func joinDocuments(objects Set, textOf func(*Object) string) string {
	var joined strings.Builder
	for _, object := range objects {
		joined.WriteString("---\n" + textOf(object) + "\n")
	}
	return joined.String()
}

// Metadata is labels and annotations for every object of a release.
type Metadata struct {
	Labels, Annotations map[string]string
}

// AddMetadata is the last step of Flux's post-rendering, which every release gets. Since the step is made with
// kustomize, objects come out as kustomize reads them even if there is no metadata to add.
func (p *Parser) AddMetadata(objects Set, metadata Metadata) Set {
	all := make(Set, 0, len(objects))
	for _, object := range objects {
		if object.Hook == "" || p.Hooks != SkipHooks {
			object = object.asKustomizeReads().withMetadata(metadata)
		}
		all = append(all, object)
	}
	return all
}

func (o *Object) withMetadata(added Metadata) *Object {
	if len(added.Labels)+len(added.Annotations) == 0 {
		return o
	}
	metadata := Map{}
	maps.Copy(metadata, o.Get("metadata").Map())
	for field, entries := range map[string]map[string]string{"labels": added.Labels, "annotations": added.Annotations} {
		if len(entries) == 0 {
			continue
		}
		merged := Map{}
		maps.Copy(merged, o.Get("metadata", field).Map())
		for key, value := range entries {
			merged[key] = value
		}
		metadata[field] = merged
	}
	content := maps.Clone(o.Map())
	content["metadata"] = metadata
	return o.withContent(content)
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

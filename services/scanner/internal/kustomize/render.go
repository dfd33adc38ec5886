package kustomize

import (
	"cmp"
	"encoding/json"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// renderOptions selects the variant of a plan that one run of kustomize gets. The zero value gives the real files.
type renderOptions struct {
	// traced selects the copies in which a marker follows each scalar.
	traced bool
	// filterMarkers, if set, removes some markers from a traced file.
	filterMarkers func(traced string) string
	// hideSecrets, if set, rewrites a spec so that it copies nothing from the data of Secrets.
	hideSecrets func(*types.Kustomization) bool
	// excluded holds the virtual paths of the resources and components to leave out.
	excluded map[string]bool
}

// render returns the folder's kustomization.yaml.
func (f *folder) render(options renderOptions) []byte {
	spec := f.spec
	// Kustomize refuses a kustomization with nothing in it.
	spec.MetaData = &types.ObjectMeta{Name: "pawl"}
	for _, r := range f.resources {
		if !options.excluded[r.path()] {
			spec.Resources = append(spec.Resources, r.path())
		}
	}
	for _, component := range f.components {
		if !options.excluded[component.path()] {
			spec.Components = append(spec.Components, component.path())
		}
	}
	if options.traced {
		spec.CommonAnnotations = f.tracedAnnotations
		spec.Images = f.tracedImages
	}
	if options.hideSecrets != nil {
		options.hideSecrets(&spec)
	}
	encoded, _ := json.Marshal(spec) // It cannot fail, as the spec was read from YAML.
	return encoded
}

// render returns the file's content.
func (v *virtualFile) render(options renderOptions) []byte {
	if options.hideSecrets != nil && v.plugin != nil {
		spec := types.Kustomization{Replacements: v.plugin.Replacements}
		options.hideSecrets(&spec)
		plugin := *v.plugin
		plugin.Replacements = spec.Replacements
		return plugin.encode()
	}
	if !options.traced {
		return v.realContent()
	}
	traced := v.tracedContent()
	if options.filterMarkers != nil {
		traced = options.filterMarkers(traced)
	}
	return []byte(traced)
}

// realContent returns the content without markers. It is the repository's own bytes where possible.
func (v *virtualFile) realContent() []byte {
	if v.objects == nil {
		return []byte(v.content.Value)
	}
	if v.isWholeSource() {
		return v.source.Content
	}
	documents := lists.Map(v.objects, func(object *yamltree.Node) string { return string(object.JSON()) })
	return []byte(strings.Join(documents, "\n---\n"))
}

// isWholeSource reports whether the file's objects are all that its source holds.
func (v *virtualFile) isWholeSource() bool {
	manifest := v.source.Manifest()
	return !manifest.Rewritten && len(manifest.Documents) == len(v.objects)
}

// harmlessPatch replaces a JSON patch that has only test operations. The traced copy leaves those operations out,
// which would make the patch empty.
const harmlessPatch = `[{"op":"add","path":"/pawlNothing","value":""}]`

// tracedContent returns the content with markers, or the real content if it has no traced copy.
func (v *virtualFile) tracedContent() string {
	if v.objects != nil {
		return origin.Traced(v.objects)
	}
	if !v.isPatch {
		return cmp.Or(v.content.Marked, v.content.Value)
	}
	patch := origin.TracedYAML(v.content)
	if patch == "[]" {
		return harmlessPatch
	}
	return cmp.Or(patch, v.content.Value)
}

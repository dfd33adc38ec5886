package kustomize

import (
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize/direct"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// directBuild builds one variant of a plan with the steps of package direct, in kustomize's order. Each method returns
// false if only the library can tell the result.
type directBuild struct {
	plan    *plan
	options renderOptions
}

// buildDirectly returns the objects that the library would build. isSure is false if only the library can tell.
func (p *plan) buildDirectly(options renderOptions) (objects []*yamltree.Node, isSure bool) {
	if options.filterMarkers != nil || options.hideSecrets != nil || len(options.excluded) > 0 {
		return nil, false
	}
	var built direct.Objects
	if !(directBuild{plan: p, options: options}).addFolder(&built, p.root) {
		return nil, false
	}
	objects, isSure = built.Finish()
	if options.traced {
		return objects, isSure
	}
	// The real objects will get their markers from the traced build, so they must share no node with the files.
	for i, object := range objects {
		objects[i] = object.MapLeaves(withoutMarkers)
	}
	return objects, isSure
}

func withoutMarkers(leaf yamltree.Node) yamltree.Node {
	leaf.Marked = ""
	return leaf
}

// hasOnlyDirectSteps reports whether a spec sets no other fields than addFolder applies.
func hasOnlyDirectSteps(spec types.Kustomization) bool {
	spec.ConfigMapGenerator = nil
	spec.GeneratorOptions = nil
	spec.Patches = nil
	spec.Namespace = ""
	spec.Labels = nil
	spec.CommonAnnotations = nil
	return spec.CheckEmpty() != nil
}

// addFolder adds a folder's objects, and then applies the folder's steps to all the objects.
func (b directBuild) addFolder(objects *direct.Objects, f *folder) bool {
	if !hasOnlyDirectSteps(f.spec) {
		return false
	}
	for _, r := range f.resources {
		if !b.addResource(objects, r) {
			return false
		}
	}
	for _, generator := range f.spec.ConfigMapGenerator {
		data, isSure := b.readData(generator.KvPairSources)
		if !isSure || !objects.GenerateConfigMap(generator, f.spec.GeneratorOptions, data) {
			return false
		}
	}
	for _, component := range f.components {
		if !b.addFolder(objects, component) {
			return false
		}
	}
	return b.transform(objects, f)
}

func (b directBuild) addResource(objects *direct.Objects, r resource) bool {
	if r.folder != nil {
		var base direct.Objects
		return b.addFolder(&base, r.folder) && objects.AddAll(&base)
	}
	manifest := r.file.source.Manifest()
	// In all other cases the library gets the parsed objects as JSON.
	getsFileAsWritten := !b.options.traced && r.file.isWholeSource()
	if getsFileAsWritten && !manifest.IsPlain {
		return false
	}
	for _, object := range r.file.objects {
		if b.options.traced {
			object = origin.TracedDocument(object)
		}
		if !objects.Add(object, getsFileAsWritten && manifest.HasFoldedLines) {
			return false
		}
	}
	return true
}

func (b directBuild) transform(objects *direct.Objects, f *folder) bool {
	for _, entry := range f.spec.Patches {
		if entry.Options != nil || !objects.Patch(&b.plan.builder.direct, b.read(entry.Path), entry.Target) {
			return false
		}
	}
	if !objects.SetNamespace(f.spec.Namespace) {
		return false
	}
	for _, entry := range f.spec.Labels {
		if !objects.AddLabels(entry) {
			return false
		}
	}
	if b.options.traced {
		return objects.AddAnnotations(f.tracedAnnotations)
	}
	return objects.AddAnnotations(f.spec.CommonAnnotations)
}

var usualDataKey = regexp.MustCompile(`^[\w.-]+$`)

// readData returns the content of each key of a generator.
func (b directBuild) readData(inputs types.KvPairSources) (data map[string]string, isSure bool) {
	data = map[string]string{}
	for _, source := range inputs.FileSources {
		key, path, _ := strings.Cut(source, "=")
		if _, isRepeated := data[key]; isRepeated || !usualDataKey.MatchString(key) || strings.Contains(path, "=") {
			return nil, false
		}
		data[key] = b.read(path)
	}
	return data, len(inputs.EnvSources) == 0
}

// read returns the content of the file at a virtual path.
func (b directBuild) read(path string) string {
	return string(b.plan.fileByNumber(strings.TrimPrefix(path, ".."+filePrefix)).render(b.options))
}

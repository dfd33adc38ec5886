package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// kustomizationFile is a parsed kustomization file. Builds share it, so its slices and maps must not be modified.
type kustomizationFile struct {
	spec types.Kustomization
	// node is the same content with markers. It is nil for an empty file.
	node *yamltree.Node
	// problem is why the file cannot be used, or nil.
	problem *pawlv1.Problem
	// asTop is the file as Flux reads it at the top of a build, if kustomize would refuse it and Flux does not.
	asTop *kustomizationFile
	// warning says that Flux drops a key. Only asTop has it.
	warning *pawlv1.Problem
}

var unknownField = regexp.MustCompile(`unknown field "([^"]*)"`)

// decodedSpec is the result of decoding a kustomization file, which depends only on the file's content.
type decodedSpec struct {
	spec types.Kustomization
	err  error
}

func (b *Builder) decodeSpec(file *origin.File) (types.Kustomization, error) {
	decoded := b.specs.Get(file.Blob, func() (decoded decodedSpec) {
		decoded.err = decoded.spec.Unmarshal(file.Content)
		return decoded
	})
	return decoded.spec, decoded.err
}

func (b *Builder) parseKustomization(view *origin.View, file *origin.File) kustomizationFile {
	manifest := file.Manifest()
	if manifest.Problem != nil {
		invalid := problem.ErrorHidingPins(manifest.Problem.GetLocation(), manifest.Problem.GetMessage())
		return kustomizationFile{problem: invalid}
	}
	spec, err := b.decodeSpec(file)
	parsed := kustomizationFile{spec: spec}
	if len(manifest.Documents) > 0 {
		parsed.node = manifest.Documents[0]
	}
	at := problem.At(file.Path, 1)
	if err != nil {
		var warning *pawlv1.Problem
		if found := unknownField.FindStringSubmatch(err.Error()); found != nil {
			at = cmp.Or(view.Locate(parsed.node.Field(found[1])), at)
			warning = problem.Warning(at, fmt.Sprintf("Flux drops the unknown key %q, so it has no effect", found[1]))
		}
		// Flux rewrites the top kustomization before kustomize sees it, and reads it less strictly.
		top := kustomizationFile{node: parsed.node, warning: warning}
		if yaml.Unmarshal(file.Content, &top.spec) == nil && len(top.spec.EnforceFields()) == 0 {
			parsed.asTop = &top
		}
		parsed.problem = problem.ErrorHidingPins(at, strings.Replace(err.Error(), "json: ", "", 1))
		return parsed
	}
	if violations := parsed.spec.EnforceFields(); len(violations) > 0 {
		parsed.problem = problem.ErrorHidingPins(at, "invalid Kustomization: "+violations[0])
	}
	return parsed
}

// planFolder plans a folder that has a kustomization file, or returns the folder if it is already planned. For a
// folder that includes itself, planFolder reports the cycle and returns nil. fluxSpec is nil except for the root.
func (p *plan) planFolder(dir string, namedAt *pawlv1.Location, fluxSpec *yamltree.Node) *folder {
	if f, isEntered := p.folderByDir[dir]; isEntered {
		if f == nil {
			message := fmt.Sprintf("a cycle: %s includes itself through this line", dir)
			p.reportMissingObjects(problem.Error(namedAt, message))
		}
		return f
	}
	p.folderByDir[dir] = nil
	f := p.newFolder(dir, namedAt)
	parsed := p.readKustomization(f)
	for _, field := range []string{"resources", "bases"} {
		for _, name := range parsed.node.List(field) {
			p.addResource(f, name.Value, p.locate(name, f))
		}
	}
	p.dropDuplicates(f)
	p.fillSpec(f, parsed, fluxSpec)
	p.folderByDir[dir] = f
	return f
}

// readKustomization reads the folder's kustomization file. If the file cannot be used, readKustomization reports
// that and returns an empty kustomization.
func (p *plan) readKustomization(f *folder) kustomizationFile {
	names := p.view.Kustomizations(f.dir)
	f.at = problem.At(p.view.Entry(names[0]).Path, 1)
	_, file, err := p.view.Resolve(names[0])
	if file == nil {
		message := "it is a link to a folder"
		if err != nil {
			message = "it " + err.Error()
		}
		p.reportMissingObjects(problem.ErrorHidingPins(f.at, message))
		return kustomizationFile{}
	}
	f.file = file
	f.filesRead = append(f.filesRead, file)
	p.configFiles = append(p.configFiles, file)

	parsed := p.builder.kustomizations.Get(file.ID, func() kustomizationFile {
		return p.builder.parseKustomization(p.view, file)
	})
	if isTop := f.number == 0; isTop && parsed.asTop != nil && !p.request.IsForArgoCD {
		parsed = *parsed.asTop
	}
	if parsed.warning != nil {
		p.report(parsed.warning)
	}
	if len(names) > 1 {
		parsed.problem = problem.ErrorHidingPins(f.at, "kustomize refuses a folder that also has "+path.Base(names[1]))
	}
	if parsed.problem != nil {
		return p.skipKustomization(f, parsed.problem)
	}
	if parsed.node == nil {
		p.report(problem.Warning(f.at, "this file is empty, so nothing in its folder is built"))
	}
	return parsed
}

// skipKustomization reports a kustomization file that cannot be used, and returns an empty one to use instead. Every
// file that the broken file may name counts as lost.
func (p *plan) skipKustomization(f *folder, cause *pawlv1.Problem) kustomizationFile {
	// Try each word of the file as a resource, in a scratch plan whose problems are discarded.
	words := f.file.Words()
	scratch := p.builder.newPlan(p.request, maps.Clone(p.folderByDir))
	guessed := scratch.newFolder(f.dir, f.at)
	for _, word := range words {
		scratch.addResource(guessed, word, f.at)
	}
	f.filesRead = append(f.filesRead, guessed.allFiles()...)
	p.reportMissingObjects(cause, f.filesRead...)

	var empty kustomizationFile
	if slices.Contains(words, types.ComponentKind) {
		p.markUncertain(cause)
		empty.spec.Kind = types.ComponentKind
	}
	return empty
}

// fillSpec fills in the folder's spec from its kustomization file, overridden by the Flux Kustomization's spec.
// Deprecated fields are converted to their replacements, because kustomize would warn about them on standard error.
//
//nolint:staticcheck // repositories still use the deprecated fields
func (p *plan) fillSpec(f *folder, parsed kustomizationFile, fluxSpec *yamltree.Node) {
	written := parsed.spec
	node := parsed.node
	f.spec = types.Kustomization{
		TypeMeta:          written.TypeMeta,
		Namespace:         cmp.Or(fluxSpec.Text("targetNamespace"), written.Namespace),
		NamePrefix:        cmp.Or(fluxSpec.Text("namePrefix"), written.NamePrefix),
		NameSuffix:        cmp.Or(fluxSpec.Text("nameSuffix"), written.NameSuffix),
		Labels:            written.Labels,
		CommonAnnotations: written.CommonAnnotations,
		Replicas:          written.Replicas,
		Vars:              written.Vars,
		GeneratorOptions:  written.GeneratorOptions,
	}
	if len(written.CommonLabels) > 0 {
		commonLabels := types.Label{Pairs: written.CommonLabels, IncludeSelectors: true}
		f.spec.Labels = append(slices.Clone(written.Labels), commonLabels)
	}
	if len(written.Vars) > 0 {
		p.readsFields = true
	}
	f.tracedAnnotations = traceAnnotations(written.CommonAnnotations, node.Get("commonAnnotations"))

	images := slices.Concat(written.Images, written.ImageTags)
	imageNodes := slices.Concat(node.List("images"), node.List("imageTags"))
	f.spec.Images, f.tracedImages = mergeImages(images, imageNodes, fluxSpec.List("images"))

	p.addHelmCharts(f, node)
	p.addSchemas(f, node)
	p.addGenerators(f, parsed)
	p.addTransformers(f, node, fluxSpec)
	for _, name := range node.List("components") {
		p.addComponent(f, name)
	}
	ignoresMissing := fluxSpec.IsTrue("ignoreMissingComponents")
	for _, name := range fluxSpec.List("components") {
		_, _, err := p.view.Resolve(path.Join(f.dir, name.Value))
		if !ignoresMissing || !errors.Is(err, fs.ErrNotExist) {
			p.addComponent(f, name)
		}
	}
}

// traceAnnotations returns a copy of commonAnnotations in which Pawl's policy annotations have their markers. node is
// the same mapping with markers.
func traceAnnotations(annotations map[string]string, node *yamltree.Node) map[string]string {
	traced := maps.Clone(annotations)
	for key := range traced {
		if value := node.Get(key); value != nil && policy.IsAnnotation(key) {
			traced[key] = value.Marked
		}
	}
	return traced
}

// addSchemas adds the files that tell kustomize about the fields of custom kinds.
func (p *plan) addSchemas(f *folder, kustomization *yamltree.Node) {
	f.spec.Configurations = p.addVerbatimFiles(f, kustomization.List("configurations")...)
	f.spec.Crds = p.addVerbatimFiles(f, kustomization.List("crds")...)
	schema := kustomization.Get("openapi", "path")
	if schema == nil {
		return
	}
	if paths := p.addVerbatimFiles(f, schema); len(paths) > 0 {
		f.spec.OpenAPI = map[string]string{"path": paths[0]}
		p.hasOpenAPI = true
	}
}

// addVerbatimFiles adds files that kustomize gets unchanged, even in the traced build. It returns the virtual paths
// of the files that could be read.
func (p *plan) addVerbatimFiles(f *folder, names ...*yamltree.Node) []string {
	var paths []string
	for _, name := range names {
		file := p.loadConfigFile(f, "file", name.Value, p.locate(name, f))
		if file == nil {
			continue
		}
		added := p.addFile(virtualCopy(file, yamltree.NewString(string(file.Content))))
		paths = append(paths, added.path())
	}
	return paths
}

// addComponent adds an entry of a components list to the folder.
func (p *plan) addComponent(f *folder, name *yamltree.Node) {
	at := p.locate(name, f)
	dir, _, prob := p.resolve(f, "component", name.Value, at)
	if prob == nil && !p.hasKustomization(dir) {
		prob = problem.Error(at, fmt.Sprintf("component %s is not a folder with a kustomization.yaml", name.Value))
	}
	if prob != nil {
		p.isPartial = true
		p.reportSkippedStep(prob)
		return
	}
	component := p.planFolder(dir, at, nil)
	if component == nil || !p.reserveSize(f, component, at) {
		// The cycle or the excess size has been reported already.
		p.markUncertain(p.problems[len(p.problems)-1])
		return
	}
	if !component.isComponent() {
		f.unlisted = append(f.unlisted, component)
		p.reportSkippedStep(problem.Error(at, fmt.Sprintf("component %s is not of kind Component", name.Value)))
		return
	}
	f.components = append(f.components, component)
}

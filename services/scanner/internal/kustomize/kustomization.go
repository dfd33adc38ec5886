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

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// parsedFile is a kustomization file. Builds share it, so its slices and maps are never written to.
type parsedFile struct {
	spec types.Kustomization
	// node has the same with its marks.
	node  *yamltree.Node
	fault *pawlv1.Problem
}

var unknownField = regexp.MustCompile(`unknown field "([^"]*)"`)

func parse(view *origin.View, file *origin.File) parsedFile {
	manifest := file.Manifest()
	if manifest.Fault != nil {
		return parsedFile{fault: problem.Loss(manifest.Fault.GetLocation(), manifest.Fault.GetMessage())}
	}
	var parsed parsedFile
	if len(manifest.Documents) > 0 {
		parsed.node = manifest.Documents[0]
	}
	at := problem.At(file.Path, 1)
	if err := parsed.spec.Unmarshal(file.Content); err != nil {
		if found := unknownField.FindStringSubmatch(err.Error()); found != nil {
			at = cmp.Or(view.Locate(parsed.node.Field(found[1])), at)
		}
		parsed.fault = problem.Loss(at, strings.Replace(err.Error(), "json: ", "", 1))
	} else if faults := parsed.spec.EnforceFields(); len(faults) > 0 {
		parsed.fault = problem.Loss(at, "invalid Kustomization: "+faults[0])
	}
	return parsed
}

// readKustomization returns nothing for a file that cannot be used, and counts all that it may name as lost.
func (p *plan) readKustomization(f *folder) parsedFile {
	names := p.View.Kustomizations(f.dir)
	f.at = problem.At(p.View.Entry(names[0]).Path, 1)
	_, file, err := p.View.Resolve(names[0])
	if file == nil {
		p.leaveOut(problem.Loss(f.at, fmt.Sprintf("it %v", cmp.Or(err, errors.New("is a link to a folder")))))
		return parsedFile{}
	}
	f.file = file
	f.read = append(f.read, file)
	p.steering = append(p.steering, file)
	parsed := p.builder.parsed.Get(file.ID, func() parsedFile { return parse(p.View, file) })
	if len(names) > 1 {
		parsed.fault = problem.Loss(f.at, "kustomize refuses a folder that also has "+path.Base(names[1]))
	}
	if parsed.fault == nil {
		if parsed.node == nil {
			p.report(problem.Warning(f.at, "this file is empty, so nothing in its folder is built"))
		}
		return parsed
	}
	guessed := &plan{Request: p.Request, builder: p.builder, byDir: maps.Clone(p.byDir)}
	named := guessed.newFolder(f.dir, f.at)
	for _, word := range file.Words() {
		guessed.addResource(named, word, f.at)
	}
	f.read = append(f.read, named.reach()...)
	p.leaveOut(parsed.fault, f.read...)
	if slices.Contains(file.Words(), types.ComponentKind) {
		p.doubt = cmp.Or(p.doubt, parsed.fault)
		return parsedFile{spec: types.Kustomization{TypeMeta: types.TypeMeta{Kind: types.ComponentKind}}}
	}
	return parsedFile{}
}

func (f *folder) isComponent() bool { return f.spec.Kind == types.ComponentKind }

// describe fills in the folder's spec from its file and from the Flux Kustomization's.
// Deprecated fields are spelled the new way, as kustomize would warn on standard error.
//
//nolint:staticcheck // repositories still use them
func (p *plan) describe(f *folder, parsed parsedFile, flux *yamltree.Node) {
	written := parsed.spec
	node := parsed.node
	f.spec = types.Kustomization{
		TypeMeta:  written.TypeMeta,
		Namespace: cmp.Or(flux.Text("targetNamespace"), written.Namespace), NamePrefix: cmp.Or(flux.Text("namePrefix"), written.NamePrefix),
		NameSuffix: cmp.Or(flux.Text("nameSuffix"), written.NameSuffix), Labels: written.Labels, CommonAnnotations: written.CommonAnnotations,
		Replicas: written.Replicas, Vars: written.Vars, GeneratorOptions: written.GeneratorOptions,
	}
	f.spec.Images, f.images = imagesOf(slices.Concat(written.Images, written.ImageTags), slices.Concat(node.List("images"), node.List("imageTags")), flux.List("images"))
	if pairs := written.CommonLabels; len(pairs) > 0 {
		f.spec.Labels = append(slices.Clone(written.Labels), types.Label{Pairs: pairs, IncludeSelectors: true})
	}
	p.isTangled = p.isTangled || len(written.Vars) > 0
	f.annotations = maps.Clone(written.CommonAnnotations)
	for key := range f.annotations {
		if value := node.Get("commonAnnotations", key); value != nil && policy.IsAnnotation(key) {
			f.annotations[key] = value.Marked
		}
	}
	if len(written.HelmCharts)+len(written.HelmChartInflationGenerator) > 0 {
		p.leaveOut(problem.Error(cmp.Or(p.View.Locate(node.Field("helmCharts")), f.at), "Flux does not build helmCharts, so they are passed over"))
	}
	f.spec.Configurations, f.spec.Crds = p.addSettings(f, node.List("configurations")), p.addSettings(f, node.List("crds"))
	if schema := node.Get("openapi", "path"); schema != nil {
		if added := p.addSettings(f, []*yamltree.Node{schema}); len(added) > 0 {
			f.spec.OpenAPI = map[string]string{"path": added[0]}
			p.hasOpenAPI = true
		}
	}
	p.addGenerators(f, parsed)
	p.addPatches(f, parsed, flux)
	p.addComponents(f, node.List("components"), false)
	p.addComponents(f, flux.List("components"), flux.IsTrue("ignoreMissingComponents"))
}

func (p *plan) addComponents(f *folder, names []*yamltree.Node, mayBeMissing bool) {
	for _, name := range names {
		if _, _, err := p.View.Resolve(path.Join(f.dir, name.Value)); mayBeMissing && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		at := cmp.Or(p.View.Locate(name), f.at)
		dir, _, fault := p.resolve(f, "component", name.Value, at)
		if fault == nil && len(p.View.Kustomizations(dir)) == 0 {
			fault = problem.Error(at, fmt.Sprintf("component %s is not a folder with a kustomization.yaml", name.Value))
		}
		if fault != nil {
			p.isPartial = true
			p.distrust(fault)
			continue
		}
		switch component := p.enter(dir, at, nil); {
		case component == nil || !p.fits(f, component, at):
			p.doubt = cmp.Or(p.doubt, p.problems[len(p.problems)-1])
		case !component.isComponent():
			f.merged = append(f.merged, component)
			p.distrust(problem.Error(at, fmt.Sprintf("component %s is not of kind Component", name.Value)))
		default:
			f.components = append(f.components, component)
		}
	}
}

// load returns a file that a folder names, or else why it cannot be had.
func (p *plan) load(f *folder, what, name string, at *pawlv1.Location) (*origin.File, *pawlv1.Problem) {
	_, file, fault := p.resolve(f, what, name, at)
	switch {
	case fault != nil:
		return nil, fault
	case file == nil:
		return nil, problem.Error(at, fmt.Sprintf("%s %s is a folder, and Pawl reads only a file here", what, name))
	}
	f.read = append(f.read, file)
	if file.Err != nil {
		return nil, file.Unusable()
	}
	return file, nil
}

// loadSteering returns a YAML file that steers the build. If it cannot be had, the build is in doubt.
func (p *plan) loadSteering(f *folder, what, name string, at *pawlv1.Location) *origin.File {
	file, fault := p.load(f, what, name, at)
	if file != nil {
		p.steering = append(p.steering, file)
		fault = file.Manifest().Fault
	}
	if fault != nil {
		p.distrust(fault)
		return nil
	}
	return file
}

// addSettings adds files that kustomize gets just as they are.
func (p *plan) addSettings(f *folder, names []*yamltree.Node) []string {
	var paths []string
	for _, name := range names {
		if file := p.loadSteering(f, "file", name.Value, cmp.Or(p.View.Locate(name), f.at)); file != nil {
			paths = append(paths, p.add(text{file: file, at: problem.At(file.Path, 1), content: yamltree.NewString(string(file.Content))}).path())
		}
	}
	return paths
}

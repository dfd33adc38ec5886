package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/redact"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// maxSize bounds one build, as bases that each include the next twice would never end.
const maxSize = 20_000

func (b *Builder) plan(request Request) *plan {
	p := &plan{Request: request, builder: b, byDir: map[string]*folder{}}
	if len(p.Paths) == 1 {
		dir, file, err := p.View.Resolve(p.Paths[0])
		if err == nil && file == nil && len(p.View.Kustomizations(dir)) > 0 {
			p.root = p.enter(dir, p.At, p.Spec)
		} else if err == nil && file == nil {
			p.root = p.generate(dir)
		}
	}
	if p.root == nil {
		p.root = p.generate(".")
	}
	return p
}

// generate stands for the kustomization.yaml that Flux writes where there is none.
func (p *plan) generate(dir string) *folder {
	f := p.newFolder(dir, p.At)
	for _, name := range p.Paths {
		switch resolved, file, err := p.View.Resolve(name); {
		case p.Spec == nil && p.View.Entry(name).Kind != git.Regular && (len(p.Paths) > 1 || err != nil):
			p.scanEntry(f, name)
		case err != nil:
			p.leaveOut(problem.Loss(p.At, fmt.Sprintf("path %s %v", name, err)))
		case file != nil:
			p.addFile(f, file, p.Spec == nil)
		default:
			p.scan(f, resolved)
		}
	}
	p.dropDuplicates(f)
	p.describe(f, parsedFile{}, p.Spec)
	return f
}

func (p *plan) scan(f *folder, dir string) {
	if len(p.View.Kustomizations(dir)) > 0 {
		p.addFolder(f, dir, p.At)
		return
	}
	if p.Spec == nil && p.View.Entry(path.Join(dir, "Chart.yaml")).Path != "" {
		return // a chart's templates only look like YAML
	}
	for _, name := range p.View.Children(dir) {
		p.scanEntry(f, name)
	}
}

func (p *plan) scanEntry(f *folder, name string) {
	switch entry := p.View.Entry(name); {
	case p.View.IsDir(name):
		p.scan(f, name)
	case entry.Kind == git.Symlink:
		p.scanLink(f, name, entry)
	case entry.Kind == git.Submodule:
		p.report(p.View.File(entry).Unusable())
	case git.Entry{Path: name}.IsYAML():
		p.addFile(f, p.View.File(entry), p.Spec == nil)
	}
}

func (p *plan) scanLink(f *folder, name string, entry git.Entry) {
	resolved, file, err := p.View.Resolve(name)
	isScanned := slices.ContainsFunc(p.Paths, func(dir string) bool { return origin.Within(resolved, path.Clean(dir)) })
	switch at := problem.At(entry.Path, 1); {
	case err != nil && entry.IsYAML():
		p.report(problem.Error(at, "passed over: it "+err.Error()))
	case errors.Is(err, origin.ErrOutside):
		p.report(problem.Warning(at, "passed over: it "+err.Error()))
	case file != nil && entry.IsYAML() && !isScanned:
		p.addFile(f, file, p.Spec == nil)
	}
}

var remote = regexp.MustCompile(`(?i)^([a-z][a-z0-9+]*://|git::|[\w.-]+@[\w.-]+:|(github\.com|gitlab\.com|bitbucket\.org)[/:])`)

// resolve finds a path that a folder names, or says why it cannot be had.
func (p *plan) resolve(f *folder, what, name string, at *pawlv1.Location) (string, *origin.File, *pawlv1.Problem) {
	if remote.MatchString(name) {
		return "", nil, problem.Warning(at, "this "+what+" is remote, and Pawl fetches none; what it holds is not seen")
	}
	joined := name
	if !path.IsAbs(name) {
		joined = path.Join(f.dir, name)
	}
	resolved, file, err := p.View.Resolve(joined)
	if err != nil {
		return "", nil, problem.Error(at, fmt.Sprintf("%s %s %v", what, withoutCredentials(name), err))
	}
	return resolved, file, nil
}

// withoutCredentials cuts the query and the login from a path that may be an address without a scheme.
func withoutCredentials(name string) string {
	if first, _, _ := strings.Cut(name, "/"); strings.ContainsAny(first, ":@") {
		const scheme = "https://"
		return strings.TrimPrefix(redact.URL(scheme+name), scheme)
	}
	beforeQuery, _, _ := strings.Cut(name, "?")
	return beforeQuery
}

func (p *plan) addResource(f *folder, name string, at *pawlv1.Location) {
	switch resolved, file, fault := p.resolve(f, "resource", name, at); {
	case fault != nil:
		fault.HidesPins = fault.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR
		p.leaveOut(fault)
	case file != nil:
		p.addFile(f, file, false)
	case len(p.View.Kustomizations(resolved)) == 0:
		p.leaveOut(problem.Loss(at, fmt.Sprintf("resource %s is a folder without a kustomization.yaml", name)))
	default:
		p.addFolder(f, resolved, at)
	}
}

func (p *plan) addFolder(f *folder, dir string, at *pawlv1.Location) {
	switch child := p.enter(dir, at, nil); {
	case child == nil || !p.fits(f, child, at):
	case child.isComponent():
		f.merged = append(f.merged, child)
		if f.file != nil || p.Spec != nil {
			p.leaveOut(problem.Error(at, dir+" is a Component, so it cannot be a resource"), child.reach()...)
		}
	case child.isPlain():
		f.resources = append(f.resources, child.resources...)
		f.merged = append(f.merged, child)
	default:
		f.resources = append(f.resources, resource{folder: child})
	}
}

func (p *plan) fits(f, child *folder, at *pawlv1.Location) bool {
	if f.size+child.size > maxSize {
		f.merged = append(f.merged, child)
		if p.tooLarge == nil {
			p.tooLarge = problem.Loss(at, fmt.Sprintf("with %s the build is above the limit of %d objects and folders", child.dir, maxSize))
			p.report(p.tooLarge)
		}
		return false
	}
	f.size += child.size
	return true
}

// enter plans a folder that has a kustomization file. It returns nil for one that it is inside.
func (p *plan) enter(dir string, from *pawlv1.Location, flux *yamltree.Node) *folder {
	if f, seen := p.byDir[dir]; seen {
		if f == nil {
			p.leaveOut(problem.Error(from, fmt.Sprintf("a cycle: %s includes itself through this line", dir)))
		}
		return f
	}
	p.byDir[dir] = nil
	f := p.newFolder(dir, from)
	parsed := p.readKustomization(f)
	for _, list := range []string{"resources", "bases"} {
		for _, name := range parsed.node.List(list) {
			p.addResource(f, name.Value, cmp.Or(p.View.Locate(name), f.at))
		}
	}
	p.dropDuplicates(f)
	p.describe(f, parsed, flux)
	p.byDir[dir] = f
	return f
}

func (p *plan) addFile(f *folder, file *origin.File, mayBeAnything bool) {
	f.read = append(f.read, file)
	manifest := file.Manifest()
	if manifest.Fault != nil {
		p.leaveOut(manifest.Fault, file)
		return
	}
	var objects []*yamltree.Node
	for _, document := range manifest.Documents {
		kind := document.Text("kind")
		at := func() *pawlv1.Location { return cmp.Or(p.View.Locate(document), problem.At(file.Path, 1)) }
		switch isObject := kind != "" && document.Text("apiVersion") != ""; {
		case isObject && document.Text("metadata", "name") != "":
			objects = append(objects, document)
			if kind == "Secret" {
				p.noteSecret(document.Text("metadata", "name"))
			}
		case isObject && document.Field("items") != nil, document.Kind == yamltree.Map && document.IsLeaf():
		case isObject && (!mayBeAnything || document.Field("spec") != nil):
			p.report(problem.Error(at(), fmt.Sprintf("this %s has no metadata.name", kind)))
		case !mayBeAnything || kind == "HelmRelease" || strings.Contains(document.Text("apiVersion"), "fluxcd.io/"):
			p.report(problem.Error(at(), "this is not a Kubernetes object, as it lacks apiVersion or kind; Flux fails the whole build on it"))
		}
	}
	f.size += len(objects)
	if len(objects) > 0 {
		f.resources = append(f.resources, resource{text: p.add(text{file: file, at: problem.At(file.Path, 1), objects: objects})})
	}
}

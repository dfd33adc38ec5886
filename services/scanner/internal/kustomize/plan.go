package kustomize

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// plan is a build with every reference followed.
type plan struct {
	Request
	builder *Builder
	root    *folder
	// folders and texts are numbered, and kustomize knows them only by those numbers.
	folders []*folder
	texts   []*text
	// byDir has each folder that was entered; the value is nil until it has been left.
	byDir map[string]*folder

	problems []*pawlv1.Problem
	lost     []Loss
	steering []*origin.File
	// doubt is why any object may differ from the cluster's.
	doubt      *pawlv1.Problem
	duplicated duplicates
	// isPartial is true if objects were left out, so that a patch may find nothing.
	isPartial                         bool
	hasSecrets, hasOpenAPI, isTangled bool
	secretNames                       []string
	// tooLarge is set if nothing is to be built.
	tooLarge *pawlv1.Problem
}

// folder is a kustomization or a component.
type folder struct {
	number int
	// file is nil for a kustomization that Flux would generate.
	file *origin.File
	at   *pawlv1.Location
	dir  string
	// spec has no resources or components, and its paths are those of texts.
	spec types.Kustomization
	// annotations and images are the traced copies of the spec's.
	annotations map[string]string
	images      []types.Image
	resources   []resource
	components  []*folder
	// read has the files that it names itself, and merged the folders whose resources it took over.
	read   []*origin.File
	merged []*folder
	// size counts what kustomize would go through.
	size int
}

// resource is a folder, or objects of one file.
type resource struct {
	folder *folder
	text   *text
}

// text is a file as kustomize gets it. It has objects or content.
type text struct {
	number  int
	at      *pawlv1.Location
	file    *origin.File
	objects []*yamltree.Node
	content *yamltree.Node
	isPatch bool
	// step is what content spells, for a plugin that Pawl itself has configured.
	step *step
}

func (f *folder) path() string { return fmt.Sprintf("../k%d", f.number) }
func (t *text) path() string   { return fmt.Sprintf("../f%d", t.number) }

func (r resource) path() string {
	if r.folder != nil {
		return r.folder.path()
	}
	return r.text.path()
}

func (p *plan) newFolder(dir string, at *pawlv1.Location) *folder {
	f := &folder{number: len(p.folders), dir: dir, at: at, size: 1}
	p.folders = append(p.folders, f)
	return f
}

func (p *plan) add(t text) *text {
	t.number = len(p.texts)
	p.texts = append(p.texts, &t)
	return &t
}

// isPlain reports whether the folder only lists objects.
func (f *folder) isPlain() bool {
	return f.spec.CheckEmpty() != nil && len(f.components) == 0 &&
		!slices.ContainsFunc(f.resources, func(r resource) bool { return r.folder != nil })
}

// objects returns what kustomize would make of a plain folder.
func (f *folder) objects() []Object {
	var objects []Object
	for _, r := range f.resources {
		for _, o := range r.text.objects {
			if local := o.Get("metadata", "annotations", "config.kubernetes.io/local-config"); local == nil || local.Value == "false" {
				objects = append(objects, Object{Node: o})
			}
		}
	}
	return objects
}

// reach returns the files of the folder and of all below it.
func (f *folder) reach() []*origin.File {
	var reached []*origin.File
	seen := map[*folder]bool{}
	var visit func(*folder)
	visit = func(f *folder) {
		if f == nil || seen[f] {
			return
		}
		seen[f] = true
		reached = append(reached, f.read...)
		for _, r := range f.resources {
			visit(r.folder)
		}
		for _, other := range slices.Concat(f.components, f.merged) {
			visit(other)
		}
	}
	visit(f)
	return reached
}

// key is equal for plans that build the same, with the same markers and problems.
func (p *plan) key() (key [sha256.Size]byte) {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, p.root.number, p.isPartial)
	for _, f := range p.folders {
		_, _ = fmt.Fprintf(hash, "%q %s\n", problem.Where(f.at), f.spell(attempt{traced: true}))
		for _, file := range f.read {
			_, _ = fmt.Fprintln(hash, file.ID)
		}
	}
	for _, t := range p.texts {
		if t.file != nil {
			_, _ = fmt.Fprintln(hash, t.file.ID, t.isPatch, len(t.objects))
		} else {
			_, _ = fmt.Fprintf(hash, "%q %q\n", t.content.Value, t.content.Marked)
		}
	}
	hash.Sum(key[:0])
	return key
}

func (p *plan) noteSecret(name string) {
	p.hasSecrets = true
	p.secretNames = append(p.secretNames, name)
}

func (p *plan) report(fault *pawlv1.Problem) { p.problems = append(p.problems, fault) }

// leaveOut reports objects that will be missing.
func (p *plan) leaveOut(fault *pawlv1.Problem, lost ...*origin.File) {
	p.report(fault)
	p.isPartial = true
	for _, file := range lost {
		p.lost = append(p.lost, Loss{File: file, Cause: fault})
	}
}

// distrust reports a step that will be missing, and that might have changed any object.
func (p *plan) distrust(fault *pawlv1.Problem) {
	p.report(fault)
	if p.doubt == nil {
		p.doubt = fault
	}
}

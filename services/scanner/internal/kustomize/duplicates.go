package kustomize

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// duplicate is an object that is defined twice. Only the first definition is built.
type duplicate struct {
	kind, name string
	// kept is the first definition. It is nil if the duplicate is known only from an error of kustomize.
	kept    *yamltree.Node
	problem *pawlv1.Problem
}

type duplicates []duplicate

// problemFor returns the problem of a built object that was defined twice, or nil. The object's name may have gained
// a prefix or a suffix, so it need only contain the duplicate's name. If the kept definition is known, the marker of
// the object's kind must also lead to that definition.
func (d duplicates) problemFor(object *yamltree.Node) *pawlv1.Problem {
	for _, dup := range d {
		if dup.kind != object.Text("kind") || !strings.Contains(object.Text("metadata", "name"), dup.name) {
			continue
		}
		if dup.kept == nil || dup.kept.Field("kind").Marked == object.Field("kind").Marked {
			return dup.problem
		}
	}
	return nil
}

// objectID is what must be unique among the objects of a build.
type objectID struct{ apiVersion, kind, namespace, name string }

func objectIDOf(object *yamltree.Node) objectID {
	return objectID{
		apiVersion: object.Text("apiVersion"),
		kind:       object.Text("kind"),
		namespace:  cmp.Or(object.Text("metadata", "namespace"), "default"),
		name:       object.Text("metadata", "name"),
	}
}

// dropDuplicates reports and removes the objects and folders that f lists twice. Objects that collide only after a
// transformation are left for kustomize to find.
func (p *plan) dropDuplicates(f *folder) {
	firstByID := map[objectID]*yamltree.Node{}
	isListed := map[*folder]bool{}
	var kept []resource
	for _, r := range f.resources {
		switch {
		case r.folder == nil:
			if file := p.withoutDuplicates(f, r.file, firstByID); len(file.objects) > 0 {
				kept = append(kept, resource{file: file})
			}
		case isListed[r.folder]:
			p.report(problem.Error(f.at, r.folder.dir+" is included twice"))
		default:
			isListed[r.folder] = true
			kept = append(kept, r)
		}
	}
	f.resources = kept
}

// withoutDuplicates returns a file without the objects that are in firstByID, and adds the other objects to that map.
// Folders share files, so a file that loses objects is copied.
func (p *plan) withoutDuplicates(f *folder, file *virtualFile, firstByID map[objectID]*yamltree.Node) *virtualFile {
	unique := make([]*yamltree.Node, 0, len(file.objects))
	for _, object := range file.objects {
		id := objectIDOf(object)
		if first := firstByID[id]; first != nil {
			p.reportDuplicate(f, id, first, object)
			continue
		}
		firstByID[id] = object
		unique = append(unique, object)
	}
	if len(unique) == len(file.objects) {
		return file
	}
	return p.addFile(virtualFile{source: file.source, at: file.at, objects: unique})
}

func (p *plan) reportDuplicate(f *folder, id objectID, first, second *yamltree.Node) {
	name := id.kind + " " + path.Join(first.Text("metadata", "namespace"), id.name)
	firstAt := problem.Where(p.view.Locate(first.Field("kind")))
	var prob *pawlv1.Problem
	if first == second {
		prob = problem.Error(f.at, fmt.Sprintf("a duplicate: %s (%s) is included twice", name, firstAt))
	} else {
		secondAt := p.view.Locate(second.Field("kind"))
		prob = problem.Error(secondAt, fmt.Sprintf("a duplicate: %s is already defined at %s", name, firstAt))
	}
	if !p.isForFlux() && f.file == nil {
		prob.Message += "; if they are for different clusters, give those clusters their paths in pawl.yaml"
	}
	p.report(prob)
	p.duplicates = append(p.duplicates, duplicate{kind: id.kind, name: id.name, kept: first, problem: prob})
}

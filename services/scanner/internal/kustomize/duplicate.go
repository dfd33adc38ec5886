package kustomize

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// duplicate is an object that is defined twice. Only the first definition is built.
type duplicate struct {
	kind, name string
	// kept is nil when only kustomize has seen it.
	kept  *yamltree.Node
	fault *pawlv1.Problem
}

type duplicates []duplicate

// doubtOf knows a built object by its definition, or else by a name that may have gained a prefix.
func (d duplicates) doubtOf(o *yamltree.Node) *pawlv1.Problem {
	for _, twice := range d {
		if twice.kind == o.Text("kind") && strings.Contains(o.Text("metadata", "name"), twice.name) &&
			(twice.kept == nil || twice.kept.Field("kind").Marked == o.Field("kind").Marked) {
			return twice.fault
		}
	}
	return nil
}

type identity struct{ apiVersion, kind, namespace, name string }

// dropDuplicates finds those that show before any transformation.
func (p *plan) dropDuplicates(f *folder) {
	first := map[identity]*yamltree.Node{}
	entered := map[*folder]bool{}
	var kept []resource
	for _, r := range f.resources {
		if r.folder != nil {
			if entered[r.folder] {
				p.report(problem.Error(f.at, r.folder.dir+" is included twice"))
			} else {
				entered[r.folder] = true
				kept = append(kept, r)
			}
			continue
		}
		objects := slices.DeleteFunc(slices.Clone(r.text.objects), func(o *yamltree.Node) bool {
			id := identity{o.Text("apiVersion"), o.Text("kind"), cmp.Or(o.Text("metadata", "namespace"), "default"), o.Text("metadata", "name")}
			if other := first[id]; other != nil {
				p.reportDuplicate(f, id, other, o)
				return true
			}
			first[id] = o
			return false
		})
		if len(objects) < len(r.text.objects) {
			r.text = p.add(text{file: r.text.file, at: r.text.at, objects: objects})
		}
		if len(objects) > 0 {
			kept = append(kept, r)
		}
	}
	f.resources = kept
}

func (p *plan) reportDuplicate(f *folder, id identity, first, second *yamltree.Node) {
	name := id.kind + " " + path.Join(first.Text("metadata", "namespace"), id.name)
	where := problem.Where(p.View.Locate(first.Field("kind")))
	fault := problem.Error(p.View.Locate(second.Field("kind")), fmt.Sprintf("a duplicate: %s is already defined at %s", name, where))
	if first == second {
		fault = problem.Error(f.at, fmt.Sprintf("a duplicate: %s (%s) is included twice", name, where))
	}
	if p.Spec == nil && f.file == nil {
		fault.Message += "; if they are for different clusters, give those their paths in pawl.yaml"
	}
	p.report(fault)
	p.duplicated = append(p.duplicated, duplicate{kind: id.kind, name: id.name, kept: first, fault: fault})
}

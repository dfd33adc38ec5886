package gitops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// checkApplyCycle returns a problem if a Kustomization is applied by one of its own descendants.
func checkApplyCycle(kustomization *Object) []*pawlv1.Problem {
	id := kustomization.ID
	applier := kustomization.Unit
	for ancestor := applier.Parent; ancestor != nil; ancestor = ancestor.Parent {
		if ancestor.isBuildOf(id, applier.Cluster) {
			message := fmt.Sprintf("a cycle: %s leads to %s, which applies it again", id, applier)
			return []*pawlv1.Problem{problem.Error(kustomization.At(), message)}
		}
	}
	return nil
}

// checkPathCycle returns a problem if an ancestor of a unit builds the same folder for the same cluster.
func checkPathCycle(u *Unit) *pawlv1.Problem {
	for ancestor := u.Parent; ancestor != nil; ancestor = ancestor.Parent {
		if ancestor.Kustomization == nil {
			continue
		}
		if ancestor.View == u.View && ancestor.paths[0] == u.paths[0] && ancestor.Cluster == u.Cluster {
			message := fmt.Sprintf("a cycle: %s builds %s again, as %s above it does", u, u.paths[0], ancestor)
			return problem.Error(u.at, message)
		}
	}
	return nil
}

// reportDependencyCycles reports Kustomizations or ResourceSets that depend on each other, and that are therefore
// never applied.
func (f *Fleet) reportDependencyCycles(cluster *Cluster) {
	visited := map[*Object]bool{}
	var visit func(o *Object, dependents []*Object)
	visit = func(o *Object, dependents []*Object) {
		if i := slices.Index(dependents, o); i >= 0 {
			f.Problems = append(f.Problems, dependencyCycleProblem(dependents[i:]))
		}
		if o == nil || visited[o] {
			return
		}
		visited[o] = true
		for _, reference := range o.Spec().List("dependsOn") {
			id := o.ReferencedID(reference)
			if o.ID.Kind == Kustomization {
				id.Kind = Kustomization
			} else if id.Kind != ResourceSet || !reference.IsTrue("ready") {
				continue // A ResourceSet waits only for the object to exist, unless it asks for readiness.
			}
			visit(cluster.Find(id), append(dependents, o))
		}
	}
	for _, o := range cluster.Objects {
		if o.ID.Kind == Kustomization || o.ID.Kind == ResourceSet {
			visit(o, nil)
		}
	}
}

func dependencyCycleProblem(cycle []*Object) *pawlv1.Problem {
	first := cycle[0]
	names := lists.Map(cycle, func(o *Object) string { return o.ID.Name })
	chain := strings.Join(append(names, first.ID.Name), " waits for ")
	message := "a cycle in dependsOn: " + chain + ", so Flux applies none of them"
	return problem.Error(first.At(first.Spec("dependsOn")), message)
}

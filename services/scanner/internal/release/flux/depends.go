package flux

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// reportWaitingCycles finds Kustomizations that depend on each other, and that Flux therefore never applies.
func (f *Fleet) reportWaitingCycles(c *Cluster) {
	done := map[*Object]bool{}
	var visit func(o *Object, above []*Object)
	visit = func(o *Object, above []*Object) {
		if i := slices.Index(above, o); i >= 0 {
			names := lists.Map(append(slices.Clone(above[i:]), o), func(o *Object) string { return o.ID.Name })
			f.Problems = append(f.Problems, problem.Error(o.At(o.Spec("dependsOn")),
				"a cycle in dependsOn: "+strings.Join(names, " waits for ")+", so Flux applies none of them"))
		}
		if o == nil || done[o] {
			return
		}
		done[o] = true
		for _, reference := range o.Spec().List("dependsOn") {
			id := o.Refers(reference)
			id.Kind = Kustomization
			visit(c.Find(id), append(above, o))
		}
	}
	for _, o := range c.Objects {
		if o.ID.Kind == Kustomization {
			visit(o, nil)
		}
	}
}

package flux

import (
	"fmt"

	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
)

// assume reads what pawl.yaml says is in a cluster although git does not put it there.
func (f *Fleet) assume(name string) *Cluster {
	assumed := newCluster(name)
	for _, described := range f.build.Policy.Describing(name) {
		for _, file := range described.Assume {
			u := &Unit{Cluster: assumed, Offer: Offer{View: f.build.whole()}, at: problem.At(policy.FileName, described.Line), variables: &variables{}}
			u.Built = f.build.cache.builder.Build(kustomize.Request{View: u.View, Paths: []string{file}, At: u.at})
			f.Assumed = append(f.Assumed, u)
			f.Problems = append(f.Problems, u.Built.Problems...)
			if len(u.Built.Objects)+len(u.Built.Problems) == 0 {
				f.Problems = append(f.Problems, problem.Error(u.at, fmt.Sprintf("assume takes ConfigMap and Secret manifests, and %s has none", file)))
			}
			for _, built := range u.Built.Objects {
				o := &Object{Node: built.Node, ID: IDOf(built.Node), Unit: u}
				if o.ID.Kind != ConfigMap && o.ID.Kind != Secret {
					f.Problems = append(f.Problems, problem.Error(o.At(), fmt.Sprintf("assume takes only ConfigMaps and Secrets, not this %s", o.Text("kind"))))
				} else if first := assumed.Find(o.ID); first != nil && first.ID == o.ID {
					*first = *o // a later entry is the more specific
				} else {
					_, _ = assumed.add(o) // it is new
				}
			}
		}
	}
	return assumed
}

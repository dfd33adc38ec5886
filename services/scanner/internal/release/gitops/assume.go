package gitops

import (
	"fmt"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
)

// buildAssumed reads the ConfigMaps and Secrets that pawl.yaml says a cluster has, although git does not apply them.
func (f *Fleet) buildAssumed(clusterName string) *Cluster {
	assumed := newCluster(clusterName)
	for _, described := range f.builder.Policy.ClusterEntries(clusterName) {
		for _, file := range described.Assume {
			f.addAssumedFile(assumed, file, problem.At(policy.FileName, described.Line))
		}
	}
	return assumed
}

func (f *Fleet) addAssumedFile(assumed *Cluster, file string, at *pawlv1.Location) {
	view := f.WholeView().For(assumed.Name)
	u := &Unit{Cluster: assumed, Artifact: Artifact{View: view}, at: at, variables: &variables{}}
	u.Built = f.builder.cache.builder.Build(kustomize.Request{View: u.View, Paths: []string{file}, At: at})
	f.Assumed = append(f.Assumed, u)
	f.Problems = append(f.Problems, u.Built.Problems...)
	if len(u.Built.Objects) == 0 && len(u.Built.Problems) == 0 {
		message := fmt.Sprintf("assume takes ConfigMap and Secret manifests, and %s has none", file)
		f.Problems = append(f.Problems, problem.Error(at, message))
	}
	for _, built := range u.Built.Objects {
		o := &Object{Node: built.Node, ID: IDOf(built.Node), Unit: u}
		if o.ID.Kind != ConfigMap && o.ID.Kind != Secret {
			message := fmt.Sprintf("assume takes only ConfigMaps and Secrets, not this %s", o.Text("kind"))
			f.Problems = append(f.Problems, problem.Error(o.At(), message))
			continue
		}
		if existing := assumed.Find(o.ID); existing != nil && existing.ID == o.ID {
			*existing = *o // a later entry of pawl.yaml is the more specific
		} else {
			assumed.insert(o)
		}
	}
}

package destination

import (
	"slices"

	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// declaredKey is a field that only the Object of a cluster from pawl.yaml has.
const declaredKey = "declared"

// IsDeclared reports whether only pawl.yaml describes a cluster, so that its Secret may have more than Pawl knows.
func IsDeclared(c Cluster) bool { return c.Object.IsTrue(declaredKey) }

// asDeclared records that a new cluster comes from pawl.yaml, and where each label and annotation is written.
func asDeclared(hub *gitops.Cluster, c Cluster) Cluster {
	c.Object.Fields[declaredKey] = yamltree.Scalar("!!bool", "true")
	file := c.Object.Unit.View.Lookup(policy.FileName)
	if file == nil {
		return c
	}
	written, _ := file.Parameters() // The policy has been parsed already.
	matching := hub.Repository().Policy.ClusterEntries(c.Name.Value)
	for _, entry := range written.List("clusters") {
		isMatch := func(other policy.Cluster) bool { return string(other.Name) == entry.Text("name") }
		if slices.ContainsFunc(matching, isMatch) {
			addSites(c.Labels, entry.Get("labels"))
			addSites(c.Annotations, entry.Get("annotations"))
		}
	}
	return c
}

func addSites(values, written *yamltree.Node) {
	for _, key := range written.Keys() {
		if value := values.Field(key); value != nil {
			value.Marked = value.Value + origin.SetInCluster.Marker() + origin.Markers(written.Fields[key].Marked)
		}
	}
}

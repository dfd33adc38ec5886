package inventory

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// listedClusters returns the sorted names of the clusters that the inventory lists.
func (b *builder) listedClusters() []string {
	names := lists.Map(b.releases, func(r *release.Release) string { return r.Message.GetCluster() })
	for _, u := range b.fleet.Units {
		if b.fleet.Includes(u) {
			names = append(names, u.Cluster.Name)
		}
	}
	return lists.Set(names)
}

func (b *builder) describeClusters() []*pawlv1.Cluster {
	losses := map[string]*pawlv1.Problem{}
	for _, u := range b.fleet.Units {
		if b.fleet.Includes(u) {
			losses[u.Cluster.Name] = cmp.Or(losses[u.Cluster.Name], u.FirstLoss())
		}
	}
	var clusters []*pawlv1.Cluster
	for _, name := range b.listedClusters() {
		cluster := b.newCluster(name)
		cluster.Incomplete = losses[name]
		cluster.FluxVersion = b.fluxVersionOf(name)
		for _, described := range b.policy.ClusterEntries(name) {
			cluster.KubeVersion = cmp.Or(described.KubeVersion, cluster.GetKubeVersion())
		}
		if i := slices.IndexFunc(b.fleet.Clusters, func(c *gitops.Cluster) bool { return c.Name == name }); i >= 0 {
			cluster.ApiVersions = customAPIs(b.fleet.Clusters[i])
			cluster.References = openReferences(b.fleet.Clusters[i])
		}
		b.reader.observed[name].addTo(cluster)
		clusters = append(clusters, cluster)
	}
	return clusters
}

// newCluster returns a cluster with the fields that listed and omitted clusters both have.
func (b *builder) newCluster(name string) *pawlv1.Cluster {
	return &pawlv1.Cluster{
		Name:          name,
		Labels:        b.fleet.Repository().ClusterLabels(name),
		OtherRevision: b.unreadRevision(name),
	}
}

// unreadRevision names a revision of this repository that a cluster follows and that is not read, or returns "".
func (b *builder) unreadRevision(cluster string) string {
	for _, u := range b.fleet.Units {
		isUnread := u.IsSiblingBranch || u.View == nil
		if u.Cluster.Name == cluster && u.Revision != "" && isUnread && !b.policy.Ignores(cluster) {
			return u.Revision
		}
	}
	return b.selection.earlier.revisions[cluster]
}

// customAPIs returns the APIs beyond Kubernetes' own that git defines for a cluster, or uses there.
func customAPIs(cluster *gitops.Cluster) []string {
	var apis []string
	add := func(apiVersion, kind string) {
		if !kubeversion.IsBuiltIn(apiVersion) {
			apis = append(apis, apiVersion, apiVersion+"/"+kind)
		}
	}
	for _, o := range cluster.Objects {
		if o.ID.Kind == gitops.KustomizeChart {
			continue // no cluster gets such an object
		}
		add(o.Text("apiVersion"), o.Text("kind"))
		if o.Text("kind") != "CustomResourceDefinition" {
			continue
		}
		for _, version := range o.Spec().List("versions") {
			if version.IsTrue("served") {
				add(o.Spec().Text("group")+"/"+version.Text("name"), o.Spec().Text("names", "kind"))
			}
		}
	}
	return lists.Set(apis)
}

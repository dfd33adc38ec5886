package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// defaultCluster has the files that are in no other.
const defaultCluster = "default"

// place gives an object its clusters, and the namespace that kustomize would.
func (r *reader) place(o *object) {
	folders := ancestors(o.path)
	for _, folder := range folders {
		o.namespace = cmp.Or(r.namespaces[folder], o.namespace)
	}
	for _, cluster := range r.policy.Clusters {
		if slices.ContainsFunc(cluster.Paths, func(p string) bool { return p == o.path || slices.Contains(folders, p) }) {
			o.clusters = append(o.clusters, string(cluster.Name))
		}
	}
	if o.clusters = lists.Set(o.clusters); len(o.clusters) > 0 {
		return
	}
	o.clusters = []string{defaultCluster}
	steps := strings.Split(folders[0], "/")
	if i := slices.Index(steps, "clusters"); i >= 0 && i+1 < len(steps) {
		o.clusters = []string{steps[i+1]}
	}
}

func (r *reader) isIgnored(name string) bool {
	return slices.ContainsFunc(r.policy.Clusters, func(c policy.Cluster) bool { return c.Ignore && c.Name.Matches(name) })
}

func (r *reader) describeClusters() {
	for _, name := range lists.Set(lists.Map(r.inventory.GetReleases(), (*pawlv1.Release).GetCluster)) {
		cluster := &pawlv1.Cluster{Name: name, Labels: map[string]string{}}
		for _, described := range r.policy.Clusters {
			if described.Name.Matches(name) {
				maps.Copy(cluster.Labels, described.Labels)
			}
		}
		r.inventory.Clusters = append(r.inventory.Clusters, cluster)
	}
}

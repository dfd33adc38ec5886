package inventory

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/repo"
	"github.com/pawl-dev/pawl/services/scanner/internal/files"
	"github.com/pawl-dev/pawl/services/scanner/internal/flux"
)

func (s *stock) describeClusters() {
	rules := s.repository.Policy
	shown := lists.Map(s.inventory.GetReleases(), (*pawlv1.Release).GetCluster)
	for _, u := range s.fleet.Units {
		if s.fleet.Shows(u) {
			shown = append(shown, u.Cluster.Name)
		}
	}
	for _, name := range lists.Set(shown) {
		cluster := &pawlv1.Cluster{Name: name, Labels: map[string]string{}}
		for _, described := range rules.Describing(name) {
			maps.Copy(cluster.Labels, described.Labels)
		}
		s.inventory.Clusters = append(s.inventory.Clusters, cluster)
	}
	all := lists.Set(append(shown, lists.Map(s.fleet.Clusters, func(c *flux.Cluster) string { return c.Name })...))
	for _, described := range rules.Clusters {
		if name := string(described.Name); described.Name.IsLiteral() && !described.Ignore && !slices.Contains(all, name) {
			s.report(problem.Warning(problem.At(policy.FileName, described.Line),
				fmt.Sprintf("there is no cluster %q, and no paths to make one; there is %s", name, text.List(all, 10))))
		}
	}
}

// builtUnits returns the builds that were made, hidden ones too.
func (s *stock) builtUnits() []*flux.Unit {
	return slices.DeleteFunc(slices.Concat(s.fleet.Units, s.fleet.Assumed), func(u *flux.Unit) bool { return u.Built == nil })
}

// reportUnreached speaks up where someone has written a policy that can have no effect.
func (s *stock) reportUnreached() {
	read := map[*files.File]bool{}
	for _, u := range s.builtUnits() {
		for _, file := range u.Built.Read {
			read[file] = true
		}
	}
	snapshot := s.repository.Snapshot
	for _, entry := range snapshot.Entries {
		if !entry.IsYAML() || entry.Kind != repo.Regular {
			continue
		}
		file := snapshot.File(entry)
		if at := bytes.Index(file.Content, []byte(policy.ChartAnnotation)); at >= 0 && !read[file] && len(file.Manifest().Documents) > 0 {
			s.report(problem.Warning(file.At(at), "no cluster reaches this file, so its policy has no effect; if one should, give its paths in pawl.yaml"))
		}
	}
}

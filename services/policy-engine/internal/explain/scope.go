package explain

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// ScopeSummary is what some repositories have within a selection, for checking a control before it is recorded.
type ScopeSummary struct {
	// Found is true if the selection has any release or workload.
	Found bool
	// Releases and Clusters name all that the repositories have, selected or not.
	Releases, Clusters []string
	// Newer has the candidates of the selected pins, and HasVersion is true if the control's version is among them.
	Newer      []string
	HasVersion bool
}

// Add takes in one repository.
func (s *ScopeSummary) Add(inputs decide.Inputs, selection fleet.Selection, version string) {
	for _, cluster := range inputs.Inventory.GetClusters() {
		s.Clusters = append(s.Clusters, cluster.GetName())
	}
	if selection.Release == "" && slices.Contains(s.Clusters, selection.Cluster) {
		s.Found = true
	}
	for _, pin := range decide.Resolve(inputs).Pins {
		for _, m := range pin.Members {
			s.Releases = append(s.Releases, m.Name)
			if !selection.Has(m) {
				continue
			}
			s.Found = true
			for _, newer := range pin.Kind.Newer() {
				s.HasVersion = s.HasVersion || m.IsNamed(newer, version)
				s.Newer = append(s.Newer, pin.Kind.Label(newer))
			}
		}
	}
	s.Clusters = lists.Set(s.Clusters)
	s.Releases = lists.Set(s.Releases)
	s.Newer = lists.Set(s.Newer)
}

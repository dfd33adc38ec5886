package argocd

import (
	"cmp"

	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/helmcharts"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// applicationKey names an Application in a fleet.
type applicationKey struct {
	hub string
	id  gitops.ID
}

func keyOfApplication(app *gitops.Object) applicationKey {
	return applicationKey{hub: app.Unit.Cluster.Name, id: app.ID}
}

// findKustomizeCharts returns the entries of helmCharts in the folders that each Application applies.
func findKustomizeCharts(fleet *gitops.Fleet) map[applicationKey][]*gitops.Object {
	charts := map[applicationKey][]*gitops.Object{}
	for _, unit := range fleet.BuiltUnits() {
		if unit.Source == nil || unit.IsSiblingBranch {
			continue
		}
		for _, o := range unit.Objects() {
			if o.ID.Kind == gitops.KustomizeChart {
				key := keyOfApplication(unit.Source.Application)
				charts[key] = append(charts[key], o)
			}
		}
	}
	return charts
}

// resolveKustomizeChart returns the release of an entry of helmCharts.
func (s Resolver) resolveKustomizeChart(app, chart *gitops.Object) *release.Release {
	entry := helmcharts.Entry{Object: chart, Destination: app.Spec().Text("destination", "namespace")}
	if sources := source.Of(app); chart.Unit.Source.Index < len(sources) {
		// Following the folder has reported an override file that cannot be applied.
		opened, _ := sources[chart.Unit.Source.Index].Open(chart.Unit.View)
		entry.Settings = opened.Node.Get(string(source.Kustomize))
	}
	r := s.NewRelease(app)
	r.Message.OtherRevision = cmp.Or(s.Fleet.OtherRevision(chart.Unit), r.Message.GetOtherRevision())
	entry.Describe(r, SyncOf(app), s.Values)
	s.Finish(r)
	return r
}

package argocd

import (
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// adviseOnManualSync points out an Application whose soak would start before anybody has synced it.
func (s Resolver) adviseOnManualSync(app *gitops.Object) {
	repository := s.Fleet.Repository()
	_, isObserved := repository.ObservedFluxVersions[app.Unit.Cluster.Name]
	if app.SyncsAutomatically() || isObserved || len(repository.Policy.Waves) == 0 {
		return
	}
	const message = "this Application has no automated sync, so a commit reaches its cluster only when somebody " +
		"syncs it; waves count its soak from the commit unless Argo CD is observed"
	s.Report.AddAdvice(problem.Warning(app.At(), message))
}

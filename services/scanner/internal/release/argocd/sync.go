package argocd

import (
	"strconv"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// skipReconcile is the annotation with which Argo CD's controller leaves an Application alone.
const skipReconcile = "argocd.argoproj.io/skip-reconcile"

// suspension returns where an Application, or whatever applies it, is told to apply no changes, and with which
// setting. The setting is "" for spec.suspend. The location is nil if there is no such place.
func suspension(app *gitops.Object) (at *pawlv1.Location, setting string) {
	for _, o := range []*gitops.Object{app, app.Unit.Owner()} {
		if o == nil || o.ID.Kind != gitops.Application {
			continue
		}
		value := o.Get("metadata", "annotations", skipReconcile)
		if skips, err := strconv.ParseBool(value.Text()); err == nil && skips {
			return o.At(value), skipReconcile
		}
	}
	return app.SuspendedAt(), ""
}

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

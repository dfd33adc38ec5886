package release

import (
	"strconv"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// skipReconcile is the annotation with which Argo CD's controller leaves an Application or a whole cluster alone.
const skipReconcile = "argocd.argoproj.io/skip-reconcile"

// Suspension says where a controller is told to apply no changes. It is the zero value if there is no such place.
type Suspension struct {
	At *pawlv1.Location
	// Setting names what is set there. It is "" for spec.suspend.
	Setting string
}

// SuspensionOf returns the suspension of an object, or of whatever applies it.
func SuspensionOf(o *gitops.Object) Suspension {
	for _, app := range []*gitops.Object{o, o.Unit.Owner()} {
		if app == nil || app.ID.Kind != gitops.Application {
			continue
		}
		for _, annotated := range []*gitops.Object{app, destination.SecretOf(app)} {
			if at := skippedAt(annotated); at != nil {
				return Suspension{At: at, Setting: skipReconcile}
			}
		}
	}
	return Suspension{At: o.SuspendedAt()}
}

// skippedAt returns where an object, which may be nil, has skipReconcile set to true, or nil.
func skippedAt(o *gitops.Object) *pawlv1.Location {
	if o == nil {
		return nil
	}
	value := o.Get("metadata", "annotations", skipReconcile)
	if skips, err := strconv.ParseBool(value.Text()); err != nil || !skips {
		return nil
	}
	return o.At(value)
}

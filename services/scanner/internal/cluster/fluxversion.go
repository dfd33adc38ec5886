package cluster

import (
	"github.com/pawl-dev/pawl/services/internal/fluxversion"
)

// helmReleaseCRD is the definition that is installed and upgraded together with helm-controller.
const helmReleaseCRD = "helmreleases.helm.toolkit.fluxcd.io"

// fluxVersionIn returns the version that Flux's installer has put on the definition of HelmReleases, as "2.8", or "".
// Reading it there needs no right beyond the watch on CustomResourceDefinitions.
func fluxVersionIn(crds []*object) string {
	for _, crd := range crds {
		if crd.meta.GetName() != helmReleaseCRD {
			continue
		}
		if version, err := fluxversion.Parse(crd.meta.GetLabels()[fluxversion.Label]); err == nil {
			return version.String()
		}
	}
	return ""
}

package gitops

import (
	"github.com/pawl-dev/pawl/services/internal/fluxversion"
)

// FluxVersion returns the version of Flux that git installs in the cluster, as "2.8", and the object that says so. It
// returns "" and nil if git does not say.
//
// A FluxInstance comes first, because the Flux Operator takes over from a bootstrap whose files may still be in git.
func (c *Cluster) FluxVersion() (string, *Object) {
	for _, o := range c.Objects {
		if o.Text("kind") != "FluxInstance" {
			continue
		}
		if version, err := fluxversion.NewestIn(o.Spec().Text("distribution", "version")); err == nil {
			return version.String(), o
		}
	}
	for _, o := range c.Objects {
		if !o.isPartOfFlux() {
			continue
		}
		if version, err := fluxversion.Parse(o.Text("metadata", "labels", fluxversion.Label)); err == nil {
			return version.String(), o
		}
	}
	return "", nil
}

func (o *Object) isPartOfFlux() bool {
	isFluxNamespace := o.ID.Name == "flux-system" && o.Text("kind") == "Namespace"
	return isFluxNamespace || o.Text("metadata", "labels", "app.kubernetes.io/part-of") == "flux"
}

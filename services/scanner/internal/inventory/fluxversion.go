package inventory

import (
	"cmp"

	"github.com/pawl-dev/pawl/services/internal/fluxversion"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// engineOf returns the Helm that installs a release.
func (b *builder) engineOf(r *release.Release) helm.Engine {
	return helm.EngineFor(b.fluxVersionOf(r.Message.GetCluster()), r.RenderInput)
}

// fluxVersionOf returns the version of the Flux that installs a cluster's releases, or "" if it is not known.
func (b *builder) fluxVersionOf(cluster string) string {
	if b.fluxVersions == nil {
		b.fluxVersions = b.findFluxVersions()
	}
	return b.fluxVersions[cluster]
}

// findFluxVersions takes each cluster's version from pawl.yaml, or else from the cluster's report, or else from git.
// If none of them says, and a hub installs the cluster's releases through a kubeConfig, the hub's version counts.
func (b *builder) findFluxVersions() map[string]string {
	inGit := map[string]string{}
	for _, cluster := range b.fleet.Clusters {
		inGit[cluster.Name], _ = cluster.FluxVersion()
	}
	ownVersion := func(cluster string) string {
		return cmp.Or(b.configuredFluxVersion(cluster), b.observedFluxVersion(cluster), inGit[cluster])
	}

	versions := map[string]string{}
	for _, cluster := range b.listedClusters() {
		versions[cluster] = ownVersion(cluster)
	}
	for _, r := range b.releases {
		cluster := r.Message.GetCluster()
		hub := r.Object().Unit.Cluster.Name
		if versions[cluster] == "" && hub != cluster {
			versions[cluster] = ownVersion(hub)
		}
	}
	return versions
}

// configuredFluxVersion returns the version in the last of a cluster's entries in pawl.yaml that has a version.
func (b *builder) configuredFluxVersion(cluster string) string {
	var written string
	for _, entry := range b.policy.ClusterEntries(cluster) {
		written = cmp.Or(entry.FluxVersion, written)
	}
	return minorFluxVersion(written)
}

func (b *builder) observedFluxVersion(cluster string) string {
	return minorFluxVersion(b.reader.observed[cluster].Contents.GetFluxVersion())
}

// minorFluxVersion returns a version in the form 2.8, or "" if it is not a version of Flux.
func minorFluxVersion(written string) string {
	version, err := fluxversion.Parse(written)
	if err != nil {
		return ""
	}
	return version.String()
}

func (r *Reader) observedFluxVersions() map[string]string {
	versions := map[string]string{}
	for name, cluster := range r.observed {
		versions[name] = minorFluxVersion(cluster.Contents.GetFluxVersion())
	}
	return versions
}

func (r *Reader) observedArgoCDVersions() map[string]string {
	versions := map[string]string{}
	for name, cluster := range r.observed {
		versions[name] = cluster.Contents.GetArgoCdVersion()
	}
	return versions
}

// Package helmrelease resolves a fleet's HelmReleases: it follows each to its chart's source and its version field,
// and merges its values.
package helmrelease

import (
	"cmp"
	"fmt"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Resolver resolves the HelmReleases of one fleet.
type Resolver struct {
	Fleet   *gitops.Fleet
	Values  *values.Cache
	Options values.Options
	Report  *release.Report
}

// Resolve returns a release for each HelmRelease that is on this branch and whose cluster is not ignored.
func (s Resolver) Resolve() []*release.Release {
	var releases []*release.Release
	for _, cluster := range s.Fleet.Clusters {
		for _, o := range cluster.Objects {
			looksLikeRelease := o.ID.Kind == gitops.HelmRelease || o.Text("kind") == "HelmRelease"
			if !looksLikeRelease || o.Unit.IsSiblingBranch {
				continue
			}
			if s.Fleet.Repository().Policy.Ignores(s.Fleet.TargetCluster(o)) {
				continue
			}
			if o.ID.Kind != gitops.HelmRelease {
				message := fmt.Sprintf("skipped: %s is not one of Flux's APIs", o.Text("apiVersion"))
				s.Report.Add(problem.Warning(o.At(), message))
				continue
			}
			releases = append(releases, s.resolve(o))
		}
	}
	return releases
}

func (s Resolver) resolve(o *gitops.Object) *release.Release {
	message := &pawlv1.Release{
		Cluster:   s.Fleet.TargetCluster(o),
		Namespace: o.NamespaceOrDefault(),
		Name:      o.ID.Name,
		Location:  o.At(),
	}
	r := &release.Release{Message: message, Objects: []*gitops.Object{o}, VersionObject: o}
	switch {
	case o.IsFluxV1():
		s.followFluxV1Chart(r)
	case o.Spec("chartRef") != nil:
		s.followChartRef(r)
	default:
		s.followChartSpec(r, o.Spec("chart", "spec"))
	}
	if message.GetUnresolved() != nil {
		s.Report.Add(message.GetUnresolved())
	}
	s.readVerification(r)
	s.readValues(r)
	r.Carriers = release.Carriers{Inline: yamltree.Path{}.Below("spec").Below("values"), Inputs: "valuesFrom"}

	if r.VersionObject != o {
		message.Annotations = release.PolicyAnnotations(r.VersionObject)
	}
	message.Annotations = append(message.Annotations, release.PolicyAnnotations(o)...)
	if home := o.Unit.Cluster.Name; home != message.GetCluster() {
		message.Hub = home
	}
	message.Overlay = r.VersionObject.Unit.Overlay()
	suspension := cmp.Or(release.SuspensionOf(o), release.SuspensionOf(r.VersionObject))
	message.Suspended = suspension.At
	message.SuspendedBy = suspension.Setting
	message.IgnoresUpgradeTests = o.IgnoresTestFailures(gitops.Upgrade)
	message.IgnoresInstallTests = o.IgnoresTestFailures(gitops.Install)
	message.Digest = r.Digest.Text()
	message.HelmName = r.RenderInput.GetName()
	message.TargetNamespace = r.RenderInput.GetNamespace()
	message.OtherRevision = cmp.Or(s.Fleet.OtherRevision(r.VersionObject.Unit), s.Fleet.OtherRevision(o.Unit))
	// This is the release key. It is stored, so its parts must not change.
	message.Lineage = text.HashID(message.GetChart(), message.GetTargetNamespace(), message.GetHelmName())
	return r
}

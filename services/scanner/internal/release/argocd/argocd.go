// Package argocd resolves a fleet's Argo CD Applications: each source that is a chart becomes a release, with its
// version field and its values. Package source has Argo CD's rules for reading one source.
package argocd

import (
	"cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Resolver resolves the Applications of one fleet.
type Resolver struct {
	Fleet  *gitops.Fleet
	Values *values.Cache
	Report *release.Report
}

// Resolve returns a release for each chart of each Application that is on this branch and whose destination is not
// ignored.
func (s Resolver) Resolve() []*release.Release {
	var releases []*release.Release
	charts := findKustomizeCharts(s.Fleet)
	for _, cluster := range s.Fleet.Clusters {
		for _, o := range cluster.Objects {
			if o.ID.Kind != gitops.Application || o.Unit.IsSiblingBranch {
				continue
			}
			if s.Fleet.Repository().Policy.Ignores(s.Fleet.TargetCluster(o)) {
				s.noteIgnored(o, charts[keyOfApplication(o)])
			} else {
				releases = append(releases, s.resolveApplication(o, charts[keyOfApplication(o)])...)
			}
		}
	}
	separateKeys(releases)
	return releases
}

// noteIgnored lets an editor of values find out which files an Application of an ignored cluster reads.
func (s Resolver) noteIgnored(app *gitops.Object, charts []*gitops.Object) {
	s.Report.Ignored = append(s.Report.Ignored, func() []*release.Release {
		return Resolver{Fleet: s.Fleet, Values: s.Values, Report: &release.Report{}}.resolveApplication(app, charts)
	})
}

// resolveApplication takes the entries of helmCharts in the folders that the Application applies.
func (s Resolver) resolveApplication(app *gitops.Object, charts []*gitops.Object) []*release.Release {
	sources := source.Of(app)
	if len(sources) == 0 {
		const reason = " has no source; if it is a patch, no kustomization applies it as one"
		s.Report.Add(problem.Warning(app.At(), app.ID.String()+reason))
	}
	var releases []*release.Release
	for _, written := range sources {
		if r := s.resolveSource(written); r != nil {
			releases = append(releases, r)
		}
	}
	for _, chart := range charts {
		releases = append(releases, s.resolveKustomizeChart(app, chart))
	}
	separateNames(releases)
	return releases
}

// resolveSource returns the release of a source, or nil if the source is not a chart.
func (s Resolver) resolveSource(from source.Source) *release.Release {
	if from.Kind() == source.RefOnly {
		return nil
	}
	var artifact gitops.Artifact
	refusal := from.CheckType()
	if from.Kind() == source.Folder {
		artifact = from.Artifact(from.Dir())
	}
	unopened := from
	if artifact.View != nil && !artifact.IsSiblingBranch {
		from, refusal = from.Open(artifact.View)
	}
	if from.Type() != source.Helm {
		s.reportUnreadArtifact(from)
		return nil
	}

	// The files at hand have shown that the source is a chart, but they need not be the chart that is deployed.
	if artifact.MayHaveOtherCharts() {
		from = unopened
		refusal = from.CheckType()
	}

	r := s.NewRelease(from.App)
	r.ChartSpec = from.Node
	r.Message.OtherRevision = cmp.Or(r.Message.GetOtherRevision(), artifact.Revision)
	if from.Kind() == source.Folder {
		setGitChart(r, from, artifact)
	} else {
		setPackagedChart(r, from)
	}
	s.readValues(r, from, refusal)
	s.Finish(r)
	return r
}

// reportUnreadArtifact reports a source in a registry that is not built with Helm.
func (s Resolver) reportUnreadArtifact(from source.Source) {
	if from.Kind() != source.Folder && from.Type() != source.Plugin {
		message := from.String() + " is not read: it is in a registry or a chart repository, and is not built with Helm"
		s.Report.Add(problem.Warning(from.At(), message))
	}
}

// NewRelease returns a release with everything that comes from its Application alone. The caller sets the chart, the
// version, Values and RenderInput, and then calls Finish.
func (s Resolver) NewRelease(app *gitops.Object) *release.Release {
	message := &pawlv1.Release{
		Tool:          pawlv1.Tool_TOOL_ARGO_CD,
		Cluster:       s.Fleet.TargetCluster(app),
		Namespace:     cmp.Or(app.ID.Namespace, source.DefaultNamespace),
		Name:          app.ID.Name,
		Location:      app.At(),
		Annotations:   release.InheritedAnnotations(app),
		Overlay:       app.Unit.Overlay(),
		OtherRevision: s.Fleet.OtherRevision(app.Unit),
	}
	if app.Details != nil {
		message.OtherRevision = cmp.Or(message.GetOtherRevision(), app.Details.Revision)
	}
	if hub := app.Unit.Cluster.Name; hub != message.GetCluster() {
		message.Hub = hub
	}
	suspension := release.SuspensionOf(app)
	message.Suspended = suspension.At
	message.SuspendedBy = suspension.Setting
	return &release.Release{Message: message, Objects: []*gitops.Object{app}, VersionObject: app}
}

// Finish derives the rest of a release from its chart, its Values and its RenderInput, and reports its problems.
func (s Resolver) Finish(r *release.Release) {
	message := r.Message
	if message.GetUnresolved() != nil {
		s.Report.Add(message.GetUnresolved())
	}
	s.Report.Add(r.Values.Errors...)
	s.Report.AddAdvice(r.Values.Errors...)
	s.Report.Add(r.Values.UnknownInputs...)
	s.Report.Add(r.FinishValues(s.Values)...)
	message.HasLiveValues = r.Object().Unit.HasLiveVariables()
	message.HasPrivateText = message.GetHasLiveValues() && r.UsesLiveConfigMap()
	message.HelmName = r.RenderInput.GetName()
	message.TargetNamespace = cmp.Or(r.RenderInput.GetArgoCd().GetTemplateNamespace(), r.RenderInput.GetNamespace())
	setKey(r)
}

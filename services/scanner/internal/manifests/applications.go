package manifests

import (
	"cmp"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/pruning"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// This file works out what becomes of the objects and the charts of an Application.

const argoCD = "Argo CD"

// applierOf names the program that puts an object in its cluster. For an entry that nothing in git applies, that is
// guessed from what the entry holds.
func applierOf(o *gitops.Object) string {
	if o.Generator != nil || o.Unit.Owner() != nil {
		return o.Applier()
	}
	isArgoCDs := func(o *gitops.Object) bool { return o.ID.Kind.IsForArgoCD() }
	isFluxs := func(o *gitops.Object) bool {
		return o.ID.Kind == gitops.HelmRelease || o.ID.Kind == gitops.Kustomization
	}
	siblings := o.Unit.Objects()
	if isArgoCDs(o) || (slices.ContainsFunc(siblings, isArgoCDs) && !slices.ContainsFunc(siblings, isFluxs)) {
		return argoCD
	}
	return o.Applier()
}

func fateOfAnswer(answer pruning.Answer) fate {
	switch {
	case answer.Reason == "":
		return fate{outcome: deleted}
	case answer.IsUncertain:
		return fate{outcome: uncertain, reason: answer.Reason}
	}
	return fate{outcome: kept, reason: answer.Reason}
}

// fateInApplication says what becomes of an object that an Application of the earlier commit has deployed. o is nil for
// the objects of a chart.
func (c *comparison) fateInApplication(app, o *gitops.Object) fate {
	remaining := cmp.Or(c.after.clusters[app.Unit.Cluster.Name][app.ID]...)
	if remaining == nil {
		// The objects are deleted only if the Application is, and only if it takes them with it.
		ofApplication := c.fateOf(app)
		ofObject := fateOfAnswer(pruning.OnDeletion(app, o))
		if ofApplication.outcome == unbuilt || ofApplication.outcome <= ofObject.outcome {
			return ofApplication
		}
		return ofObject
	}
	if target := c.after.fleet.TargetCluster(remaining); target != c.before.fleet.TargetCluster(app) {
		return fate{outcome: uncertain, reason: nameOf(app) + " now deploys to " + target}
	}
	former := c.before.unitsOf(app)
	current := c.after.unitsOf(remaining)
	problems := newBuildProblems(former, current)
	if i := slices.IndexFunc(problems, isError); i >= 0 {
		return fate{outcome: unbuilt, reason: nameOf(app) + " cannot be built", cause: problems[i]}
	}
	found := fateOfAnswer(pruning.OnSync(remaining, o))
	isUnbuilt := func(u *gitops.Unit) bool { return u.Built == nil }
	if found.outcome == deleted && (len(problems) > 0 || slices.ContainsFunc(current, isUnbuilt)) {
		return fate{outcome: uncertain, reason: "Pawl does not see all that " + nameOf(app) + " now builds"}
	}
	return found
}

// unitsOf returns the builds of an Application's folders.
func (s *Set) unitsOf(app *gitops.Object) []*gitops.Unit {
	return s.byID[unitID{home: app.Unit.Cluster.Name, owner: app.ID}]
}

// noteKeptCharts records the releases that Applications no longer have, and whose objects may stay.
func (c *comparison) noteKeptCharts() {
	remains := map[string]bool{}
	for _, r := range c.after.releases {
		remains[r.FullName()] = true
	}
	for _, r := range c.before.releases {
		app := applicationOf(r)
		if app == nil || remains[r.FullName()] {
			continue
		}
		found := c.fateInApplication(app, nil)
		if found.outcome == deleted {
			continue
		}
		c.result.KeptReleases = append(c.result.KeptReleases, &pawlv1.KeptRelease{
			Release: &pawlv1.ReleaseRef{
				Cluster:   r.Message.GetCluster(),
				Namespace: r.Message.GetNamespace(),
				Name:      r.Message.GetName(),
			},
			Reason:    found.describe(argoCD),
			Uncertain: found.outcome == uncertain,
		})
	}
}

// applicationOf returns the Application that deploys a release, or nil.
func applicationOf(r *release.Release) *gitops.Object {
	if r.Object().ID.Kind == gitops.HelmRelease {
		return nil
	}
	candidates := append(slices.Clone(r.Objects), r.Object().Unit.Owner())
	isApplication := func(o *gitops.Object) bool { return o != nil && o.ID.Kind == gitops.Application }
	i := slices.IndexFunc(candidates, isApplication)
	if i < 0 {
		return nil
	}
	return candidates[i]
}

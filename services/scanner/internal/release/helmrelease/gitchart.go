package helmrelease

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/fluxv1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

var errUnknownLocation = errors.New("its location comes from a Secret or an unknown variable")

// setChartInSource describes a chart that is a folder of a GitRepository, a Bucket or an ExternalArtifact.
func (s Resolver) setChartInSource(r *release.Release, id gitops.ID, dir string) {
	cluster := r.VersionObject.Unit.Cluster
	artifact := s.Fleet.Artifact(cluster, id, dir)
	if !artifact.IsSiblingBranch && !artifact.MayHaveOtherCharts() {
		r.LocalChart = release.Chart{View: artifact.View, Dir: dir}
	}
	followsEveryCommit := id.Kind == gitops.ExternalArtifact || r.ChartSpec.Text("reconcileStrategy") == "Revision"
	r.Git = &release.GitChart{Dir: dir, UpdatesOnlyWithVersion: !followsEveryCommit, OtherRevision: artifact.Revision}
	repository := cluster.Find(id)
	if repository != nil {
		r.Git.RevisionKey = string(repository.Spec("ref").JSON())
	}
	switch {
	case gitops.IsUnknown(r.ChartSpec):
		r.Git.RemoteErr = errUnknownLocation
	case artifact.Refusal() != "":
		r.Git.RemoteErr = fmt.Errorf("%s %s", id, artifact.Refusal())
	case !isKnownGitRepository(repository):
		r.Git.RemoteErr = fmt.Errorf("%s is not a git repository whose URL is in git", id)
	default:
		r.Git.Remote = &release.ChartRef{
			GitURL:   repository.Spec().Text("url"),
			Revision: gitRevision(repository.Spec("ref")),
			Paths:    append(r.ValuesFilePaths(), dir),
		}
	}
}

func isKnownGitRepository(o *gitops.Object) bool {
	if o == nil || o.ID.Kind != gitops.GitRepository {
		return false
	}
	return !gitops.IsUnknown(o.Spec("url")) && !gitops.IsUnknown(o.Spec("ref"))
}

// gitRevision reads a GitRepository's spec.ref in Flux's order of precedence: commit, name, semver, tag, branch.
func gitRevision(ref *yamltree.Node) git.Revision {
	switch {
	case ref.Text("commit") != "":
		return git.Revision{Commit: ref.Text("commit"), Name: ref.Text("branch")}
	case ref.Text("name") != "":
		return git.Revision{Name: ref.Text("name")}
	case ref.Text("semver") != "":
		return git.Revision{Range: ref.Text("semver")}
	case ref.Text("tag") != "":
		return git.Revision{Name: "refs/tags/" + ref.Text("tag")}
	}
	return git.Revision{Name: "refs/heads/" + cmp.Or(ref.Text("branch"), "master")}
}

// setFluxV1GitChart describes a chart that Helm Operator takes from git.
func (s Resolver) setFluxV1GitChart(r *release.Release, chart *fluxv1.GitChart) {
	r.LocalChart = s.findFluxV1Chart(chart)
	r.Git = &release.GitChart{Dir: chart.Dir(), RevisionKey: chart.Ref}
	switch {
	case gitops.IsUnknown(r.ChartSpec):
		r.Git.RemoteErr = errUnknownLocation
	case chart.URL == "":
		r.Git.RemoteErr = fmt.Errorf("there is no folder charts/%s", chart.Dir())
	default:
		r.Git.Remote = &release.ChartRef{GitURL: chart.URL, Revision: chart.Revision(), Paths: []string{chart.Dir()}}
	}
}

// findFluxV1Chart returns the chart's files if they seem to be in this repository.
func (s Resolver) findFluxV1Chart(chart *fluxv1.GitChart) release.Chart {
	view := s.Fleet.WholeView()
	if chart.URL == "" {
		for _, dir := range chart.LocalDirs() {
			if view.IsDir(dir) {
				return release.Chart{View: view, Dir: dir}
			}
		}
		return release.Chart{}
	}
	repository := s.Fleet.Repository()
	isThisBranch := chart.Ref == "" || chart.Ref == repository.Branch
	namesThisRepository := isThisBranch && gitops.SameRepository(chart.URL, repository.URL)
	existsHere := view.Entry(path.Join(chart.Dir(), "Chart.yaml")).Path != ""
	if namesThisRepository || existsHere {
		return release.Chart{View: view, Dir: chart.Dir()}
	}
	return release.Chart{}
}

// Package fluxv1 holds what the scanner knows of the formats of Flux v1 and its Helm Operator: the release kinds,
// their chart references and sources of values, and the names that Flux v1's annotations give to images.
//
// It only reads documents and returns plain values, so any package can use it. Package policy parses the values of
// Flux v1's policy annotations, because other services need those too.
package fluxv1

import (
	"cmp"
	"path"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// IsReleaseKind reports whether KIND.GROUP is one of Helm Operator's release kinds.
func IsReleaseKind(groupKind string) bool {
	switch groupKind {
	case "HelmRelease.helm.fluxcd.io",
		"HelmRelease.flux.weave.works",
		"FluxHelmRelease.helm.integrations.flux.weave.works":
		return true
	}
	return false
}

// Chart is the chart that a release names. Either Git is set, or else Name, Version and Repository apply.
type Chart struct {
	// Spec is spec.chart. A FluxHelmRelease has none.
	Spec *yamltree.Node
	// Each of these fields is nil if the release lacks it.
	Name, Version, Repository *yamltree.Node
	Git                       *GitChart
}

// RequiredChartFields tells the user what a release needs in order to name a chart.
const RequiredChartFields = "chart.name and chart.repository, or chart.git and chart.path"

// GitChart is a chart that is a folder of a git repository.
type GitChart struct {
	// URL is empty for a FluxHelmRelease, whose chart is in the repository that Helm Operator was started with.
	URL string
	// Ref is a branch, a tag or a commit. It may be empty.
	Ref string
	// Path is the folder as it is written.
	Path string
}

// ChartOf reads the chart of a release.
func ChartOf(release *yamltree.Node) Chart {
	spec := release.Get("spec", "chart")
	dir := cmp.Or(release.Text("spec", "chartGitPath"), spec.Text("path"))
	if dir != "" || spec.Get("git") != nil {
		return Chart{Spec: spec, Git: &GitChart{URL: spec.Text("git"), Ref: spec.Text("ref"), Path: dir}}
	}
	return Chart{Spec: spec, Name: spec.Get("name"), Version: spec.Get("version"), Repository: spec.Get("repository")}
}

// Dir returns the chart's folder, cleaned.
func (c *GitChart) Dir() string { return path.Clean(c.Path) }

// LocalDirs returns the folders in which a chart without a URL may be, likeliest first. Its path is relative to Helm
// Operator's --git-charts-path, which defaults to "charts".
func (c *GitChart) LocalDirs() []string { return []string{path.Join("charts", c.Dir()), c.Dir()} }

// Revision returns the revision that Helm Operator would check out.
func (c *GitChart) Revision() git.Revision {
	const commitLength = 40
	if len(c.Ref) == commitLength && strings.Trim(c.Ref, "0123456789abcdef") == "" {
		return git.Revision{Commit: c.Ref}
	}
	return git.Revision{Name: cmp.Or(c.Ref, "master")}
}

// HelmName returns the name that Helm Operator gives a release in Helm. namespace is that of the release's object.
func HelmName(release *yamltree.Node, namespace string) string {
	if name := release.Text("spec", "releaseName"); name != "" {
		return name
	}
	parts := []string{namespace}
	if target := release.Text("spec", "targetNamespace"); target != "" && target != namespace {
		parts = append(parts, target)
	}
	if name := release.Text("metadata", "name"); name != "" {
		parts = append(parts, name)
	}
	return strings.Join(parts, "-")
}

// ForcesUpgrade reports whether a release has Helm Operator's field for helm upgrade --force.
func ForcesUpgrade(release *yamltree.Node) bool { return release.IsTrue("spec", "forceUpgrade") }

package cluster

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// chartCommits returns the commit from which Flux has built the chart that a release last attempted. It returns nil
// unless the chart is a folder in git.
func (c *collector) chartCommits(release *object) *pawlv1.ReportedCommits {
	chart := c.helmChartOf(release)
	spec := release.Spec("chart", "spec")
	if spec == nil && chart != nil {
		spec = chart.Spec()
	}
	attempted := release.Text("status", "lastAttemptedRevision")
	if spec.Text("sourceRef", "kind") != string(gitops.GitRepository) || attempted == "" {
		return nil
	}
	// Flux builds a chart again only under another version.
	commits := &pawlv1.ReportedCommits{ApplyId: int64(crc32.ChecksumIEEE([]byte(attempted)))}
	id := ""
	switch {
	case spec.Text("reconcileStrategy") == "Revision":
		_, metadata, _ := strings.Cut(attempted, "+")
		id, _, _ = strings.Cut(metadata, ".")
	case chart != nil && isReady(chart) && chart.Text("status", "artifact", "revision") == attempted:
		// The revision is written as main@sha1:ID, or by an old Flux as main/ID.
		revision := chart.Text("status", "observedSourceArtifactRevision")
		id = revision[strings.LastIndexAny(revision, ":/")+1:]
	}
	if short := observation.ShortCommit(id); short != "" {
		commits.Ids = []string{short}
	}
	return commits
}

// helmChartOf returns the HelmChart that a release refers to, or that Flux has made for it. It may return nil.
func (c *collector) helmChartOf(release *object) *object {
	namespace, name, _ := strings.Cut(release.Text("status", "helmChart"), "/")
	generated := c.objects[gitops.ID{Kind: gitops.HelmChart, Namespace: namespace, Name: name}]
	if release.Spec().Text("chartRef", "kind") != string(gitops.HelmChart) {
		return generated
	}
	return cmp.Or(c.objects[release.ReferencedID(release.Spec("chartRef"))], generated)
}

func isReady(o *object) bool {
	return slices.ContainsFunc(o.List("status", "conditions"), func(condition *yamltree.Node) bool {
		return condition.Text("type") == "Ready" && condition.Text("status") == "True"
	})
}

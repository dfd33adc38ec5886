package inventory

import (
	"cmp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/argostatus"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// linkToReports says under which name an observed cluster reports each release, where that is not the release's own,
// and which versions the cluster can only report as commits.
func (b *builder) linkToReports(uses []*images.Use) {
	inlineValues := map[*release.Release]*yamltree.Node{}
	for _, r := range b.releases {
		message := r.Message
		if b.reader.observed[cmp.Or(message.GetHub(), message.GetCluster())].Watch == pawlv1.Watch_WATCH_UNSPECIFIED {
			continue
		}
		isDependency := message.GetUmbrella().GetKey() != ""
		if app := r.Object(); app.ID.Kind == gitops.Application {
			sources := source.Of(app)
			i := sourceIndexOf(r, sources)
			if i < 0 || i >= len(sources) {
				continue
			}
			message.ReportedAs = &pawlv1.ReportedAs{
				Namespace: app.ID.Namespace,
				Name:      argostatus.Names(sources)[i],
				// A chart in git has no version that Pawl could pin, unlike the charts that its files name.
				ByCommit: sources[i].Kind() == source.Folder && (isDependency || r.Git == nil),
			}
			inlineValues[r] = argostatus.InlineValues(sources[i])
		} else if isDependency {
			message.ReportedAs = &pawlv1.ReportedAs{Namespace: app.ID.Namespace, Name: app.ID.Name, ByCommit: true}
		}
	}
	for _, u := range uses {
		if inline := inlineValues[u.Owner.Release]; inline != nil {
			u.Message.IsReportedByCommit = !hasTag(inline, u)
		}
	}
}

// sourceIndexOf returns which of its Application's sources a release comes from, or -1.
func sourceIndexOf(r *release.Release, sources []source.Source) int {
	if r.Umbrella != nil {
		r = r.Umbrella.Parent
	}
	// A chart that a kustomization inflates is in the build of a source's folder.
	if entry := r.VersionObject; entry.ID.Kind == gitops.KustomizeChart {
		return entry.Unit.Source.Index
	}
	return slices.IndexFunc(sources, func(s source.Source) bool {
		return s.RepoURL == r.ChartSpec.Get("repoURL") && s.Node.Get("path") == r.ChartSpec.Get("path") &&
			s.Node.Get("chart") == r.ChartSpec.Get("chart")
	})
}

// hasTag reports whether an image's tag is set in its Application's own values, and not in a file.
func hasTag(inline *yamltree.Node, u *images.Use) bool {
	ofDependency := inline.Get(u.Owner.Release.Message.GetUmbrella().GetKey())
	return slices.ContainsFunc([]*yamltree.Node{inline, ofDependency}, func(root *yamltree.Node) bool {
		written := root.At(u.Tag.Path)
		return written != nil && strings.Contains(written.Text(), u.Tag.Value())
	})
}

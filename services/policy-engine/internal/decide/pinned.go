package decide

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// runningWant asks for the chart that a release runs now. The scanner keeps that one, so the source need not list it.
func (m *member) runningWant(release *pawlv1.Release) *pawlv1.ArchiveRequest {
	version := release.GetVersion()
	digest := release.GetDigest()
	if release.GetChartBlob() != "" || !source.IsExact(release.GetField(), version) {
		return m.wantOf(release)
	}
	if m.shelf == nil || release.GetSource().GetId() != m.GetSource().GetId() || release.GetChart() != m.GetChart() {
		return source.Pinned(source.Written(release), version, digest)
	}
	want := m.archiveOf(version, digest)
	if want == nil {
		// A registry may still serve a tag that its list lacks.
		unlisted := &pawlv1.Version{Version: version}
		if m.shelf.isTags {
			unlisted.Version = strings.ReplaceAll(version, "+", "_")
		}
		want = source.Published(m.GetSource(), m.GetChart(), unlisted)
	}
	return source.Pinned(want, version, digest)
}

// pinnedArchives returns the charts that a later preflight may have to compare with.
func (j *judge) pinnedArchives(cases []*pinCase) []*pawlv1.ArchiveRequest {
	type chartVersion struct{ sourceID, chart, version, digest string }
	seen := map[chartVersion]bool{}
	byID := map[string]*pawlv1.ArchiveRequest{}
	for _, c := range cases {
		if !c.isManaged() || !slices.ContainsFunc(c.members, (*member).mayBePreflighted) {
			continue
		}
		for _, m := range c.members {
			key := chartVersion{m.GetSource().GetId(), m.GetChart(), m.GetVersion(), m.GetDigest()}
			if seen[key] || m.GetSource() == nil || renderable(m.Release) != nil || !source.IsExact(m.GetField(), m.GetVersion()) {
				continue
			}
			seen[key] = true
			want := j.charts[m.Release].runningWant(m.Release)
			byID[want.GetId()] = cmp.Or(byID[want.GetId()], want)
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(byID)), func(id string) *pawlv1.ArchiveRequest { return byID[id] })
}

func (m *member) mayBePreflighted() bool {
	return slices.ContainsFunc(policy.Sizes, func(size policy.Size) bool { return m.terms[size].mode() != off })
}

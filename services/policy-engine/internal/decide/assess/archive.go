package assess

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// This file makes the requests for chart archives. In each function, chart is the member for a release's chart.

// RunningArchive requests the chart that a release runs now. The scanner keeps that archive, so the source need not
// list the version. The release may be the chart's release at another commit.
func RunningArchive(chart *fleet.Member, release *pawlv1.Release) *pawlv1.ArchiveRequest {
	version := release.GetVersion()
	digest := release.GetDigest()
	if release.GetChartBlob() != "" || !source.IsExact(release.GetField(), version) {
		return Archive(chart, release)
	}
	if !hasCatalogFor(chart, release) {
		return source.PinnedArchive(source.WrittenArchive(release), version, digest)
	}
	request := listedArchive(chart, version, digest)
	if request == nil {
		// A registry may still serve a tag that its list lacks.
		unlisted := &pawlv1.Version{Version: version}
		if chart.Index.IsRegistry {
			unlisted.Version = strings.ReplaceAll(version, "+", "_")
		}
		request = source.PublishedArchive(chart.Source, chart.Chart, unlisted)
	}
	return source.PinnedArchive(request, version, digest)
}

// Archive requests the chart that a release names. It leaves it to the scanner to find a version that the chart's
// catalog lacks.
func Archive(chart *fleet.Member, release *pawlv1.Release) *pawlv1.ArchiveRequest {
	if blob := release.GetChartBlob(); blob != "" {
		return &pawlv1.ArchiveRequest{Id: blob, Digest: blob, ArchiveBlob: blob}
	}
	if hasCatalogFor(chart, release) && chart.Index.Find(release.GetVersion()) != nil {
		return listedArchive(chart, release.GetVersion(), release.GetDigest())
	}
	return source.WrittenArchive(release)
}

func hasCatalogFor(chart *fleet.Member, release *pawlv1.Release) bool {
	isSameChart := release.GetSource().GetId() == chart.Source.GetId() && release.GetChart() == chart.Chart
	return isSameChart && chart.Index != nil
}

// listedArchive requests a version that is written as the release has it. It returns nil if the source does not list
// the version.
func listedArchive(chart *fleet.Member, version, digest string) *pawlv1.ArchiveRequest {
	var listed *pawlv1.Version
	if known := chart.Index.Find(strings.ReplaceAll(version, "_", "+")); known != nil {
		listed = known.Listed
	} else {
		listed = source.FluxChoice(chart.Source, chart.Index.Catalog, chart.ChartField, version)
	}
	if chart.Index.IsRegistry && (listed != nil || digest != "") {
		// The request must be the same whether or not the catalog happens to have the tag's digest.
		listed = &pawlv1.Version{Version: cmp.Or(listed.GetVersion(), version), Digest: digest}
	}
	if listed == nil {
		return nil
	}
	return source.PublishedArchive(chart.Source, chart.Chart, listed)
}

// freshArchive has the scanner find a version in the source itself, as Flux will. The catalog may be one scan behind,
// and an archive that Pawl has kept does not show that the version is still published.
func freshArchive(chart *fleet.Member, pinText, digest string) *pawlv1.ArchiveRequest {
	version := chart.Format.Apply(pinText)
	if chart.ChartField == pawlv1.PinField_PIN_FIELD_TAG {
		version = strings.ReplaceAll(version, "+", "_")
	}
	return source.WrittenArchive(&pawlv1.Release{
		Source:  chart.Source,
		Chart:   chart.Chart,
		Field:   chart.ChartField,
		Version: version,
		Digest:  digest,
	})
}

// ArchivesToKeep returns the running charts that a later preflight may have to compare with, sorted by id.
func ArchivesToKeep(f *fleet.Fleet) []*pawlv1.ArchiveRequest {
	type chartVersion struct{ sourceID, chart, version, digest string }
	isSeen := map[chartVersion]bool{}
	byID := map[string]*pawlv1.ArchiveRequest{}
	// addsNothing is a short cut for the many releases that have the same chart as an earlier release.
	addsNothing := func(m *fleet.Member) bool {
		key := chartVersion{sourceID: m.Source.GetId(), chart: m.Chart, version: m.Version, digest: m.Digest}
		return m.Image == nil && m.Parent == "" && isSeen[key]
	}
	for _, pin := range f.Pins {
		if !pin.IsManaged || (len(pin.Members) == 1 && addsNothing(pin.Primary())) || !mayBePreflighted(pin) {
			continue
		}
		for _, m := range pin.Members {
			render := f.RenderOf(m)
			release := render.Release
			addDependencies(byID, release)
			key := chartVersion{
				sourceID: release.GetSource().GetId(),
				chart:    release.GetChart(),
				version:  release.GetVersion(),
				digest:   release.GetDigest(),
			}
			if isSeen[key] || !hasPublishedChart(release) {
				continue
			}
			isSeen[key] = true
			request := RunningArchive(render.Chart, release)
			byID[request.GetId()] = cmp.Or(byID[request.GetId()], request)
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(byID)), func(id string) *pawlv1.ArchiveRequest { return byID[id] })
}

// addDependencies adds the other dependencies that a release's umbrella chart is rendered with, unless they are there.
func addDependencies(byID map[string]*pawlv1.ArchiveRequest, release *pawlv1.Release) {
	for _, dependency := range release.GetUmbrella().GetDependencies() {
		request := source.DependencyArchive(dependency)
		isOther := dependency.GetKey() != release.GetUmbrella().GetKey()
		if isOther && dependency.GetObstacle() == "" && request.GetPinnedVersion() != "" {
			byID[request.GetId()] = cmp.Or(byID[request.GetId()], request)
		}
	}
}

func mayBePreflighted(pin *fleet.Pin) bool {
	return slices.ContainsFunc(policy.Sizes, func(size policy.Size) bool {
		return ModeOf(size, pin.Members...) != Off
	})
}

func hasPublishedChart(release *pawlv1.Release) bool {
	if release.GetSource() == nil || CheckRenderable(release) != nil {
		return false
	}
	return source.IsExact(release.GetField(), release.GetVersion())
}

package source

import (
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Published asks for the archive of a version in a catalog.
func Published(from *pawlv1.Source, chart string, version *pawlv1.Version) *pawlv1.ArchiveRequest {
	return identify(&pawlv1.ArchiveRequest{Source: from, Chart: chart, Version: version.GetVersion(), Digest: version.GetDigest(), Url: version.GetUrl()})
}

// Written asks for the archive that Flux would take for a release as it stands.
func Written(release *pawlv1.Release) *pawlv1.ArchiveRequest {
	return identify(&pawlv1.ArchiveRequest{
		Source: release.GetSource(), Chart: release.GetChart(), Version: release.GetVersion(), Field: release.GetField(), Digest: release.GetDigest(),
	})
}

func identify(want *pawlv1.ArchiveRequest) *pawlv1.ArchiveRequest {
	want.Id = text.HashID(want.GetSource().GetId(), want.GetChart(), want.GetVersion(), want.GetField().String(), want.GetDigest(), want.GetUrl())
	return want
}

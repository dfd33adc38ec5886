package source

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// PublishedArchive returns a request for the archive of a version that a catalog lists.
func PublishedArchive(from *pawlv1.Source, chart string, version *pawlv1.Version) *pawlv1.ArchiveRequest {
	return withID(&pawlv1.ArchiveRequest{
		Source:  from,
		Chart:   chart,
		Version: version.GetVersion(),
		Digest:  version.GetDigest(),
		Url:     version.GetUrl(),
	})
}

// WrittenArchive returns a request for the archive that Flux would download for a release as it is written in git.
func WrittenArchive(release *pawlv1.Release) *pawlv1.ArchiveRequest {
	return withID(&pawlv1.ArchiveRequest{
		Source:  release.GetSource(),
		Chart:   release.GetChart(),
		Version: cmp.Or(LockedVersion(release), release.GetVersion()),
		Field:   release.GetField(),
		Digest:  release.GetDigest(),
	})
}

// withID sets the id of a request from its other fields, and returns the request.
func withID(request *pawlv1.ArchiveRequest) *pawlv1.ArchiveRequest {
	request.Id = text.HashID(
		request.GetSource().GetId(),
		request.GetChart(),
		request.GetVersion(),
		request.GetField().String(),
		request.GetDigest(),
		request.GetUrl(),
	)
	return request
}

// PinnedArchive returns a copy of a request that is marked as being for the chart that git pins. The scanner may
// answer such a request with the archive that it has kept. version and digest are as they are written in git. The new
// id depends only on git, so the archive is still found when the source has stopped listing it.
func PinnedArchive(request *pawlv1.ArchiveRequest, version, digest string) *pawlv1.ArchiveRequest {
	pinned := proto.CloneOf(request)
	pinned.PinnedVersion = cmp.Or(version, "latest")
	chart := CatalogName(request.GetSource(), request.GetChart())
	pinned.Id = text.HashID("pinned", request.GetSource().GetId(), chart, CanonicalVersion(version), digest)
	return pinned
}

// ImageRequest returns a request that asks only whether an image repository has a tag.
func ImageRequest(repository, tag string) (*pawlv1.ArchiveRequest, error) {
	from, err := ForImage(repository)
	if err != nil {
		return nil, err
	}
	return ImageRequestIn(from, tag), nil
}

// ImageRequestIn returns a request that asks only whether the source of an image has a tag or a digest.
func ImageRequestIn(from *pawlv1.Source, tagOrDigest string) *pawlv1.ArchiveRequest {
	id := text.HashID("image", from.GetId(), tagOrDigest)
	return &pawlv1.ArchiveRequest{Id: id, Source: from, Version: tagOrDigest, IsImage: true}
}

// Optional returns a copy of a request whose requester can do without the answer. The copy has an id of its own,
// because the scanner gives up on it sooner.
func Optional(request *pawlv1.ArchiveRequest) *pawlv1.ArchiveRequest {
	optional := proto.CloneOf(request)
	optional.Id = text.HashID("optional", request.GetId())
	optional.IsOptional = true
	return optional
}

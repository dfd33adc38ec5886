package catalog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const manifestsAtOnce = 8

// tagRequests says which details are requested for a registry's tags. The maps are keyed by tag.
type tagRequests struct {
	digests    map[string]bool
	buildTimes map[string]bool
	contents   map[string]bool
}

// newTagRequests resolves digest requests against the listed tags. A request with a pattern policy asks for the build
// time of its tag, and of every tag that could follow that tag.
func newTagRequests(listed []*pawlv1.Version, requests []*pawlv1.DigestRequest) tagRequests {
	tags := tagRequests{digests: map[string]bool{}, buildTimes: map[string]bool{}, contents: map[string]bool{}}
	for _, request := range requests {
		imagePolicy, err := policy.ParseImage(request.GetImagePolicy())
		if err != nil || !imagePolicy.IsPattern() {
			tags.digests[request.GetTag()] = true
			if request.GetCreated() {
				tags.buildTimes[request.GetTag()] = true
			}
			if request.GetContents() {
				tags.contents[request.GetTag()] = true
			}
			continue
		}
		tags.buildTimes[request.GetTag()] = true
		for _, candidate := range policy.NewTagOrder(imagePolicy, policy.Newest, request.GetTag(), listed).Candidates {
			tags.buildTimes[candidate.Tag()] = true
		}
	}
	return tags
}

func (r tagRequests) lacksDigest(version *pawlv1.Version) bool {
	return r.digests[version.GetVersion()] && version.GetDigest() == ""
}

func (r tagRequests) lacksBuildTime(version *pawlv1.Version) bool {
	return r.buildTimes[version.GetVersion()] && !version.GetInspected()
}

func (r tagRequests) lacksContents(version *pawlv1.Version) bool {
	return r.contents[version.GetVersion()] && version.GetContents() == nil
}

// needsInspection reports whether a tag lacks a requested detail. A tag that has failed waits for the next listing.
func (r tagRequests) needsInspection(version *pawlv1.Version) bool {
	if version.GetDigestError() != "" {
		return false
	}
	return r.lacksDigest(version) || r.lacksBuildTime(version) || r.lacksContents(version)
}

// inspectTags returns a copy of a registry's catalogs with the requested details. If the catalogs have all of those
// already, it returns the same pointer.
func (s *Scanner) inspectTags(
	ctx context.Context, catalogs *pawlv1.Catalogs, requests []*pawlv1.DigestRequest,
) *pawlv1.Catalogs {
	listed := source.Catalog(catalogs, "").GetVersions()
	requested := newTagRequests(listed, requests)
	if !slices.ContainsFunc(listed, requested.needsInspection) {
		return catalogs
	}
	catalogs = proto.CloneOf(catalogs)
	var group errgroup.Group
	group.SetLimit(manifestsAtOnce)
	for _, version := range source.Catalog(catalogs, "").GetVersions() {
		if !requested.needsInspection(version) {
			continue
		}
		group.Go(func() error {
			if err := s.inspectTag(ctx, catalogs.GetSource(), version, requested); err != nil {
				version.DigestError = text.Line(err.Error())
				version.Gone = fetch.ErrorKind(err) == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING
			}
			return nil
		})
	}
	_ = group.Wait() // each tag keeps its own error
	return catalogs
}

func (s *Scanner) inspectTag(
	ctx context.Context, from *pawlv1.Source, version *pawlv1.Version, requested tagRequests,
) error {
	if requested.lacksDigest(version) {
		digest, err := s.Fetcher.Digest(ctx, from, version.GetVersion())
		if err != nil {
			return err
		}
		setDigest(version, digest, s.Clock.Now())
	}
	if !requested.lacksBuildTime(version) && !requested.lacksContents(version) {
		return nil
	}
	image, err := s.Fetcher.Inspect(ctx, from, cmp.Or(version.GetDigest(), version.GetVersion()))
	if err != nil {
		return err
	}
	version.Inspected = true
	if !image.Built.IsZero() {
		version.Created = timestamppb.New(image.Built)
	}
	// Without the digest, nothing would show that the contents have changed.
	if version.GetDigest() != "" {
		version.Contents = image.Contents
	}
	return nil
}

// setDigest records a tag's digest. A tag whose digest has changed counts as a new version.
func setDigest(version *pawlv1.Version, digest string, now time.Time) {
	if last := version.GetLastDigest(); last != "" && last != digest {
		version.FirstSeen = timestamppb.New(now)
		version.PredatesFirstScan = false
		version.Inspected = false
		version.Created = nil
		version.Contents = nil
	}
	version.Digest = digest
	version.LastDigest = digest
}

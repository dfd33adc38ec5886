package controller

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const manifestsAtOnce = 8

// inspect returns a registry's catalogs with the digests and build times that are wanted. It returns
// the same ones if they have them all.
func (s *scanner) inspect(ctx context.Context, catalogs *pawlv1.Catalogs, wants []*pawlv1.DigestRequest) *pawlv1.Catalogs {
	listed := source.Catalog(catalogs, "").GetVersions()
	digests, builds := wantedOf(listed, wants)
	isOpen := func(v *pawlv1.Version) bool {
		return v.GetDigestError() == "" && (digests[v.GetVersion()] && v.GetDigest() == "" || builds[v.GetVersion()] && !v.GetInspected())
	}
	if !slices.ContainsFunc(listed, isOpen) {
		return catalogs
	}
	catalogs = proto.CloneOf(catalogs)
	var group errgroup.Group
	group.SetLimit(manifestsAtOnce)
	for _, version := range source.Catalog(catalogs, "").GetVersions() {
		if isOpen(version) {
			group.Go(func() error {
				err := s.inspectTag(ctx, catalogs.GetSource(), version, digests[version.GetVersion()], builds[version.GetVersion()])
				if err != nil {
					version.DigestError = text.Line(err.Error())
					version.Gone = fetch.FaultOf(err) == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING
				}
				return nil
			})
		}
	}
	_ = group.Wait() // each tag keeps its own error
	return catalogs
}

func (s *scanner) inspectTag(ctx context.Context, from *pawlv1.Source, version *pawlv1.Version, wantsDigest, wantsBuild bool) error {
	if wantsDigest && version.GetDigest() == "" {
		digest, err := s.fetcher.Digest(ctx, from, version.GetVersion())
		if err != nil {
			return err
		}
		catalog.SetDigest(version, digest, s.Clock.Now())
	}
	if wantsBuild && !version.GetInspected() {
		built, err := s.fetcher.BuildTime(ctx, from, version.GetVersion())
		if err != nil {
			return err
		}
		version.Inspected = true
		if !built.IsZero() {
			version.Created = timestamppb.New(built)
		}
	}
	return nil
}

// wantedOf returns the tags whose digest, and whose build time, is wanted.
func wantedOf(listed []*pawlv1.Version, wants []*pawlv1.DigestRequest) (digests, builds map[string]bool) {
	digests = map[string]bool{}
	builds = map[string]bool{}
	for _, want := range wants {
		terms, err := policy.ParseImage(want.GetImagePolicy())
		if err != nil || !terms.IsPattern() {
			digests[want.GetTag()] = true
			builds[want.GetTag()] = builds[want.GetTag()] || want.GetCreated()
			continue
		}
		builds[want.GetTag()] = true
		for _, rival := range policy.NewLadder(terms, policy.Newest, want.GetTag(), listed).Rivals {
			builds[rival.Tag()] = true
		}
	}
	return digests, builds
}

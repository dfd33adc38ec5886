package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/archives"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const archivesPerHost = 8

// chartArchive is one packaged version of a chart.
type chartArchive struct {
	content []byte
	version string
	// digest is the published one, or failing that the hash of the content.
	digest string
}

func (s *scanner) archiveDisk() archives.Disk { return archives.Disk{Dir: s.Dir} }

// diskName leaves out an index's digest, so that the copy can be found when the index no longer has the version.
// A registry's digest is in a want only if git has it.
func (s *scanner) diskName(want *pawlv1.ArchiveRequest, version string) string {
	from := want.GetSource()
	digest := ""
	if from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		digest = want.GetDigest()
	}
	return text.HashID(s.fetcher.URL(from), source.CatalogName(from, want.GetChart()), source.CanonicalVersion(version), digest)
}

// download returns the chart that Flux takes for a want made by source.Written, and the version that it is.
func (s *scanner) download(ctx context.Context, want *pawlv1.ArchiveRequest) ([]byte, *pawlv1.Version, error) {
	if source.IsExact(want.GetField(), want.GetVersion()) {
		want = source.Pinned(want, want.GetVersion(), want.GetDigest())
	}
	archive, err := s.downloadOrKept(ctx, want)
	if err != nil {
		return nil, nil, err
	}
	return archive.content, &pawlv1.Version{Version: archive.version}, nil
}

// downloadOrKept returns what the source publishes. For a pinned version it falls back on the copy that was kept.
func (s *scanner) downloadOrKept(ctx context.Context, want *pawlv1.ArchiveRequest) (*chartArchive, error) {
	archive, err := s.downloadPublished(ctx, want)
	if err == nil || want.GetPinnedVersion() == "" || ctx.Err() != nil {
		return archive, err
	}
	if kept := s.keptOnDisk(want); kept != nil {
		return kept, nil
	}
	head := bus.Archives.In(s.view, want.GetId())
	if stored, _ := bus.GetBlob[*pawlv1.Archive](ctx, s.Bus, head.GetArchiveBlob()); stored != nil {
		return &chartArchive{content: stored.GetContent(), version: want.GetPinnedVersion(), digest: head.GetDigest()}, nil
	}
	return nil, err
}

func (s *scanner) keptOnDisk(want *pawlv1.ArchiveRequest) *chartArchive {
	kept := s.archiveDisk().Load(s.diskName(want, want.GetPinnedVersion()))
	if kept == nil {
		return nil
	}
	return &chartArchive{content: kept.GetContent(), version: want.GetPinnedVersion(), digest: kept.GetDigest()}
}

func (s *scanner) downloadPublished(ctx context.Context, want *pawlv1.ArchiveRequest) (*chartArchive, error) {
	// One version may be wanted as a candidate and as a pinned chart at once. The second then finds it on the disk.
	turn := s.versionTurns.Get(s.diskName(want, want.GetVersion()), func() *semaphore.Weighted { return semaphore.NewWeighted(1) })
	if err := turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer turn.Release(1)
	turns := s.downloads.Get(hostOf(s.fetcher.URL(want.GetSource())), func() *semaphore.Weighted { return semaphore.NewWeighted(archivesPerHost) })
	if err := turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer turns.Release(1)
	ctx, cancel := context.WithTimeoutCause(ctx, scanTimeout, fmt.Errorf("the download did not end within %s", scanTimeout))
	defer cancel()
	listed, err := s.resolve(ctx, want)
	if err != nil {
		return nil, err
	}
	return s.downloadListed(ctx, want, listed)
}

func (s *scanner) downloadListed(ctx context.Context, want *pawlv1.ArchiveRequest, listed *pawlv1.Version) (*chartArchive, error) {
	from, version := fetch.Locate(want.GetSource(), listed)
	mustBeServed := want.GetServedAfter() != nil
	if from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI && (version.GetDigest() == "" || mustBeServed) {
		digest, err := s.fetcher.Digest(ctx, from, cmp.Or(version.GetDigest(), version.GetVersion()))
		if err != nil {
			return nil, err
		}
		version.Digest = cmp.Or(version.GetDigest(), digest)
	}
	archive := &chartArchive{version: version.GetVersion(), digest: version.GetDigest()}
	name := s.diskName(want, cmp.Or(want.GetPinnedVersion(), listed.GetVersion()))
	cached := s.archiveDisk().Load(name)
	isCached := cached != nil && cached.GetDigest() == version.GetDigest()
	if isCached && (!mustBeServed || s.fetcher.Serves(ctx, from, version, cached.GetContent())) {
		archive.content = cached.GetContent()
		return archive, nil
	}
	var err error
	archive.content, err = s.fetcher.Archive(ctx, from, version)
	if err != nil {
		return nil, err
	}
	// Without a published digest, only the content can tell a chart from a sign-in page.
	if archive.digest == "" {
		archive.digest = fmt.Sprintf("%x", sha256.Sum256(archive.content))
		if _, err := helm.Unpack(archive.content); err != nil && want.GetPinnedVersion() != "" {
			return nil, fetch.Missing(fmt.Sprintf("what was served for %s cannot be loaded: %v", archive.version, err))
		} else if err != nil {
			return archive, nil // preflight says what is wrong with it
		}
	}
	if err := s.archiveDisk().Save(name, archive.content, archive.digest, s.Clock.Now()); err != nil {
		s.Log.WarnContext(ctx, "cannot cache an archive", "error", err)
	}
	return archive, nil
}

func hostOf(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	host, _, _ := strings.Cut(rest, "/")
	return host
}

func (s *scanner) resolve(ctx context.Context, want *pawlv1.ArchiveRequest) (*pawlv1.Version, error) {
	from := want.GetSource()
	version := &pawlv1.Version{Version: cmp.Or(want.GetVersion(), "latest"), Digest: want.GetDigest(), Url: want.GetUrl()}
	if field := want.GetField(); field != pawlv1.PinField_PIN_FIELD_UNSPECIFIED && field != pawlv1.PinField_PIN_FIELD_TAG {
		name := source.CatalogName(from, want.GetChart())
		known := s.disk.Load(s.fetcher.URL(from))
		listing, err := s.fetcher.List(ctx, from, []string{name}, known)
		if err != nil {
			return nil, errors.New(err.Error()) // whatever the status, it says nothing of this version
		}
		chosen := source.FluxChoice(from, source.Catalog(cmp.Or(listing, known), name), field, want.GetVersion())
		if chosen == nil {
			return nil, fetch.Missing(fmt.Sprintf("%s lists no version %s of %s", from.GetAddress(), cmp.Or(want.GetVersion(), "*"), want.GetChart()))
		}
		version = &pawlv1.Version{Version: chosen.GetVersion(), Url: chosen.GetUrl()}
		if from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX {
			version.Digest = chosen.GetDigest()
		}
	}
	isIndex := from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX
	if isIndex && version.GetUrl() == "" && want.GetPinnedVersion() != "" {
		return nil, fetch.Missing(fmt.Sprintf("%s does not list %s %s", from.GetAddress(), want.GetChart(), want.GetVersion()))
	}
	return version, nil
}

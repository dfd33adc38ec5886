package archives

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/semaphore"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const (
	downloadsPerHost = 8
	downloadTimeout  = 5 * time.Minute
)

// Archive is one packaged version of a chart.
type Archive struct {
	Content []byte
	Version string
	// Digest is the published digest. If the source publishes none, it is the SHA-256 of the content.
	Digest string
	// Artifact is how a registry holds the chart. It is nil for any other source.
	Artifact *pawlv1.OCIArtifact
}

// Downloader gets archives from their sources, through the cache on disk. It is safe for concurrent use.
type Downloader struct {
	// Bus and View hold the copies of pinned charts that the replicas share.
	Bus     *bus.Bus
	View    *bus.View
	Fetcher *fetch.Fetcher
	Disk    Disk
	// Catalogs makes the listing that resolves a version range a conditional request.
	Catalogs catalog.Disk
	Clock    clockwork.Clock
	Log      *slog.Logger

	// hostSlots limits the downloads from each host.
	hostSlots cache.Memo[string, *semaphore.Weighted]
	// versionLocks allows one download of each version at a time. It is keyed by the archive's name on disk.
	versionLocks cache.Memo[string, *semaphore.Weighted]
}

// DownloadCurrent returns the chart that Flux would install for a release as git has it. The request is the result of
// source.Written.
func (d *Downloader) DownloadCurrent(ctx context.Context, request *pawlv1.ArchiveRequest) (*Archive, error) {
	if source.IsExact(request.GetField(), request.GetVersion()) {
		request = source.PinnedArchive(request, request.GetVersion(), request.GetDigest())
	}
	return d.download(ctx, request)
}

// download returns the archive that the source publishes. For a pinned version it falls back on the copy that was kept.
func (d *Downloader) download(ctx context.Context, request *pawlv1.ArchiveRequest) (*Archive, error) {
	archive, err := d.downloadPublished(ctx, request)
	if err == nil || request.GetPinnedVersion() == "" || ctx.Err() != nil {
		return archive, err
	}
	if kept := d.loadPinnedFromDisk(request); kept != nil {
		return kept, nil
	}
	if kept := d.loadPinnedFromBus(ctx, request); kept != nil {
		return kept, nil
	}
	return nil, err
}

func (d *Downloader) loadPinnedFromDisk(request *pawlv1.ArchiveRequest) *Archive {
	cached := d.Disk.Load(d.diskName(request, request.GetPinnedVersion()))
	if cached == nil {
		return nil
	}
	return &Archive{
		Content:  cached.GetContent(),
		Version:  request.GetPinnedVersion(),
		Digest:   cached.GetDigest(),
		Artifact: cached.GetArtifact(),
	}
}

func (d *Downloader) loadPinnedFromBus(ctx context.Context, request *pawlv1.ArchiveRequest) *Archive {
	head := bus.Archives.FromView(d.View, request.GetId())
	stored, _ := bus.GetBlob[*pawlv1.Archive](ctx, d.Bus, head.GetArchiveBlob()) // the caller has the source's error
	if stored == nil {
		return nil
	}
	return &Archive{
		Content:  stored.GetContent(),
		Version:  request.GetPinnedVersion(),
		Digest:   head.GetDigest(),
		Artifact: head.GetArtifact(),
	}
}

// diskName returns the name of an archive on disk. The name leaves out a digest from an index, so that the archive can
// be found after the index has dropped the version. It includes a registry's digest, which a request has only if git
// has that digest too.
func (d *Downloader) diskName(request *pawlv1.ArchiveRequest, version string) string {
	from := request.GetSource()
	digest := ""
	if from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		digest = request.GetDigest()
	}
	chart := source.CatalogName(from, request.GetChart())
	return text.HashID(d.Fetcher.URL(from), chart, source.CanonicalVersion(version), digest)
}

func (d *Downloader) downloadPublished(ctx context.Context, request *pawlv1.ArchiveRequest) (*Archive, error) {
	// A version may be requested as a candidate and as a pinned chart at once. The second request waits for the first,
	// and then finds the archive on disk.
	lock := d.versionLocks.Get(d.diskName(request, request.GetVersion()), func() *semaphore.Weighted {
		return semaphore.NewWeighted(1)
	})
	if err := lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer lock.Release(1)

	slots := d.hostSlots.Get(hostOf(d.Fetcher.URL(request.GetSource())), func() *semaphore.Weighted {
		return semaphore.NewWeighted(downloadsPerHost)
	})
	if err := slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer slots.Release(1)

	timeoutErr := fmt.Errorf("the download did not end within %s", downloadTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, downloadTimeout, timeoutErr)
	defer cancel()
	listed, err := d.resolveVersion(ctx, request)
	if err != nil {
		return nil, err
	}
	return d.downloadVersion(ctx, request, listed)
}

func hostOf(address string) string {
	_, afterScheme, _ := strings.Cut(address, "://")
	host, _, _ := strings.Cut(afterScheme, "/")
	return host
}

// resolveVersion returns the published version that a request means.
func (d *Downloader) resolveVersion(ctx context.Context, request *pawlv1.ArchiveRequest) (*pawlv1.Version, error) {
	version := &pawlv1.Version{
		Version: cmp.Or(request.GetVersion(), "latest"),
		Digest:  request.GetDigest(),
		Url:     request.GetUrl(),
	}
	field := request.GetField()
	if field != pawlv1.PinField_PIN_FIELD_UNSPECIFIED && field != pawlv1.PinField_PIN_FIELD_TAG {
		var err error
		version, err = d.chooseAsFlux(ctx, request)
		if err != nil {
			return nil, err
		}
	}
	from := request.GetSource()
	isIndex := from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX
	if isIndex && version.GetUrl() == "" && request.GetPinnedVersion() != "" {
		return nil, fetch.NewMissingError(fmt.Sprintf("%s does not list %s %s",
			from.GetAddress(), request.GetChart(), request.GetVersion()))
	}
	return version, nil
}

// chooseAsFlux lists the source, and returns the version that Flux would choose for the request's version or range.
func (d *Downloader) chooseAsFlux(ctx context.Context, request *pawlv1.ArchiveRequest) (*pawlv1.Version, error) {
	from := request.GetSource()
	name := source.CatalogName(from, request.GetChart())
	known := d.Catalogs.Load(d.Fetcher.URL(from))
	listing, err := d.Fetcher.List(ctx, from, []string{name}, known)
	if err != nil {
		// The error loses its type, because a listing's status, such as 404, says nothing about this version.
		return nil, errors.New(err.Error())
	}
	versions := source.Catalog(cmp.Or(listing, known), name)
	chosen := source.FluxChoice(from, versions, request.GetField(), request.GetVersion())
	if chosen == nil {
		return nil, fetch.NewMissingError(fmt.Sprintf("%s lists no version %s of %s",
			from.GetAddress(), cmp.Or(request.GetVersion(), "*"), request.GetChart()))
	}
	version := &pawlv1.Version{Version: chosen.GetVersion(), Url: chosen.GetUrl()}
	if from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX {
		version.Digest = chosen.GetDigest()
	}
	return version, nil
}

// downloadVersion returns a listed version's archive: from disk if the copy there has the published digest, and
// otherwise from the source.
func (d *Downloader) downloadVersion(
	ctx context.Context, request *pawlv1.ArchiveRequest, listed *pawlv1.Version,
) (*Archive, error) {
	from, version := fetch.Locate(request.GetSource(), listed)
	mustBeServed := request.GetServedAfter() != nil
	needsManifest := version.GetDigest() == "" || mustBeServed
	if from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI && needsManifest {
		digest, err := d.Fetcher.Digest(ctx, from, cmp.Or(version.GetDigest(), version.GetVersion()))
		if err != nil {
			return nil, err
		}
		version.Digest = cmp.Or(version.GetDigest(), digest)
	}
	archive := &Archive{Version: version.GetVersion(), Digest: version.GetDigest()}
	name := d.diskName(request, cmp.Or(request.GetPinnedVersion(), listed.GetVersion()))
	if cached := d.Disk.Load(name); isCopyOf(cached, from, version) {
		if !mustBeServed || d.Fetcher.Serves(ctx, from, version, cached.GetContent()) {
			archive.Content = cached.GetContent()
			archive.Artifact = withTag(cached.GetArtifact(), request, version)
			return archive, nil
		}
	}

	downloaded, err := d.Fetcher.Archive(ctx, from, version)
	if err != nil {
		return nil, err
	}
	archive.Content = downloaded.Content
	archive.Artifact = withTag(downloaded.Artifact, request, version)
	if archive.Digest == "" {
		archive.Digest = fmt.Sprintf("%x", sha256.Sum256(archive.Content))
		// Without a published digest, only unpacking can tell a chart from, say, a sign-in page.
		if _, err := helm.Unpack(archive.Content); err != nil {
			if request.GetPinnedVersion() == "" {
				return archive, nil // it is not cached, and preflight says what is wrong with it
			}
			message := fmt.Sprintf("what was served for %s cannot be loaded: %v", archive.Version, err)
			return nil, fetch.NewMissingError(message)
		}
	}
	if err := d.Disk.Save(name, archive, d.Clock.Now()); err != nil {
		d.Log.WarnContext(ctx, "cannot cache an archive", "error", err)
	}
	return archive, nil
}

// isCopyOf reports whether an archive on disk, which may be nil, makes it needless to download a version. An earlier
// release of Pawl did not record an artifact's layers, so its copies are downloaded once more.
func isCopyOf(cached *pawlv1.CachedArchive, from *pawlv1.Source, version *pawlv1.Version) bool {
	lacksLayers := from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI && cached.GetArtifact() == nil
	return cached != nil && cached.GetDigest() == version.GetDigest() && !lacksLayers
}

// withTag sets the tag that Flux would pull an artifact by, and returns the artifact, which may be nil. Given a digest,
// Flux ignores the tag.
func withTag(
	artifact *pawlv1.OCIArtifact, request *pawlv1.ArchiveRequest, version *pawlv1.Version,
) *pawlv1.OCIArtifact {
	if artifact != nil && request.GetDigest() == "" {
		artifact.Tag = version.GetVersion()
	}
	return artifact
}

package scan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/diskcache"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/fetch"
)

const (
	// Most of those at once only wait for their host, so that a slow one leaves room for the others.
	archivesAtOnce  = 1024
	archivesPerHost = 8
	// An archive that is not named by its digest may be replaced, and one that is missing may appear.
	archiveLifetime = time.Hour
	faultLifetime   = 10 * time.Minute
)

func (s *scanner) archiveCache() diskcache.Dir {
	return diskcache.Dir(filepath.Join(s.Dir, "archives-v1"))
}

// wantedArchives returns the freshest want for each.
func (s *scanner) wantedArchives() map[string]*pawlv1.ArchiveWant {
	wanted := map[string]*pawlv1.ArchiveWant{}
	for _, id := range bus.Wants.IDs(s.view) {
		for _, want := range bus.Wants.In(s.view, id).GetArchives() {
			if want.GetSweep() >= wanted[want.GetId()].GetSweep() {
				wanted[want.GetId()] = want
			}
		}
	}
	return wanted
}

func fulfils(head *pawlv1.ArchiveHead, want *pawlv1.ArchiveWant) bool {
	return head != nil && head.GetSweep() >= want.GetSweep()
}

// serveArchiveWants queues those that are open. asked holds the sweep of each that it has queued already.
func (s *scanner) serveArchiveWants(ctx context.Context, asked map[string]uint64) error {
	for _, asker := range bus.Wants.IDs(s.view) {
		wants := bus.Wants.In(s.view, asker)
		for _, want := range wants.GetArchives() {
			id := want.GetId()
			if sweep, known := asked[id]; fulfils(bus.Archives.In(s.view, id), want) || known && sweep >= want.GetSweep() {
				continue
			}
			if err := s.Bus.Enqueue(telemetry.Resume(ctx, wants.GetTrace()), bus.FetchArchive, id); err != nil {
				return err
			}
			asked[id] = want.GetSweep()
		}
	}
	return nil
}

func (s *scanner) forgetArchives(ctx context.Context) error {
	wanted := s.wantedArchives()
	for _, id := range slices.DeleteFunc(bus.Archives.IDs(s.view), func(id string) bool { return wanted[id] != nil }) {
		if err := bus.Archives.Delete(ctx, s.Bus, id, 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) fetchArchive(ctx context.Context, id string) error {
	before, revision, err := bus.Archives.GetRevision(ctx, s.Bus, id)
	if err != nil {
		return err
	}
	// The replica that queued the job may have seen the want a moment before this one.
	var want *pawlv1.ArchiveWant
	patience, cancel := context.WithTimeout(ctx, siblingWait)
	defer cancel()
	if s.view.Await(patience, func() bool { want = s.wantedArchives()[id]; return want != nil }) != nil || fulfils(before, want) {
		return ctx.Err()
	}
	head := &pawlv1.ArchiveHead{Sweep: want.GetSweep(), Expires: timestamppb.New(s.Clock.Now().Add(archiveLifetime))}
	content, version, err := s.download(ctx, want)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		head.Fault, head.Error, head.Expires = fetch.FaultOf(err), text.Line(err.Error()), timestamppb.New(s.Clock.Now().Add(faultLifetime))
	} else {
		head.Digest, head.Size = cmp.Or(version.GetDigest(), fmt.Sprintf("%x", sha256.Sum256(content))), int64(len(content))
		if head.ArchiveBlob, err = s.Bus.PutBlob(ctx, &pawlv1.Archive{Content: content}); err != nil {
			return err
		}
	}
	_, err = bus.Archives.Swap(ctx, s.Bus, id, head, revision)
	return err
}

// download returns an archive, and the version that it is.
func (s *scanner) download(ctx context.Context, want *pawlv1.ArchiveWant) ([]byte, *pawlv1.Version, error) {
	turns := s.downloads.Get(hostOf(s.fetcher.URL(want.GetSource())), func() *semaphore.Weighted { return semaphore.NewWeighted(archivesPerHost) })
	if err := turns.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer turns.Release(1)
	ctx, cancel := context.WithTimeoutCause(ctx, scanTimeout, fmt.Errorf("the download did not end within %s", scanTimeout))
	defer cancel()
	version, err := s.resolve(ctx, want)
	if err != nil {
		return nil, nil, err
	}
	from, version := fetch.Locate(want.GetSource(), version)
	if from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI && version.GetDigest() == "" {
		if version.Digest, err = s.fetcher.Digest(ctx, from, version.GetVersion()); err != nil {
			return nil, nil, err
		}
	}
	name := ident.Of(s.fetcher.URL(from), version.GetDigest())
	if content := s.archiveCache().Get(name); len(content) > 0 {
		return content, version, nil
	}
	content, err := s.fetcher.Archive(ctx, from, version)
	if err == nil && version.GetDigest() != "" {
		s.archiveCache().Prune(s.Clock.Now())
		if err := s.archiveCache().Put(name, content); err != nil {
			s.Log.WarnContext(ctx, "cannot cache an archive", "error", err)
		}
	}
	return content, version, err
}

func hostOf(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	host, _, _ := strings.Cut(rest, "/")
	return host
}

func (s *scanner) resolve(ctx context.Context, want *pawlv1.ArchiveWant) (*pawlv1.Version, error) {
	from := want.GetSource()
	version := &pawlv1.Version{Version: cmp.Or(want.GetVersion(), "latest"), Digest: want.GetDigest(), Url: want.GetUrl()}
	if field := want.GetField(); field != pawlv1.PinField_PIN_FIELD_UNSPECIFIED && field != pawlv1.PinField_PIN_FIELD_TAG {
		name, known := source.CatalogName(from, want.GetChart()), s.disk.Load(s.fetcher.URL(from))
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
	return version, nil
}

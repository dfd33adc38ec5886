package archives

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

// pinnedAtOnce is how many of one repository's pinned charts are downloaded at once.
const pinnedAtOnce = 16

// keepPinned downloads each of a repository's pinned charts that has no copy yet.
func (s *Store) keepPinned(ctx context.Context, repositoryID string) error {
	requests, err := bus.FetchRequests.Get(ctx, s.Bus, repositoryID)
	if err != nil {
		return err
	}
	pinned, err := bus.GetBlob[*pawlv1.PinnedArchives](ctx, s.Bus, requests.GetPinnedBlob())
	if pinned == nil {
		return ignoreNoBlob(err)
	}
	diskNames := lists.Map(pinned.GetArchives(), func(request *pawlv1.ArchiveRequest) string {
		return s.Downloader.diskName(request, request.GetPinnedVersion())
	})
	if err := s.Downloader.Disk.SetPinned(repositoryID, diskNames, s.Clock.Now()); err != nil {
		s.Log.WarnContext(ctx, "cannot record which archives are pinned", "error", err)
	}
	var group errgroup.Group
	group.SetLimit(pinnedAtOnce)
	for i, request := range pinned.GetArchives() {
		if !s.isKept(request, diskNames[i]) {
			group.Go(func() error { return s.keep(ctx, request) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if !s.PinnedOnDiskOnly {
		return nil
	}
	// The bus shows nothing of the charts on disk. So a single command waits for this record before it exits.
	_, err = bus.Archives.Update(ctx, s.Bus, requests.GetPinnedBlob(), func(head *pawlv1.ArchiveHead) {
		head.Expires = timestamppb.New(s.Clock.Now())
	})
	return err
}

func ignoreNoBlob(err error) error {
	if errors.Is(err, bus.ErrNoBlob) {
		return nil
	}
	return err
}

func (s *Store) isKept(request *pawlv1.ArchiveRequest, diskName string) bool {
	if bus.Archives.FromView(s.View, request.GetId()).GetArchiveBlob() != "" {
		return true
	}
	return s.PinnedOnDiskOnly && s.Downloader.Disk.Has(diskName)
}

// keep makes sure that a pinned chart is on disk and, unless PinnedOnDiskOnly is set, on the bus.
func (s *Store) keep(ctx context.Context, request *pawlv1.ArchiveRequest) error {
	archive := s.Downloader.loadPinnedFromDisk(request)
	if archive == nil {
		archive = s.downloadPinned(ctx, request)
	}
	if archive == nil || s.PinnedOnDiskOnly {
		return ctx.Err()
	}
	// The head has no expiry time, so the first preflight that needs the chart asks the source for a newer copy.
	head := &pawlv1.ArchiveHead{}
	if err := s.putArchive(ctx, head, request, archive); err != nil {
		return err
	}
	_, err := bus.Archives.Update(ctx, s.Bus, request.GetId(), func(stored *pawlv1.ArchiveHead) {
		if stored.GetArchiveBlob() == "" {
			head.Sweep = stored.GetSweep()
			proto.Reset(stored)
			proto.Merge(stored, head)
		}
	})
	return err
}

// downloadPinned returns nil if the chart is not available now. That is not an error here, because a decision that
// needs the chart reports it.
func (s *Store) downloadPinned(ctx context.Context, request *pawlv1.ArchiveRequest) *Archive {
	sourceHead := bus.Sources.FromView(s.View, request.GetSource().GetId())
	if sourceHead == nil || sourceHead.GetError() != "" {
		return nil
	}
	key := request.GetId() + request.GetUrl() + request.GetDigest()
	retryAt := s.pinnedRetries.Get(key, func() *atomic.Int64 { return &atomic.Int64{} })
	if s.Clock.Now().Unix() < retryAt.Load() {
		return nil
	}
	archive, err := s.Downloader.download(ctx, request)
	if err != nil && costsFullDownload(err) {
		retryAt.Store(s.Clock.Now().Add(failureLifetime).Unix())
	}
	return archive
}

// costsFullDownload reports whether an error shows only after the whole archive has been downloaded.
func costsFullDownload(err error) bool {
	kind := fetch.ErrorKind(err)
	return kind == pawlv1.ArchiveError_ARCHIVE_ERROR_WRONG_DIGEST || kind == pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE
}

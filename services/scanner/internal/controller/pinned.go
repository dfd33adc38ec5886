package controller

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

// A source may drop a version while clusters still run it, and preflight needs that version to compare with.
// So the scanner keeps every pinned chart: on its disk, and in an installation also on the bus, where replicas
// share it. The policy-engine says which charts those are.

const (
	// keepPrefix starts the id of the job that keeps one repository's charts.
	keepPrefix    = "keep-"
	keepingAtOnce = 16
	// unpinnedLifetime lets a chart outlast a broken manifest or policy, which hides its pin.
	unpinnedLifetime = 7 * 24 * time.Hour
)

// queueKeeping queues a repository's job once for each sweep, and again when its pinned charts change.
func (s *scanner) queueKeeping(ctx context.Context, repository string, wants *pawlv1.FetchRequests, asked map[string]uint64) error {
	key := keepPrefix + repository + wants.GetPinnedBlob()
	if _, isQueued := asked[key]; isQueued || wants.GetPinnedBlob() == "" {
		return nil
	}
	asked[key] = 0
	return s.Bus.Enqueue(ctx, bus.FetchArchive, keepPrefix+repository)
}

// keepPinned downloads those of a repository's pinned charts that it has no copy of.
func (s *scanner) keepPinned(ctx context.Context, repository string) error {
	wants, err := bus.FetchRequests.Get(ctx, s.Bus, repository)
	if err != nil {
		return err
	}
	pinned, err := bus.GetBlob[*pawlv1.PinnedArchives](ctx, s.Bus, wants.GetPinnedBlob())
	if pinned == nil {
		return ignoreNoBlob(err)
	}
	names := lists.Map(pinned.GetArchives(), func(want *pawlv1.ArchiveRequest) string { return s.diskName(want, want.GetPinnedVersion()) })
	if err := s.archiveDisk().SetPinned(repository, names, s.Clock.Now()); err != nil {
		s.Log.WarnContext(ctx, "cannot record which archives are pinned", "error", err)
	}
	var group errgroup.Group
	group.SetLimit(keepingAtOnce)
	for i, want := range pinned.GetArchives() {
		isKept := bus.Archives.In(s.view, want.GetId()).GetArchiveBlob() != "" || s.Mode.Once && s.archiveDisk().Has(names[i])
		if !isKept {
			group.Go(func() error { return s.keep(ctx, want) })
		}
	}
	if err := group.Wait(); err != nil || !s.Mode.Once {
		return err
	}
	// A single command waits for this before it ends.
	_, err = bus.Archives.Update(ctx, s.Bus, wants.GetPinnedBlob(), func(head *pawlv1.ArchiveHead) { head.Expires = timestamppb.New(s.Clock.Now()) })
	return err
}

func ignoreNoBlob(err error) error {
	if errors.Is(err, bus.ErrNoBlob) {
		return nil
	}
	return err
}

func (s *scanner) keep(ctx context.Context, want *pawlv1.ArchiveRequest) error {
	archive := s.keptOnDisk(want)
	if archive == nil {
		archive = s.downloadToKeep(ctx, want)
	}
	if archive == nil || s.Mode.Once {
		return ctx.Err()
	}
	// With no time of expiry, the first preflight that needs it has the source asked for a newer copy.
	head := &pawlv1.ArchiveHead{}
	if err := s.storeArchive(ctx, head, want, archive); err != nil {
		return err
	}
	_, err := bus.Archives.Update(ctx, s.Bus, want.GetId(), func(stored *pawlv1.ArchiveHead) {
		if stored.GetArchiveBlob() == "" {
			head.Sweep = stored.GetSweep()
			proto.Reset(stored)
			proto.Merge(stored, head)
		}
	})
	return err
}

// downloadToKeep returns nil if the chart cannot be had now. That is no error: a decision that needs the chart reports it.
func (s *scanner) downloadToKeep(ctx context.Context, want *pawlv1.ArchiveRequest) *chartArchive {
	if scan := bus.Sources.In(s.view, want.GetSource().GetId()); scan == nil || scan.GetError() != "" {
		return nil
	}
	attempt := want.GetId() + want.GetUrl() + want.GetDigest()
	retryAt := s.keepRetries.Get(attempt, func() *atomic.Int64 { return &atomic.Int64{} })
	if s.Clock.Now().Unix() < retryAt.Load() {
		return nil
	}
	archive, err := s.downloadOrKept(ctx, want)
	// These faults cost a whole download to meet again.
	costly := []pawlv1.ArchiveError{pawlv1.ArchiveError_ARCHIVE_ERROR_WRONG_DIGEST, pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE}
	if err != nil && slices.Contains(costly, fetch.FaultOf(err)) {
		retryAt.Store(s.Clock.Now().Add(faultLifetime).Unix())
	}
	return archive
}

// pinnedArchives returns the ids of the charts that any repository pins.
func (s *scanner) pinnedArchives(ctx context.Context) (map[string]bool, error) {
	ids := map[string]bool{}
	for _, target := range s.targets {
		blob := bus.FetchRequests.In(s.view, target.Repository.GetId()).GetPinnedBlob()
		pinned, err := bus.GetBlob[*pawlv1.PinnedArchives](ctx, s.Bus, blob)
		if ignoreNoBlob(err) != nil {
			return nil, err
		}
		for _, want := range pinned.GetArchives() {
			ids[want.GetId()] = true
		}
	}
	return ids, nil
}

// agePinned deletes the bus's copy of a chart once nothing has pinned it for a while.
func (s *scanner) agePinned(ctx context.Context, id string, head *pawlv1.ArchiveHead, isPinned bool) error {
	var unpinnedAt *timestamppb.Timestamp
	switch since := head.GetUnpinnedAt(); {
	case isPinned && since == nil:
		return nil
	case isPinned:
	case since == nil:
		unpinnedAt = timestamppb.New(s.Clock.Now())
	case s.Clock.Since(since.AsTime()) > unpinnedLifetime:
		return bus.Archives.Delete(ctx, s.Bus, id, 0)
	default:
		return nil
	}
	_, err := bus.Archives.Update(ctx, s.Bus, id, func(stored *pawlv1.ArchiveHead) { stored.UnpinnedAt = unpinnedAt })
	return err
}

package archives

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// unpinnedLifetime is how long a chart stays on the bus after its last pin is gone. It lets the chart outlast a broken
// manifest or policy, which hides the pin.
const unpinnedLifetime = 7 * 24 * time.Hour

// Prune deletes from the bus the archives that are not requested. A chart that was pinned stays for another week.
func (s *Store) Prune(ctx context.Context) error {
	requests := s.requests()
	isPinned, err := s.pinnedIDs(ctx)
	if err != nil {
		return err
	}
	for _, id := range bus.Archives.IDs(s.View) {
		head := bus.Archives.FromView(s.View, id)
		isRequested := requests[id] != nil
		switch {
		case head.GetWasPinned():
			err = s.prunePinned(ctx, id, head, isPinned[id] || isRequested)
		case !isRequested:
			err = bus.Archives.Delete(ctx, s.Bus, id, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pinnedIDs returns the archive ids of the charts that any repository pins.
func (s *Store) pinnedIDs(ctx context.Context) (map[string]bool, error) {
	ids := map[string]bool{}
	for _, repositoryID := range s.RepositoryIDs {
		blob := bus.FetchRequests.FromView(s.View, repositoryID).GetPinnedBlob()
		pinned, err := bus.GetBlob[*pawlv1.PinnedArchives](ctx, s.Bus, blob)
		if ignoreNoBlob(err) != nil {
			return nil, err
		}
		for _, request := range pinned.GetArchives() {
			ids[request.GetId()] = true
		}
	}
	return ids, nil
}

// prunePinned records when a chart that was pinned goes out of use, and deletes the chart unpinnedLifetime later.
func (s *Store) prunePinned(ctx context.Context, id string, head *pawlv1.ArchiveHead, isInUse bool) error {
	unpinnedAt := head.GetUnpinnedAt()
	switch {
	case isInUse && unpinnedAt == nil:
		return nil
	case isInUse:
		return s.setUnpinnedAt(ctx, id, nil)
	case unpinnedAt == nil:
		return s.setUnpinnedAt(ctx, id, timestamppb.New(s.Clock.Now()))
	case s.Clock.Since(unpinnedAt.AsTime()) > unpinnedLifetime:
		return bus.Archives.Delete(ctx, s.Bus, id, 0)
	default:
		return nil
	}
}

func (s *Store) setUnpinnedAt(ctx context.Context, id string, at *timestamppb.Timestamp) error {
	_, err := bus.Archives.Update(ctx, s.Bus, id, func(stored *pawlv1.ArchiveHead) { stored.UnpinnedAt = at })
	return err
}

// pruneMemory forgets, once a day, the chart versions that have not been asked for in a day. Every replica does that
// for itself, whereas only the leader runs Prune.
func (s *Store) pruneMemory() {
	if s.pruning.IsDue(s.Clock.Now()) {
		s.pinnedRetries.Prune()
		s.Downloader.versionLocks.Prune()
	}
}

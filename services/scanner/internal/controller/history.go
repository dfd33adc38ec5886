package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

func (s *scanner) newHistories() map[string]*history.Reader {
	readers := map[string]*history.Reader{}
	for id, own := range s.readers {
		readers[id] = &history.Reader{
			Fleet: &inventory.Reader{Options: own.Options, URL: own.URL, Siblings: own.Siblings},
			Cache: cache.Dir(filepath.Join(s.Dir, "histories-v2")), Name: id,
		}
	}
	return readers
}

// serveHistoryWants queues each want that has no answer, once a sweep, and drops the answers that nobody wants.
func (s *scanner) serveHistoryWants(ctx context.Context, queued map[string]string) error {
	askers := slices.DeleteFunc(bus.FetchRequests.IDs(s.view), func(id string) bool { return bus.FetchRequests.In(s.view, id).GetHistoryBlob() == "" })
	maps.DeleteFunc(queued, func(asker, _ string) bool { return !slices.Contains(askers, asker) })
	for _, asker := range askers {
		want := bus.FetchRequests.In(s.view, asker).GetHistoryBlob()
		head := bus.Histories.In(s.view, asker)
		latest := bus.Inventories.In(s.view, head.GetRepositoryId())
		if attempt := fmt.Sprint(want, head.GetRequestBlob(), latest.GetSweep()); answers(head, want, latest) {
			delete(queued, asker)
		} else if queued[asker] != attempt {
			if err := s.Bus.Enqueue(telemetry.Resume(ctx, bus.FetchRequests.In(s.view, asker).GetTrace()), bus.ReadHistory, asker); err != nil {
				return err
			}
			queued[asker] = attempt
		}
	}
	for _, asker := range bus.Histories.IDs(s.view) {
		if bus.FetchRequests.In(s.view, asker) != nil {
			continue
		}
		// The view is behind, and deleting twice would wake it for ever.
		if _, revision, err := bus.Histories.GetRevision(ctx, s.Bus, asker); err != nil {
			return err
		} else if revision > 0 {
			_ = bus.Histories.Delete(ctx, s.Bus, asker, revision) // it is seen again if it stays
		}
	}
	return nil
}

func answers(head *pawlv1.HistoryHead, want string, latest *pawlv1.InventoryHead) bool {
	return head.GetRequestBlob() == want && (head.GetIncompleteIn() == 0 || head.GetIncompleteIn() >= latest.GetSweep())
}

// readHistory answers one asker's want.
func (s *scanner) readHistory(ctx context.Context, asker string) error {
	wants, wantsErr := bus.FetchRequests.Get(ctx, s.Bus, asker)
	before, revision, headErr := bus.Histories.GetRevision(ctx, s.Bus, asker)
	if err := errors.Join(wantsErr, headErr); err != nil || wants.GetHistoryBlob() == "" {
		return err
	}
	want, err := bus.GetBlob[*pawlv1.HistoryRequest](ctx, s.Bus, wants.GetHistoryBlob())
	if err != nil {
		return err
	}
	latest, err := bus.Inventories.Get(ctx, s.Bus, want.GetRepositoryId())
	i := s.indexOfTarget(want.GetRepositoryId())
	if err != nil || i < 0 || answers(before, wants.GetHistoryBlob(), latest) {
		return err
	}
	found, err := s.searchHistory(ctx, s.targets[i], want)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		found = &pawlv1.History{Answered: want, Error: text.Line(err.Error())}
		s.Log.WarnContext(ctx, "cannot read the history", "repository", s.targets[i].Repository.GetName(), "error", found.GetError())
	}
	head := &pawlv1.HistoryHead{RequestBlob: wants.GetHistoryBlob(), RepositoryId: want.GetRepositoryId(), Revision: want.GetRevision(), InventoryBlob: want.GetInventoryBlob()}
	head.BranchLogBlob = want.GetBranchLogBlob()
	if err != nil || found.GetShallow() {
		head.IncompleteIn = latest.GetSweep()
	}
	head.HistoryBlob, err = s.Bus.PutBlob(ctx, found)
	if err != nil {
		return err
	}
	_, err = bus.Histories.Swap(ctx, s.Bus, asker, head, revision)
	return err
}

func (s *scanner) searchHistory(ctx context.Context, target config.Target, want *pawlv1.HistoryRequest) (*pawlv1.History, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, fmt.Errorf("it was not read within %s; the next scan goes on from there", readTimeout))
	defer cancel()
	tip, err := bus.GetBlob[*pawlv1.Inventory](ctx, s.Bus, want.GetInventoryBlob())
	if err != nil {
		return nil, err
	}
	log, err := bus.GetBlob[*pawlv1.BranchLog](ctx, s.Bus, want.GetBranchLogBlob())
	if err != nil {
		return nil, err
	}
	branch, err := s.opener.Branch(ctx, target)
	if err != nil {
		return nil, err
	}
	defer func() { _ = branch.Close() }()
	store, err := branch.Store(ctx, want.GetRevision())
	if err != nil {
		return nil, err
	}
	reader := s.histories[target.Repository.GetId()]
	if _, err := s.observe(ctx, target, reader.Fleet); err != nil {
		return nil, err
	}
	found, err := reader.Read(ctx, store, history.Question{Want: want, Tip: tip, Log: log, Now: s.Clock.Now()})
	if err := reader.Save(); err != nil {
		s.Log.WarnContext(ctx, "cannot cache the history", "error", err)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return found, err
}

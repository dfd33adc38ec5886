package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// scope says what a sweep covers besides the repositories themselves.
type scope struct {
	allSources bool
	sourceIDs  []string
	forced     bool
}

// sweep asks for a fresh look at targets, and returns its number.
func (s *scanner) sweep(ctx context.Context, targets []config.Target, scope scope) (_ uint64, err error) {
	ctx, span := s.Telemetry.Start(ctx, "sweep")
	defer func() { span.Finish(err) }()
	for {
		number, err := s.Bus.NextGeneration(ctx)
		if err != nil {
			return 0, err
		}
		overtaken := false
		for _, target := range targets {
			id := target.Repository.GetId()
			demand, err := bus.RequestedScans.Update(ctx, s.Bus, id, func(d *pawlv1.RequestedScans) { raise(d, number, scope) })
			if err != nil {
				return 0, err
			}
			if err := s.Bus.Enqueue(ctx, bus.ReadRepository, id); err != nil {
				return 0, err
			}
			// A later sweep may have been served already, without this one's scope.
			overtaken = overtaken || demand.GetSweep() > number
		}
		if !overtaken {
			return number, nil
		}
	}
}

func raise(demand *pawlv1.RequestedScans, number uint64, scope scope) {
	if demand.GetSweep() > number {
		return
	}
	demand.Sweep = number
	if scope.forced {
		demand.Forced = number
	}
	if scope.allSources {
		demand.AllSources = number
		demand.Sources = nil
	}
	for _, id := range scope.sourceIDs {
		if demand.Sources == nil {
			demand.Sources = map[string]uint64{}
		}
		demand.Sources[id] = number
	}
}

// schedule is run by one replica. It starts a sweep at each interval, and serves the two
// flows that come back to the scanner: outcomes and wants.
func (s *scanner) schedule(ctx context.Context) error {
	var ticks <-chan time.Time
	due := !s.Mode.Once
	if due {
		ticker := s.Clock.NewTicker(s.Config.Interval.Std())
		defer ticker.Stop()
		ticks = ticker.Chan()
	}
	outcomes := map[string]*pawlv1.Outcome{}
	wants := map[string]*pawlv1.FetchRequests{}
	histories := map[string]string{}
	contents := map[string]string{}
	tendings := map[string]string{}
	if err := errors.Join(s.forgetOthers(ctx), s.forgetClusters(ctx)); err != nil {
		return err
	}
	for asked := map[string]uint64{}; ; {
		changed := s.view.Changed()
		if err := s.sweepForContents(ctx, contents, due); err != nil {
			return err
		}
		if due {
			// This sweep answers the outcomes that are there before it.
			for _, id := range bus.Outcomes.IDs(s.view) {
				outcomes[id] = bus.Outcomes.In(s.view, id)
			}
			clear(asked)
			clear(histories)
			if _, err := s.sweep(ctx, s.targets, scope{allSources: true}); err != nil {
				return err
			}
			if err := errors.Join(s.forgetArchives(ctx), s.forgetSources(ctx)); err != nil {
				return err
			}
		}
		if err := s.serveArchiveWants(ctx, asked); err != nil {
			return err
		}
		for _, target := range s.targets {
			if err := errors.Join(s.answerOutcome(ctx, target, outcomes), s.answerTending(ctx, target, tendings)); err != nil {
				return err
			}
		}
		if err := errors.Join(s.serveDigestWants(ctx, wants), s.serveHistoryWants(ctx, histories)); err != nil {
			return err
		}
		select {
		case <-changed:
			due = false
		case <-ticks:
			due = true
		case <-ctx.Done():
			return nil
		}
	}
}

// answerOutcome reads a repository again after a write. seen has the outcomes that it has answered.
func (s *scanner) answerOutcome(ctx context.Context, target config.Target, seen map[string]*pawlv1.Outcome) error {
	id := target.Repository.GetId()
	before := seen[id]
	seen[id] = bus.Outcomes.In(s.view, id)
	if seen[id] == before || !s.outdatesInventory(seen[id]) {
		return nil
	}
	return s.readAgain(ctx, target)
}

// answerTending does the same after pull requests have changed. A single command asks for that itself.
func (s *scanner) answerTending(ctx context.Context, target config.Target, seen map[string]string) error {
	id := target.Repository.GetId()
	tending := bus.PullRequests.In(s.view, id).GetReconciliation()
	before := seen[id]
	seen[id] = tending.GetRound().GetId()
	if seen[id] == before || tending.GetStreak() == 0 || s.Mode.Once {
		return nil
	}
	return s.readAgain(ctx, target)
}

// readAgain stays in the last sweep's trace, which thus reaches the push even if its first change was stale.
func (s *scanner) readAgain(ctx context.Context, target config.Target) error {
	_, err := s.sweep(telemetry.Resume(ctx, bus.Inventories.In(s.view, target.Repository.GetId()).GetTrace()), []config.Target{target}, scope{})
	return err
}

func (s *scanner) outdatesInventory(outcome *pawlv1.Outcome) bool {
	switch outcome.GetResult() {
	case pawlv1.Result_RESULT_STALE:
		return true
	case pawlv1.Result_RESULT_PUSHED, pawlv1.Result_RESULT_COMMITTED, pawlv1.Result_RESULT_EDITED:
		return !s.Mode.Once
	default:
		return outcome.GetPartlyWritten() && !s.Mode.Once
	}
}

// serveDigestWants queues the sources in each asker's wants, when those have changed since they were seen.
func (s *scanner) serveDigestWants(ctx context.Context, seen map[string]*pawlv1.FetchRequests) error {
	askers := bus.FetchRequests.IDs(s.view)
	traces := map[string]string{}
	maps.DeleteFunc(seen, func(asker string, _ *pawlv1.FetchRequests) bool { return !slices.Contains(askers, asker) })
	for _, asker := range askers {
		if wants := bus.FetchRequests.In(s.view, asker); wants != seen[asker] {
			seen[asker] = wants
			for _, want := range wants.GetDigests() {
				traces[want.GetSourceId()] = wants.GetTrace()
			}
		}
	}
	for id, trace := range traces {
		if err := s.Bus.Enqueue(telemetry.Resume(ctx, trace), bus.ScanSource, id); err != nil {
			return err
		}
	}
	return nil
}

// forgetOthers withdraws the repositories that are no longer configured.
func (s *scanner) forgetOthers(ctx context.Context) error {
	for _, id := range bus.Inventories.IDs(s.view) {
		if s.indexOfTarget(id) >= 0 {
			continue
		}
		if err := bus.Inventories.Delete(ctx, s.Bus, id, 0); err != nil {
			return err
		}
	}
	return nil
}

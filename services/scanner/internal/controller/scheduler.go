package controller

import (
	"context"
	"errors"
	"time"

	"github.com/jonboulle/clockwork"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/archives"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster"
	"github.com/pawl-dev/pawl/services/scanner/internal/notes"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository/preview"
)

// scheduler runs on one replica at a time. It starts a scan generation at each interval, and reacts to what the other
// services put on the bus: the policy-engine's fetch requests and git-committer's writes.
type scheduler struct {
	bus      *bus.Bus
	view     *bus.View
	clock    clockwork.Clock
	config   *config.Config
	behavior behavior
	targets  []config.Target

	generations *generations
	sources     *catalog.Scanner
	archives    *archives.Store

	archiveQueue *archives.Queue
	previewQueue *preview.Queue
	notesQueue   *notes.Queue
	digestQueue  *catalog.DigestQueue
	historyQueue *repository.HistoryQueue
	editQueue    *repository.FileEditQueue

	// seenOutcomes has the last outcome that was handled, by repository id.
	seenOutcomes map[string]*pawlv1.Outcome
	// seenReconciliations has the round of the last pull request reconciliation that was handled, by repository id.
	seenReconciliations map[string]string
	// seenContents has the last contents blob that was handled, by cluster name.
	seenContents map[string]string
}

// newScheduler returns a scheduler that has seen nothing yet. A replica makes a new scheduler each time it leads.
func (s *service) newScheduler() *scheduler {
	return &scheduler{
		bus:                 s.env.Bus,
		view:                s.view,
		clock:               s.env.Clock,
		config:              s.env.Config,
		behavior:            s.behavior,
		targets:             s.targets,
		generations:         s.generations,
		sources:             s.sources,
		archives:            s.archives,
		archiveQueue:        archives.NewQueue(s.env.Bus, s.view),
		previewQueue:        preview.NewQueue(s.env.Bus, s.view),
		notesQueue:          notes.NewQueue(s.env.Bus, s.view, s.env.Clock),
		digestQueue:         catalog.NewDigestQueue(s.env.Bus, s.view),
		historyQueue:        repository.NewHistoryQueue(s.env.Bus, s.view),
		editQueue:           repository.NewFileEditQueue(s.env.Bus, s.view),
		seenOutcomes:        map[string]*pawlv1.Outcome{},
		seenReconciliations: map[string]string{},
		seenContents:        map[string]string{},
	}
}

// run schedules work at each interval and after each change on the bus, until ctx ends.
func (s *scheduler) run(ctx context.Context) error {
	var ticks <-chan time.Time
	if s.behavior.schedulesScans {
		ticker := s.clock.NewTicker(s.config.Interval.Std())
		defer ticker.Stop()
		ticks = ticker.Chan()
	}
	if err := errors.Join(s.pruneInventories(ctx), cluster.Prune(ctx, s.bus, s.view, s.config)); err != nil {
		return err
	}
	isScanDue := s.behavior.schedulesScans
	for {
		changed := s.view.Changed()
		if err := s.startDueGeneration(ctx, isScanDue); err != nil {
			return err
		}
		if err := s.queueJobs(ctx); err != nil {
			return err
		}
		select {
		case <-changed:
			isScanDue = false
		case <-ticks:
			isScanDue = true
		case <-ctx.Done():
			return nil
		}
	}
}

// startDueGeneration starts a full generation if the interval has passed. Otherwise it reads the repositories again if
// a cluster's contents have changed, because inventories are built from those contents too.
func (s *scheduler) startDueGeneration(ctx context.Context, isScanDue bool) error {
	haveContentsChanged := s.noteClusterContents()
	if isScanDue {
		return s.startFullGeneration(ctx)
	}
	if haveContentsChanged && s.behavior.schedulesScans {
		_, err := s.generations.start(ctx, s.targets, scope{})
		return err
	}
	return nil
}

// noteClusterContents records each cluster's contents, and reports whether any have changed since the last call.
func (s *scheduler) noteClusterContents() bool {
	hasChanged := false
	for _, entry := range s.config.Clusters {
		name := entry.Value.Name
		blob := bus.Observations.FromView(s.view, name).GetContentsBlob()
		if s.seenContents[name] != blob {
			hasChanged = true
		}
		s.seenContents[name] = blob
	}
	return hasChanged
}

// startFullGeneration reads every repository and scans every source, then prunes what nothing needs any more.
func (s *scheduler) startFullGeneration(ctx context.Context) error {
	// The generation reads whatever the existing outcomes wrote, so they need no read of their own.
	for _, id := range bus.Outcomes.IDs(s.view) {
		s.seenOutcomes[id] = bus.Outcomes.FromView(s.view, id)
	}
	s.archiveQueue.Reset()
	s.historyQueue.Reset()
	if _, err := s.generations.start(ctx, s.targets, scope{allSources: true}); err != nil {
		return err
	}
	return errors.Join(s.archives.Prune(ctx), s.sources.Prune(ctx), s.editQueue.Prune(ctx))
}

// queueJobs queues the jobs that the other services' requests and writes call for.
func (s *scheduler) queueJobs(ctx context.Context) error {
	if err := errors.Join(s.archiveQueue.Update(ctx), s.previewQueue.Update(ctx)); err != nil {
		return err
	}
	for _, target := range s.targets {
		if err := errors.Join(s.rereadAfterOutcome(ctx, target), s.rereadAfterReconciliation(ctx, target)); err != nil {
			return err
		}
		if s.behavior.readsReleaseNotes {
			if err := s.notesQueue.Update(ctx, target.Repository.GetId()); err != nil {
				return err
			}
		}
	}
	return errors.Join(s.digestQueue.Update(ctx), s.historyQueue.Update(ctx), s.editQueue.Update(ctx))
}

// rereadAfterOutcome reads a repository again if a new outcome shows that its inventory is out of date.
func (s *scheduler) rereadAfterOutcome(ctx context.Context, target config.Target) error {
	id := target.Repository.GetId()
	outcome := bus.Outcomes.FromView(s.view, id)
	isNew := outcome != s.seenOutcomes[id]
	if isNew && !s.behavior.rereadsAfterWrites && s.isFleetWriting(outcome.GetRound()) {
		return nil
	}
	s.seenOutcomes[id] = outcome
	if !isNew || !s.needsReread(outcome) {
		return nil
	}
	return s.reread(ctx, target)
}

func (s *scheduler) needsReread(outcome *pawlv1.Outcome) bool {
	switch outcome.GetResult() {
	case pawlv1.Result_RESULT_STALE:
		return true
	case pawlv1.Result_RESULT_PUSHED, pawlv1.Result_RESULT_COMMITTED, pawlv1.Result_RESULT_EDITED:
		return s.behavior.rereadsAfterWrites
	default:
		return outcome.GetPartlyWritten() && s.behavior.rereadsAfterWrites
	}
}

// rereadAfterReconciliation reads a repository again if git-committer has changed its pull requests, or has left some
// of that work unfinished.
func (s *scheduler) rereadAfterReconciliation(ctx context.Context, target config.Target) error {
	id := target.Repository.GetId()
	reconciliation := bus.PullRequests.FromView(s.view, id).GetReconciliation()
	roundID := reconciliation.GetRound().GetId()
	isNew := roundID != s.seenReconciliations[id]
	s.seenReconciliations[id] = roundID
	// The streak is 0 if the reconciliation finished and changed no pull request.
	if !isNew || reconciliation.GetStreak() == 0 || !s.behavior.rereadsAfterWrites {
		return nil
	}
	return s.reread(ctx, target)
}

// reread starts a generation for one repository, without its sources. It continues the trace of the last generation,
// so that the trace reaches the push even if the first change was stale.
func (s *scheduler) reread(ctx context.Context, target config.Target) error {
	trace := bus.Inventories.FromView(s.view, target.Repository.GetId()).GetTrace()
	_, err := s.generations.start(telemetry.Resume(ctx, trace), []config.Target{target}, scope{})
	return err
}

// pruneInventories deletes the inventories of repositories that are not configured.
func (s *scheduler) pruneInventories(ctx context.Context) error {
	for _, id := range bus.Inventories.IDs(s.view) {
		if _, isConfigured := repository.Find(s.targets, id); isConfigured {
			continue
		}
		if err := bus.Inventories.Delete(ctx, s.bus, id, 0); err != nil {
			return err
		}
	}
	return nil
}

package dispatch

import (
	"context"
	"maps"
	"time"

	"github.com/jonboulle/clockwork"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// requeueAfter is how long a queued case may go without a verdict. After that time, the job or its verdict counts as
// lost, and the case is queued again.
const requeueAfter = 5 * time.Minute

// QueryPrefix starts the id of a Scheduler that serves one API query. The Scheduler of a repository's rounds has the
// repository's id.
const QueryPrefix = "ask-"

// Scheduler answers preflight checks from the cache, and requests the archives and renders that are missing.
//
// A pass of deciding calls Begin, then Ask for each check, then Dispatch. While checks are pending, Advance or Await
// says when another pass would get further. A Scheduler is not safe for concurrent use.
type Scheduler struct {
	// id is the key of this Scheduler's record in bus.FetchRequests.
	id       string
	bus      *bus.Bus
	view     *bus.View
	clock    clockwork.Clock
	verdicts *verdictCache
	// rendererID, updatesStayDue and looksUpImages are those of the Runner.
	rendererID     string
	updatesStayDue bool
	looksUpImages  bool
	// usesOthersQueue is true if the renders are for someone else's pull request.
	usesOthersQueue bool
	// imageHosts has the only hosts on which images may be looked up. It is nil if there is no limit.
	imageHosts map[string]bool

	// generation is the present scan generation, and forcedGeneration is the last that a person asked for.
	generation, forcedGeneration uint64
	// awaitingScanner and awaitingVerdict hold the pending checks of this pass.
	awaitingScanner, awaitingVerdict []*task
	// awaitingFix holds the pending searches and proofs instead, so that a round need not wait for them.
	awaitingFix []*task
	// seenView identifies the state of the view in which awaitingScanner was last checked.
	seenView <-chan struct{}
	// seenNewsCount is the cache's newsCount when all of awaitingVerdict was last checked.
	seenNewsCount uint64
	// loadedFiles has the cache files that this pass has read from disk.
	loadedFiles map[string]bool
	// archiveRequests has the archives that this pass needs, by request id.
	archiveRequests map[string]*pawlv1.ArchiveRequest

	// confirmations has the candidates of this round that their sources must still serve, by request id.
	confirmations map[string]*confirmation
	// pinned has the charts that the scanner is to keep, and pinnedBlob is the id of the blob that holds that list.
	pinned     *pawlv1.PinnedArchives
	pinnedBlob string
	// sent is the fetch requests as they were last stored on the bus.
	sent *pawlv1.FetchRequests
	// unsentCases holds the cases that the next Dispatch queues.
	unsentCases map[chartPair][]*pawlv1.PreflightCase
	// queuedAt says, by verdict key, when a case was added to unsentCases.
	queuedAt  map[string]time.Time
	kinds     kindsState
	fileEdits fileEditState
}

// NewScheduler returns a Scheduler that stores its fetch requests under id.
func (r *Runner) NewScheduler(id string) *Scheduler {
	return &Scheduler{
		id:             id,
		bus:            r.bus,
		view:           r.view,
		clock:          r.clock,
		verdicts:       r.verdicts,
		rendererID:     r.rendererID,
		updatesStayDue: r.updatesStayDue,
		looksUpImages:  r.looksUpImages,
		confirmations:  map[string]*confirmation{},
		unsentCases:    map[chartPair][]*pawlv1.PreflightCase{},
		queuedAt:       map[string]time.Time{},
		fileEdits:      fileEditState{byRequest: map[string]*fileEdit{}},
	}
}

// Begin starts a pass of deciding. An archive that this pass does not ask for is withdrawn at the next Dispatch.
func (s *Scheduler) Begin(head *pawlv1.InventoryHead) {
	s.generation = head.GetSweep()
	s.forcedGeneration = head.GetForced()
	s.awaitingScanner = nil
	s.awaitingVerdict = nil
	s.awaitingFix = nil
	s.seenNewsCount = s.verdicts.newsCount.Load()
	s.seenView = s.view.Changed()
	s.loadedFiles = map[string]bool{}
	s.archiveRequests = map[string]*pawlv1.ArchiveRequest{}
	s.kinds.begin(head.GetInventoryBlob())
	s.fileEdits.begin(head)
	maps.DeleteFunc(s.queuedAt, func(key string, queuedAt time.Time) bool {
		return s.verdicts.memory.Get(key) != nil || s.clock.Since(queuedAt) > requeueAfter
	})
}

// Ask implements assess.Preflights.
func (s *Scheduler) Ask(check assess.Check) assess.Answer {
	t := &task{Check: check}
	// If the catalog has both digests, a cached verdict can be found without a download.
	isAssembled := hasUmbrella(check) || check.RaisesVersion
	if check.To.GetDigest() != "" && check.From.GetDigest() != "" && !isAssembled {
		key := verdictKey(s.rendererID, check, check.From.GetDigest(), check.To.GetDigest())
		if s.hasVerdict(key) {
			t.key = key
			t.candidateDigest = check.To.GetDigest()
		}
	}
	return s.answerOrTrack(t)
}

// answerOrTrack returns a task's answer. If the answer is pending, it adds the task to the pending checks.
func (s *Scheduler) answerOrTrack(t *task) assess.Answer {
	if t.FixWork != pawlv1.FixWork_FIX_WORK_UNSPECIFIED {
		return s.answerOrTrackFix(t)
	}
	answer := s.answerWithSignature(t)
	if !answer.IsPending() {
		return answer
	}
	if t.awaitsScanner {
		s.awaitingScanner = append(s.awaitingScanner, t)
	} else {
		s.awaitingVerdict = append(s.awaitingVerdict, t)
	}
	return answer
}

func (s *Scheduler) pendingCount() int { return len(s.awaitingScanner) + len(s.awaitingVerdict) }

// Advance applies the archives and verdicts that have arrived, and sends the requests that follow from them. It
// reports whether another pass would get further: every ordinary check is answered, a version has failed and the next
// version must be tried, or a fix can take its next step.
func (s *Scheduler) Advance(ctx context.Context) (bool, error) {
	hadPending := s.pendingCount() > 0
	hasFailure := false
	for _, t := range s.takeTasksWithNews() {
		if isBlocking(s.answerOrTrack(t).Verdict) {
			hasFailure = true
		}
	}
	if s.dropLeadingVerdicts() {
		hasFailure = true
	}
	isAllAnswered := hadPending && s.pendingCount() == 0
	hasFixResult := s.advanceFixes()
	hasFileEdits, err := s.advanceFileEdits(ctx)
	if err != nil {
		return false, err
	}
	err = s.send(ctx, s.sent.GetDigests(), s.sent.GetHistoryBlob())
	return hasFailure || isAllAnswered || hasFixResult || hasFileEdits, err
}

// takeTasksWithNews removes and returns the pending checks that must all be looked at again: those that wait for the
// scanner if the view has changed, and those that wait for a verdict if the cache has news.
func (s *Scheduler) takeTasksWithNews() []*task {
	var tasks []*task
	if view := s.view.Changed(); view != s.seenView {
		tasks = s.awaitingScanner
		s.awaitingScanner = nil
		s.seenView = view
	}
	if count := s.verdicts.newsCount.Load(); count != s.seenNewsCount {
		tasks = append(tasks, s.awaitingVerdict...)
		s.awaitingVerdict = nil
		s.seenNewsCount = count
	}
	return tasks
}

// dropLeadingVerdicts removes checks from the front of awaitingVerdict for as long as they have their verdicts, and
// reports whether any of them failed. One check that still waits shows that the pass is incomplete, so the checks
// behind it need not be looked at.
func (s *Scheduler) dropLeadingVerdicts() (hasFailure bool) {
	for len(s.awaitingVerdict) > 0 {
		t := s.awaitingVerdict[0]
		answer := s.answerWithSignature(t)
		hasFailure = hasFailure || isBlocking(answer.Verdict)
		if answer.IsPending() {
			if !t.awaitsScanner {
				break
			}
			s.awaitingScanner = append(s.awaitingScanner, t)
		}
		s.awaitingVerdict = s.awaitingVerdict[1:]
	}
	return hasFailure
}

// VerdictsChanged returns a channel that is closed at the next verdict. To miss no verdict, call VerdictsChanged
// before Ask or Advance.
func (s *Scheduler) VerdictsChanged() <-chan struct{} { return s.verdicts.nextChange() }

// Await returns when another pass would get further, when isOutdated returns true, or when a job may have been lost.
func (s *Scheduler) Await(ctx context.Context, isOutdated func() bool) error {
	timer := s.clock.NewTimer(requeueAfter + time.Second)
	defer timer.Stop()
	for {
		viewChanged := s.view.Changed()
		verdictsChanged := s.VerdictsChanged()
		canProgress, err := s.Advance(ctx)
		if err != nil {
			return err
		}
		if canProgress || isOutdated() {
			return nil
		}
		select {
		case <-viewChanged:
		case <-verdictsChanged:
		case <-timer.Chan():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

package flights

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/judge"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

const (
	casesPerJob = 16
	// A heavy chart takes a second for each, so its jobs are small enough to keep several cores busy.
	casesPerHeavyJob, heavyArchive = 3, 200 << 10
	// requeueAfter mends the loss of a job or of its verdict.
	requeueAfter = 5 * time.Minute
)

// Tower answers one asker's checks from what is known, and sets the rest in motion. It is not safe for concurrent use.
type Tower struct {
	*Field
	// id names its wants on the bus.
	id string
	// sweep is the present one, and forced the last that a person asked for.
	sweep, forced uint64
	// grounded has the open checks that wait for their charts, and open those that wait for a verdict.
	grounded, open []*flight
	// blockingSeen is the field's count when all were last looked at. viewSeen does the same for the archives.
	blockingSeen uint64
	viewSeen     <-chan struct{}
	// loaded has the files that this judging has read from disk.
	loaded map[string]bool
	wants  map[string]*pawlv1.ArchiveWant
	stored *pawlv1.Wants
	// ready holds the cases to queue, by their charts. queued says when each key was.
	ready  map[pair][]*pawlv1.PreflightCase
	queued map[string]time.Time
}

// pair is the blobs of two charts.
type pair struct {
	current, candidate string
	isHeavy            bool
}

// flight is a check that has no answer yet. It has a key once its charts are known.
type flight struct {
	judge.Check
	key string
	// currentFault is why the current chart cannot be downloaded, if it cannot.
	currentFault string
}

// explain adds to a verdict why the current chart is missing. The cached verdict lacks that, as it may change.
func (f *flight) explain(verdict *pawlv1.Verdict) *pawlv1.Verdict {
	if f.currentFault == "" || verdict.GetNotCompared() == "" {
		return verdict
	}
	explained := proto.CloneOf(verdict)
	explained.NotCompared += ": " + f.currentFault
	return explained
}

// NewTower returns a tower whose wants go under id.
func (f *Field) NewTower(id string) *Tower {
	return &Tower{Field: f, id: id, ready: map[pair][]*pawlv1.PreflightCase{}, queued: map[string]time.Time{}}
}

// Begin starts a judging. What was asked before and is not asked again is no longer wanted.
func (t *Tower) Begin(head *pawlv1.InventoryHead) {
	t.sweep, t.forced, t.open, t.wants = head.GetSweep(), head.GetForced(), nil, map[string]*pawlv1.ArchiveWant{}
	t.grounded, t.blockingSeen, t.viewSeen, t.loaded = nil, t.blocking.Load(), t.view.Changed(), map[string]bool{}
	maps.DeleteFunc(t.queued, func(key string, at time.Time) bool {
		return t.memory.Get(key) != nil || t.Clock.Since(at) > requeueAfter
	})
}

// Ask implements judge.Preflights.
func (t *Tower) Ask(check judge.Check) judge.Answer {
	f := &flight{Check: check}
	// With digests from the catalog, a verdict that is known needs no download.
	if f.To.GetDigest() != "" && (f.From == nil || f.From.GetDigest() != "") {
		if verdict := t.known(t.keyOf(check, f.From.GetDigest(), f.To.GetDigest())); verdict != nil {
			return answerOf(verdict)
		}
	}
	return t.follow(f)
}

// follow keeps a flight that has no answer yet.
func (t *Tower) follow(f *flight) judge.Answer {
	answer := t.answer(f)
	if answer.IsPending() && f.key == "" {
		t.grounded = append(t.grounded, f)
	} else if answer.IsPending() {
		t.open = append(t.open, f)
	}
	return answer
}

func (t *Tower) answer(f *flight) judge.Answer {
	if f.key != "" {
		return answerOf(f.explain(t.recall(f.key, t.sweep)))
	}
	from, to := t.archiveFor(f.From), t.archiveFor(f.To)
	switch {
	case to == nil:
		return judge.Answer{}
	case to.GetFault() == pawlv1.ArchiveFault_ARCHIVE_FAULT_PASSING:
		return judge.Answer{Error: "cannot download " + f.To.GetVersion() + ": " + to.GetError()}
	case to.GetFault() != pawlv1.ArchiveFault_ARCHIVE_FAULT_UNSPECIFIED && f.From == f.To:
		// It is the chart that runs now, so that is not the update's fault.
		return judge.Answer{Verdict: &pawlv1.Verdict{NotCompared: "the chart cannot be downloaded: " + to.GetError()}}
	case to.GetFault() != pawlv1.ArchiveFault_ARCHIVE_FAULT_UNSPECIFIED:
		return judge.Answer{Verdict: preflight.Failure(faultChecks[to.GetFault()], to.GetError())}
	case from == nil:
		return judge.Answer{}
	case from.GetFault() == pawlv1.ArchiveFault_ARCHIVE_FAULT_PASSING:
		return judge.Answer{Error: "cannot download " + f.From.GetVersion() + " to compare with: " + from.GetError()}
	}
	f.key = t.keyOf(f.Check, from.GetDigest(), to.GetDigest())
	f.currentFault = from.GetError()
	verdict := f.explain(t.known(f.key))
	if _, isQueued := t.queued[f.key]; verdict == nil && !isQueued {
		charts := pair{from.GetArchiveBlob(), to.GetArchiveBlob(), to.GetSize() >= heavyArchive}
		t.ready[charts], t.queued[f.key] = append(t.ready[charts], caseOf(f.Check, f.key)), t.Clock.Now()
	}
	return answerOf(verdict)
}

var faultChecks = map[pawlv1.ArchiveFault]preflight.Check{
	pawlv1.ArchiveFault_ARCHIVE_FAULT_MISSING:      preflight.MissingChart,
	pawlv1.ArchiveFault_ARCHIVE_FAULT_WRONG_DIGEST: preflight.Digest,
	pawlv1.ArchiveFault_ARCHIVE_FAULT_TOO_LARGE:    preflight.Render,
}

func answerOf(verdict *pawlv1.Verdict) judge.Answer {
	if verdict.GetError() != "" {
		return judge.Answer{Error: verdict.GetError()}
	}
	return judge.Answer{Verdict: verdict}
}

func (t *Tower) known(key string) *pawlv1.Verdict {
	if t.recall(key, t.sweep) == nil && !t.loaded[fileOf(key)] {
		t.loaded[fileOf(key)] = true
		t.load(key)
	}
	return t.recall(key, t.sweep)
}

// archiveFor returns nil while the scanner has yet to answer, and an empty head for no want.
func (t *Tower) archiveFor(want *pawlv1.ArchiveWant) *pawlv1.ArchiveHead {
	if want == nil || want.GetArchiveBlob() != "" {
		return &pawlv1.ArchiveHead{ArchiveBlob: want.GetArchiveBlob(), Digest: want.GetDigest()}
	}
	head := bus.Archives.In(t.view, want.GetId())
	isFaulty, isExpired := head.GetFault() != pawlv1.ArchiveFault_ARCHIVE_FAULT_UNSPECIFIED, t.Clock.Now().After(head.GetExpires().AsTime())
	mayDiffer := head.GetFault() == pawlv1.ArchiveFault_ARCHIVE_FAULT_PASSING || (isFaulty || want.GetDigest() == "") && (isExpired || head.GetSweep() < t.forced)
	if head != nil && (head.GetSweep() >= t.sweep || !mayDiffer) {
		t.wants[want.GetId()] = cmp.Or(t.wants[want.GetId()], want)
		return head
	}
	if t.wants[want.GetId()].GetSweep() < t.sweep {
		t.wants[want.GetId()] = proto.CloneOf(want)
		t.wants[want.GetId()].Sweep = t.sweep
	}
	return nil
}

// Advance takes in what has arrived. It reports whether judging again would get further:
// all is answered, or a version has failed and another must be tried.
func (t *Tower) Advance(ctx context.Context) (bool, error) {
	before, hasFailed := len(t.grounded)+len(t.open), false
	var due []*flight
	if view := t.view.Changed(); view != t.viewSeen {
		due, t.grounded, t.viewSeen = t.grounded, nil, view
	}
	if blocking := t.blocking.Load(); blocking != t.blockingSeen {
		due, t.open, t.blockingSeen = append(due, t.open...), nil, blocking
	}
	for _, f := range due {
		hasFailed = isBlocking(t.follow(f).Verdict) || hasFailed
	}
	// With no failure to look for, one that is still open settles it.
	for ; len(t.open) > 0; t.open = t.open[1:] {
		answer := t.answer(t.open[0])
		if hasFailed = hasFailed || isBlocking(answer.Verdict); answer.IsPending() {
			break
		}
	}
	return hasFailed || before > 0 && len(t.grounded)+len(t.open) == 0, t.Dispatch(ctx, t.stored.GetDigests(), t.stored.GetHistoryBlob())
}

// Dispatch puts the wants and the jobs on the bus.
func (t *Tower) Dispatch(ctx context.Context, digests []*pawlv1.DigestWant, historyBlob string) error {
	wants := &pawlv1.Wants{Digests: digests, HistoryBlob: historyBlob, Archives: lists.Map(slices.Sorted(maps.Keys(t.wants)), func(id string) *pawlv1.ArchiveWant { return t.wants[id] })}
	if t.stored == nil || historyBlob != t.stored.GetHistoryBlob() || !slices.Equal(wants.GetArchives(), t.stored.GetArchives()) || !slices.Equal(digests, t.stored.GetDigests()) {
		_, err := bus.Wants.Update(ctx, t.Bus, t.id, func(w *pawlv1.Wants) {
			// A new trace alone is no reason to write, and to have the scanner look again.
			if wants.Trace = w.GetTrace(); !proto.Equal(w, wants) {
				w.Digests, w.Archives, w.HistoryBlob, w.Trace = digests, wants.GetArchives(), historyBlob, telemetry.Parent(ctx)
			}
		})
		if err != nil {
			return err
		}
		t.stored = wants
	}
	for charts, cases := range t.ready {
		perJob := casesPerJob
		if charts.isHeavy {
			perJob = casesPerHeavyJob
		}
		for some := range slices.Chunk(cases, perJob) {
			job, err := t.Bus.PutBlob(ctx, &pawlv1.PreflightJob{CurrentBlob: charts.current, CandidateBlob: charts.candidate, Cases: some, JudgedBy: t.judgedBy})
			if err == nil {
				err = t.Bus.Enqueue(ctx, bus.Preflight, job+bus.Turn+strconv.FormatUint(t.sweep, 10))
			}
			if err != nil {
				return err
			}
		}
		delete(t.ready, charts)
	}
	return nil
}

// Await returns when asking again would get further, when isOutdated says so, or when a job may have been lost.
func (t *Tower) Await(ctx context.Context, isOutdated func() bool) error {
	timer := t.Clock.NewTimer(requeueAfter + time.Second)
	defer timer.Stop()
	for {
		state, verdicts := t.view.Changed(), t.Changed()
		if further, err := t.Advance(ctx); further || err != nil || isOutdated() {
			return err
		}
		select {
		case <-state:
		case <-verdicts:
		case <-timer.Chan():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

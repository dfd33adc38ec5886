package dispatch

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
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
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
	wants  map[string]*pawlv1.ArchiveRequest
	stored *pawlv1.FetchRequests
	// confirmations has the candidates of this round that their sources must still serve, by the id of the want.
	confirmations map[string]*confirmation
	// pinned is the charts that the scanner is to keep, and pinnedBlob holds them.
	pinned     *pawlv1.PinnedArchives
	pinnedBlob string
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
	decide.Check
	key string
	// candidateDigest is that of the archive that the key stands for.
	candidateDigest string
	// currentFault is why the current chart cannot be downloaded, if it cannot.
	currentFault string
	// isCurrentMissing is true if that fault is the source's word that it has no such chart.
	isCurrentMissing bool
	// awaitsScanner is true while it waits for the scanner, and false while it waits for a verdict.
	awaitsScanner bool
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
	return &Tower{
		Field: f, id: id, ready: map[pair][]*pawlv1.PreflightCase{}, queued: map[string]time.Time{},
		confirmations: map[string]*confirmation{},
	}
}

// Begin starts a judging. What was asked before and is not asked again is no longer wanted.
func (t *Tower) Begin(head *pawlv1.InventoryHead) {
	t.sweep = head.GetSweep()
	t.forced = head.GetForced()
	t.open = nil
	t.wants = map[string]*pawlv1.ArchiveRequest{}
	t.grounded, t.blockingSeen, t.viewSeen, t.loaded = nil, t.blocking.Load(), t.view.Changed(), map[string]bool{}
	maps.DeleteFunc(t.queued, func(key string, at time.Time) bool {
		return t.memory.Get(key) != nil || t.Clock.Since(at) > requeueAfter
	})
}

// Ask implements judge.Preflights.
func (t *Tower) Ask(check decide.Check) decide.Answer {
	f := &flight{Check: check}
	// With digests from the catalog, a verdict that is known needs no download.
	if f.To.GetDigest() != "" && f.From.GetDigest() != "" {
		if key := t.keyOf(check, f.From.GetDigest(), f.To.GetDigest()); t.known(key) != nil {
			f.key = key
			f.candidateDigest = f.To.GetDigest()
		}
	}
	return t.follow(f)
}

// follow keeps a flight that has no answer yet.
func (t *Tower) follow(f *flight) decide.Answer {
	answer := t.answer(f)
	if answer.IsPending() && f.awaitsScanner {
		t.grounded = append(t.grounded, f)
	} else if answer.IsPending() {
		t.open = append(t.open, f)
	}
	return answer
}

// answer takes a flight through its steps: the charts, the verdict, and what must hold of the sources now.
func (t *Tower) answer(f *flight) decide.Answer {
	f.awaitsScanner = true
	if f.To.GetIsImage() {
		return t.lookUpImage(f.To)
	}
	if f.IsLookUp {
		return t.lookUpChart(f)
	}
	if f.key == "" {
		if answer := t.queue(f); f.key == "" {
			return answer
		}
	}
	verdict := t.recall(f.key, t.sweep)
	if verdict == nil || verdict.GetError() != "" || isBlocking(verdict) || verdict.GetNotCompared() != "" {
		f.awaitsScanner = false
		answer := answerOf(f.explain(verdict))
		answer.IsCurrentMissing = f.isCurrentMissing && answer.Verdict != nil
		return answer
	}
	if f.mustBeServed() {
		switch served := t.servedArchive(f); {
		case served == nil:
			return decide.Answer{}
		case isFaulty(served):
			return candidateFault(f, served)
		case served.GetDigest() != f.candidateDigest: // it has been replaced since it was rendered
			f.key = ""
			return t.answer(f)
		}
	}
	return t.withAssumedImages(verdict)
}

// queue gives a flight its key, and has it rendered unless the verdict is known. Without both charts it leaves the key
// empty, and returns the answer.
func (t *Tower) queue(f *flight) decide.Answer {
	from := t.archiveFor(f.From)
	to := t.archiveFor(f.To)
	switch {
	case to == nil:
		if f.mustBeServed() {
			t.askIfServed(f.To) // so that the download itself will show that
		}
		return decide.Answer{}
	case isFaulty(to):
		return candidateFault(f, to)
	case from == nil:
		return decide.Answer{}
	case from.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT:
		return decide.Answer{Error: "cannot download " + f.From.GetVersion() + " to compare with: " + from.GetError()}
	}
	f.key = t.keyOf(f.Check, from.GetDigest(), to.GetDigest())
	f.candidateDigest = to.GetDigest()
	f.currentFault = from.GetError()
	f.isCurrentMissing = from.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING
	if _, isQueued := t.queued[f.key]; t.known(f.key) == nil && !isQueued {
		charts := pair{from.GetArchiveBlob(), to.GetArchiveBlob(), to.GetSize() >= heavyArchive}
		t.ready[charts], t.queued[f.key] = append(t.ready[charts], caseOf(f.Check, f.key)), t.Clock.Now()
	}
	return decide.Answer{}
}

func isFaulty(head *pawlv1.ArchiveHead) bool {
	return head.GetErrorKind() != pawlv1.ArchiveError_ARCHIVE_ERROR_UNSPECIFIED
}

func candidateFault(f *flight, head *pawlv1.ArchiveHead) decide.Answer {
	switch {
	case head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT:
		return decide.Answer{Error: "cannot download " + f.To.GetVersion() + ": " + head.GetError()}
	case f.From == f.To: // it is the chart that runs now, so that is not the update's fault
		return decide.Answer{Verdict: &pawlv1.Verdict{NotCompared: "the chart cannot be downloaded: " + head.GetError()}}
	}
	return decide.Answer{Verdict: preflight.Failure(faultChecks[head.GetErrorKind()], head.GetError())}
}

var faultChecks = map[pawlv1.ArchiveError]preflight.Check{
	pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING:      preflight.MissingChart,
	pawlv1.ArchiveError_ARCHIVE_ERROR_WRONG_DIGEST: preflight.Digest,
	pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE:    preflight.Render,
}

func answerOf(verdict *pawlv1.Verdict) decide.Answer {
	if verdict.GetError() != "" {
		return decide.Answer{Error: verdict.GetError()}
	}
	return decide.Answer{Verdict: verdict}
}

func (t *Tower) known(key string) *pawlv1.Verdict {
	if t.recall(key, t.sweep) == nil && !t.loaded[fileOf(key)] {
		t.loaded[fileOf(key)] = true
		t.load(key)
	}
	return t.recall(key, t.sweep)
}

// archiveFor returns nil while the scanner has yet to answer, and an empty head for no want.
func (t *Tower) archiveFor(want *pawlv1.ArchiveRequest) *pawlv1.ArchiveHead {
	if want == nil || want.GetArchiveBlob() != "" {
		return &pawlv1.ArchiveHead{ArchiveBlob: want.GetArchiveBlob(), Digest: want.GetDigest()}
	}
	head := t.headOf(want)
	if head != nil && (head.GetSweep() >= t.sweep || !t.mayDiffer(want, head)) {
		t.wants[want.GetId()] = cmp.Or(t.wants[want.GetId()], want)
		return head
	}
	if t.wants[want.GetId()].GetSweep() < t.sweep {
		t.wants[want.GetId()] = proto.CloneOf(want)
		t.wants[want.GetId()].Sweep = t.sweep
	}
	return nil
}

// mayDiffer reports whether the scanner's answer from an earlier sweep might be another now.
func (t *Tower) mayDiffer(want *pawlv1.ArchiveRequest, head *pawlv1.ArchiveHead) bool {
	isOld := t.Clock.Now().After(head.GetExpires().AsTime()) || head.GetSweep() < t.forced
	isPinned := want.GetPinnedVersion() != ""
	switch fault := head.GetErrorKind(); {
	case fault == pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT:
		return true
	case isPinned && isFaulty(head): // every update of the release waits for it
		return isOld || fault != pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE
	case isFaulty(head), want.GetDigest() == "":
		return isOld
	}
	return isPinned && head.GetDigest() != want.GetDigest()
}

// Advance takes in what has arrived. It reports whether judging again would get further:
// all is answered, or a version has failed and another must be tried.
func (t *Tower) Advance(ctx context.Context) (bool, error) {
	before := len(t.grounded) + len(t.open)
	hasFailed := false
	var due []*flight
	if view := t.view.Changed(); view != t.viewSeen {
		due = t.grounded
		t.grounded = nil
		t.viewSeen = view
	}
	if blocking := t.blocking.Load(); blocking != t.blockingSeen {
		due = append(due, t.open...)
		t.open = nil
		t.blockingSeen = blocking
	}
	for _, f := range due {
		hasFailed = isBlocking(t.follow(f).Verdict) || hasFailed
	}
	// With no failure to look for, one that is still open settles it.
	for ; len(t.open) > 0; t.open = t.open[1:] {
		answer := t.answer(t.open[0])
		hasFailed = hasFailed || isBlocking(answer.Verdict)
		if answer.IsPending() && t.open[0].awaitsScanner {
			t.grounded = append(t.grounded, t.open[0])
		} else if answer.IsPending() {
			break
		}
	}
	return hasFailed || before > 0 && len(t.grounded)+len(t.open) == 0, t.Dispatch(ctx, t.stored.GetDigests(), t.stored.GetHistoryBlob())
}

// Dispatch puts the wants and the jobs on the bus.
func (t *Tower) Dispatch(ctx context.Context, digests []*pawlv1.DigestRequest, historyBlob string) error {
	wants := &pawlv1.FetchRequests{
		Digests: digests, HistoryBlob: historyBlob, PinnedBlob: t.pinnedBlob,
		Archives: lists.Map(slices.Sorted(maps.Keys(t.wants)), t.wantToSend),
	}
	isStored := t.stored != nil && historyBlob == t.stored.GetHistoryBlob() && t.pinnedBlob == t.stored.GetPinnedBlob() &&
		slices.Equal(wants.GetArchives(), t.stored.GetArchives()) && slices.Equal(digests, t.stored.GetDigests())
	if !isStored {
		_, err := bus.FetchRequests.Update(ctx, t.Bus, t.id, func(w *pawlv1.FetchRequests) {
			// A new trace alone is no reason to write, and to have the scanner look again.
			wants.Trace = w.GetTrace()
			if !proto.Equal(w, wants) {
				w.Digests = digests
				w.Archives = wants.GetArchives()
				w.HistoryBlob = historyBlob
				w.Trace = telemetry.Parent(ctx)
				w.PinnedBlob = t.pinnedBlob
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
			job, err := t.Bus.PutBlob(ctx, &pawlv1.PreflightJob{CurrentBlob: charts.current, CandidateBlob: charts.candidate, Cases: some, RendererId: t.judgedBy})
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
		state := t.view.Changed()
		verdicts := t.Changed()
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

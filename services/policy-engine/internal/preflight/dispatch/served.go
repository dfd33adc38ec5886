package dispatch

import (
	"maps"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

// A verdict may be weeks old, and its candidate may have been deleted since. So in the round that would commit a
// candidate, the scanner is asked whether the source still serves it.

// servedLifetime is how long that answer holds for an update that stays due: a pull request's, or one in a dry run.
const servedLifetime = 10 * time.Minute

// confirmation is that question, for one archive.
type confirmation struct {
	// want has the time that the answer must name.
	want *pawlv1.ArchiveRequest
	// isAnswered is true once this round has used the answer.
	isAnswered bool
}

// mustBeServed is false for an update that is not due, and for a chart that does not change or is in git.
func (f *flight) mustBeServed() bool {
	return !f.IsDeferred && f.To != f.From && f.To.GetArchiveBlob() == "" && f.To.GetPinnedVersion() == ""
}

func (t *Tower) headOf(want *pawlv1.ArchiveRequest) *pawlv1.ArchiveHead {
	head := bus.Archives.In(t.view, want.GetId())
	if asked := t.confirmations[want.GetId()]; asked != nil && !asked.isAnswered {
		asked.isAnswered = !head.GetServedAfter().AsTime().Before(asked.want.GetServedAfter().AsTime())
	}
	return head
}

// servedArchive returns what the source says of a flight's candidate now, or nil while the scanner has yet to answer.
func (t *Tower) servedArchive(f *flight) *pawlv1.ArchiveHead {
	head := t.archiveFor(f.To)
	staysDue := f.WithDiff || t.Mode.DryRun
	isRecent := t.Clock.Since(head.GetServedAfter().AsTime()) < servedLifetime && head.GetSweep() >= t.forced
	if isFaulty(head) || head != nil && staysDue && isRecent {
		return head
	}
	if !t.askIfServed(f.To).isAnswered {
		return nil
	}
	return head
}

// lookUpChart answers a check that asks only whether a source serves a chart.
func (t *Tower) lookUpChart(f *flight) decide.Answer {
	head := t.servedArchive(f)
	if head == nil {
		return decide.Answer{}
	}
	// A chart that is too large for Pawl to render is published all the same.
	if isFaulty(head) && head.GetErrorKind() != pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE {
		return candidateFault(f, head)
	}
	return decide.Answer{Verdict: &pawlv1.Verdict{}}
}

// askIfServed asks once in a round.
func (t *Tower) askIfServed(want *pawlv1.ArchiveRequest) *confirmation {
	if t.confirmations[want.GetId()] == nil {
		// The last answer must not do, even if another replica's clock has dated it.
		last := bus.Archives.In(t.view, want.GetId()).GetServedAfter().AsTime()
		asked := proto.CloneOf(want)
		asked.Sweep = t.sweep
		asked.ServedAfter = timestamppb.New(schedule.Later(t.Clock.Now(), last.Add(time.Nanosecond)))
		t.confirmations[want.GetId()] = &confirmation{want: asked}
	}
	return t.confirmations[want.GetId()]
}

// wantToSend adds to a want the question whether the archive is still served.
func (t *Tower) wantToSend(id string) *pawlv1.ArchiveRequest {
	want := t.wants[id]
	asked := t.confirmations[id]
	if asked == nil {
		return want
	}
	if want.GetSweep() > asked.want.GetSweep() {
		asked.want = proto.CloneOf(asked.want)
		asked.want.Sweep = want.GetSweep()
	}
	return asked.want
}

// EndRound forgets the answers that a round has used, so that the next round asks the sources again.
func (t *Tower) EndRound() {
	maps.DeleteFunc(t.confirmations, func(id string, asked *confirmation) bool { return asked.isAnswered || t.wants[id] == nil })
}

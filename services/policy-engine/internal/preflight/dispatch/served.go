package dispatch

import (
	"maps"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// confirmationLifetime is how long a confirmation holds for an update that stays due from round to round, as an
// update does in a pull request or in a dry run.
const confirmationLifetime = 10 * time.Minute

// confirmation asks the scanner whether a source still serves an archive. A verdict may be weeks old, and its
// candidate may have been deleted since, so the round that would commit a candidate needs a confirmation.
type confirmation struct {
	// request has the time, in ServedAfter, that the scanner's answer must name.
	request *pawlv1.ArchiveRequest
	// isAnswered is true once this round has used the answer.
	isAnswered bool
}

// mustBeServed reports whether the candidate needs a confirmation. It needs none if the update is not due, if the
// chart does not change, or if the chart is in git.
func (t *task) mustBeServed() bool {
	return !t.IsDeferred && t.To != t.From && t.To.GetArchiveBlob() == "" && t.To.GetPinnedVersion() == ""
}

// servedArchive returns what the source says of a task's candidate now, or nil while the scanner has yet to answer.
func (s *Scheduler) servedArchive(t *task) *pawlv1.ArchiveHead {
	head := s.requestArchive(t.To)
	if hasError(head) {
		return head
	}
	staysDue := t.WithDiff || s.updatesStayDue
	if staysDue && s.isRecentlyConfirmed(head) {
		return head
	}
	if !s.requestConfirmation(t.To).isAnswered {
		return nil
	}
	return head
}

func (s *Scheduler) isRecentlyConfirmed(head *pawlv1.ArchiveHead) bool {
	return head != nil &&
		s.clock.Since(head.GetServedAfter().AsTime()) < confirmationLifetime &&
		head.GetSweep() >= s.forcedGeneration
}

// lookUpChart answers a check that asks only whether a source serves a chart.
func (s *Scheduler) lookUpChart(t *task) assess.Answer {
	head := s.servedArchive(t)
	if head == nil {
		return assess.Answer{}
	}
	// A chart that is too large for Pawl to render is published all the same.
	if hasError(head) && head.GetErrorKind() != pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE {
		return t.answerWithoutCandidate(head)
	}
	t.candidateDigest = head.GetDigest()
	return assess.Answer{Verdict: &pawlv1.Verdict{}}
}

// requestConfirmation returns this round's confirmation for an archive, and creates it on the first call.
func (s *Scheduler) requestConfirmation(request *pawlv1.ArchiveRequest) *confirmation {
	id := request.GetId()
	if existing := s.confirmations[id]; existing != nil {
		return existing
	}
	// The last answer must not satisfy this request, even if its time comes from another replica's faster clock.
	lastAnswer := bus.Archives.FromView(s.view, id).GetServedAfter().AsTime()
	dated := proto.CloneOf(request)
	dated.Sweep = s.generation
	dated.ServedAfter = timestamppb.New(schedule.Later(s.clock.Now(), lastAnswer.Add(time.Nanosecond)))
	s.confirmations[id] = &confirmation{request: dated}
	return s.confirmations[id]
}

// noteConfirmation marks an archive's confirmation as answered, if there is a confirmation and head answers it.
func (s *Scheduler) noteConfirmation(id string, head *pawlv1.ArchiveHead) {
	if c := s.confirmations[id]; c != nil && !c.isAnswered {
		c.isAnswered = !head.GetServedAfter().AsTime().Before(c.request.GetServedAfter().AsTime())
	}
}

// archiveRequestToSend returns this pass's request for an archive, in the form that also asks for its confirmation if
// the archive needs one.
func (s *Scheduler) archiveRequestToSend(id string) *pawlv1.ArchiveRequest {
	request := s.archiveRequests[id]
	c := s.confirmations[id]
	if c == nil {
		return request
	}
	if request.GetSweep() > c.request.GetSweep() {
		c.request = proto.CloneOf(c.request)
		c.request.Sweep = request.GetSweep()
	}
	return c.request
}

// EndRound forgets the confirmations that a round has used or does not need, so that the next round asks the sources
// again.
func (s *Scheduler) EndRound() {
	maps.DeleteFunc(s.confirmations, func(id string, c *confirmation) bool {
		return c.isAnswered || s.archiveRequests[id] == nil
	})
}

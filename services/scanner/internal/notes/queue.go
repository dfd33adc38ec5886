package notes

import (
	"context"

	"github.com/jonboulle/clockwork"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// Queue turns rounds into jobs for Job. It is not safe for concurrent use.
type Queue struct {
	bus   *bus.Bus
	view  *bus.View
	clock clockwork.Clock
	// queuedRounds has the id of the round for which each repository's job was last queued.
	queuedRounds map[string]string
}

// NewQueue returns a queue that has queued nothing yet.
func NewQueue(b *bus.Bus, view *bus.View, clock clockwork.Clock) *Queue {
	return &Queue{bus: b, view: view, clock: clock, queuedRounds: map[string]string{}}
}

// Update queues a job if a repository's latest round has proposals that are not answered, or whose answers are due to
// be read again. It does nothing for a repository that has never had a proposal.
func (q *Queue) Update(ctx context.Context, repositoryID string) error {
	round := bus.Rounds.FromView(q.view, repositoryID)
	head := bus.ReleaseNotes.FromView(q.view, repositoryID)
	if q.queuedRounds[repositoryID] == round.GetId() || !q.isDue(round, head) {
		return nil
	}
	if err := q.bus.Enqueue(ctx, bus.ReadReleaseNotes, repositoryID); err != nil {
		return err
	}
	q.queuedRounds[repositoryID] = round.GetId()
	return nil
}

func (q *Queue) isDue(round *pawlv1.Round, head *pawlv1.NotesHead) bool {
	if round.GetProposalsBlob() != head.GetAnsweredProposals() {
		return true
	}
	hasExpired := !q.clock.Now().Before(head.GetExpires().AsTime())
	return head.GetExpires() != nil && (hasExpired || round.GetForced() > head.GetForced())
}

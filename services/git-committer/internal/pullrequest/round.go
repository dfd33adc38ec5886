package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/git"
)

const (
	// proposalLifetime is how long after its judging a request may be pushed or merged.
	proposalLifetime = 10 * time.Minute
	// maxStreak ends a run of rounds that each ask for another, which would otherwise be a tight loop.
	maxStreak = 20
)

// errand is the carrying out of one proposal.
type errand struct {
	*job
	round    *pawlv1.Round
	proposal *pawlv1.Proposal
	files    []*pawlv1.FileState
	// request is nil while there is none.
	request *pawlv1.PullRequest
	kind    pawlv1.DeedKind
	note    string
}

// tend carries out a round's proposals. One that fails does not stop the others.
func (j *job) tend(ctx context.Context, round *pawlv1.Round, proposals *pawlv1.Proposals) (err error) {
	tending := &pawlv1.Tending{Round: round}
	done := &pawlv1.Deeds{}
	fault := j.reach(ctx, true)
	hasChanged := false
	var lastStale error
	for i := 0; j.clone != nil && i < len(proposals.GetProposals()); i++ {
		e := &errand{job: j, round: round, proposal: proposals.GetProposals()[i], files: proposals.GetFiles(), kind: pawlv1.DeedKind_DEED_KIND_UNCHANGED}
		failure := e.run(ctx)
		if e.request != nil {
			deed := &pawlv1.Deed{Kind: e.kind, Request: e.request, Note: e.note}
			j.known[e.request.GetNumber()] = e.request
			done.Deeds = append(done.Deeds, deed)
			if err := j.announce(ctx, deed); err != nil {
				return err
			}
		}
		hasChanged = hasChanged || e.kind != pawlv1.DeedKind_DEED_KIND_UNCHANGED
		if _, isStale := errors.AsType[*edit.StaleError](failure); isStale || errors.Is(failure, git.ErrMoved) {
			tending.Unfinished = true
			lastStale = failure
		} else if failure != nil {
			fault = errors.Join(fault, fmt.Errorf("%s: %w", e.proposal.GetKey(), failure))
		}
		if _, isLimited := errors.AsType[*forge.LimitedError](failure); isLimited || ctx.Err() != nil {
			break
		}
	}
	if hasChanged || tending.GetUnfinished() {
		tending.Streak = (j.head.GetReconciliation().GetStreak() + 1) % maxStreak
	}
	if tending.GetUnfinished() && tending.GetStreak() == 0 {
		tending.Unfinished = false
		fault = errors.Join(fault, fmt.Errorf("what the requests rest on keeps changing, or is not as the forge has it; last, %w", lastStale))
	}
	if err := j.noteFault(ctx, fault); err != nil {
		return err
	}
	tending.Error, j.head.Reconciliation = j.head.GetError(), tending
	tending.DeedsBlob, err = j.Bus.PutBlob(ctx, done)
	return err
}

func (e *errand) run(ctx context.Context) error {
	e.request = proto.CloneOf(e.known[e.proposal.GetNumber()])
	for _, number := range slices.Sorted(maps.Keys(e.known)) {
		// An earlier round may have opened it since the listing was made.
		if known := e.known[number]; e.proposal.GetNumber() == 0 && isOpen(known) && known.GetKey() == e.proposal.GetKey() {
			e.request = proto.CloneOf(known)
		}
	}
	switch {
	case e.proposal.GetNumber() != 0 && !isOpen(e.request):
		e.request = nil
		return errClosed
	case e.request == nil:
		return e.open(ctx)
	case e.proposal.GetWithdrawal() != "":
		return e.withdraw(ctx)
	case e.proposal.GetChange() == nil:
		return e.setStatus(ctx)
	}
	return e.refresh(ctx)
}

// prepare checks all of the proposal's grounds against the last tip, and returns its commit with a hash of what that does.
func (e *errand) prepare(ctx context.Context) (commit git.Draft, edits string, _ error) {
	change := proto.CloneOf(e.proposal.GetChange())
	change.Preconditions.Listing = e.files
	for _, update := range change.GetUpdates() {
		update.Batch = ""
	}
	// Its own id keeps a merged request from being taken for the round's change.
	drafter := edit.Drafter{Template: e.template, Round: text.HashID(e.round.GetId(), e.proposal.GetKey()), Store: e.StoreMark(), Time: e.Clock.Now()}
	drafts, err := drafter.Commits(git.Below(e.clone.Last(), e.site.folder), change)
	if err == nil {
		err = errors.Join(
			e.grounds.Controls(ctx, e.round, e.voidAfter()),
			e.grounds.Clusters(ctx, change.GetPreconditions()),
			e.grounds.Claims(e.round, e.clone.ClaimsOn(e.site.folder)),
		)
	}
	if err != nil {
		return commit, "", err
	}
	commit = git.Draft{Message: drafts[0].Message, Time: drafts[0].Time, Files: map[string][]byte{}}
	parts := []string(nil)
	for _, file := range change.GetPreconditions().GetFiles() {
		if content, isEdited := drafts[0].Files[file.GetPath()]; isEdited {
			commit.Files[e.site.folder+file.GetPath()] = content
			parts = append(parts, file.GetPath(), file.GetBlob(), git.BlobID(content))
		}
	}
	return commit, text.HashID(parts...), nil
}

func (e *errand) voidAfter() time.Time {
	end := e.round.GetJudgedAt().AsTime().Add(proposalLifetime)
	if e.round.GetValidUntil() != nil {
		return schedule.Earlier(end, e.round.GetValidUntil().AsTime())
	}
	return end
}

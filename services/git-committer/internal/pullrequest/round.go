package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// maxStreak ends a series of rounds that each ask for another round, which would otherwise be a tight loop.
const maxStreak = 20

// reconcileLatestRound carries out the latest round's proposals, once. It skips a round whose change has yet to be
// written, and a round that was decided on an older listing, because a newer round is about to replace that round.
func (j *job) reconcileLatestRound(ctx context.Context) error {
	round, err := bus.Rounds.Get(ctx, j.bus, j.repositoryID())
	if err != nil {
		return err
	}
	outcome, err := bus.Outcomes.Get(ctx, j.bus, j.repositoryID())
	if err != nil {
		return err
	}
	proposals, err := bus.GetBlob[*pawlv1.Proposals](ctx, j.bus, round.GetProposalsBlob())
	if err != nil {
		return err
	}
	lastRound := j.head.GetReconciliation().GetRound()
	usesLatestListing := proposals.GetListingBlob() == j.head.GetListingBlob()
	isReconciled := lastRound.GetId() == round.GetId()
	if proposals == nil || awaitsChange(round, outcome) || !usesLatestListing || isReconciled {
		return nil
	}

	isForced := round.GetForced() > lastRound.GetForced()
	hasSameProposals := round.GetProposalsBlob() == lastRound.GetProposalsBlob()
	if j.isBackingOff() && hasSameProposals && !isForced {
		return j.onlyForbidMerges(ctx, round, proposals)
	}
	if err := j.reconcileRound(ctx, round, proposals); err != nil {
		return err
	}
	return j.save(ctx)
}

// onlyForbidMerges stands in for a round during a back-off. The failure may be another pull request's, and GitLab may
// have started a pipeline that lacks the status. The failure that has started the back-off stays on record.
func (j *job) onlyForbidMerges(ctx context.Context, round *pawlv1.Round, proposals *pawlv1.Proposals) error {
	listing, err := bus.GetBlob[*pawlv1.PullRequests](ctx, j.bus, proposals.GetListingBlob())
	if err != nil {
		return err
	}
	var failures error
	if slices.ContainsFunc(proposals.GetProposals(), forbidsMerge) {
		failures = j.connectForgeAndClone(ctx)
		failures = errors.Join(failures, j.forbidMerges(ctx, round, proposals))
	}
	j.head.Reconciliation = &pawlv1.Tending{
		Round:           round,
		Error:           j.head.GetError(),
		MergesForbidden: failures == nil && listing.GetError() == "" && j.areMergesForbidden(proposals),
	}
	return j.save(ctx)
}

// awaitsChange reports whether the round has a change that has no outcome yet, or that turned out to be stale.
func awaitsChange(round *pawlv1.Round, outcome *pawlv1.Outcome) bool {
	if round.GetChangeBlob() == "" {
		return false
	}
	return outcome.GetRound().GetId() != round.GetId() || outcome.GetResult() == pawlv1.Result_RESULT_STALE
}

// roundResult is what came of a round's proposals.
type roundResult struct {
	// events has an entry for each proposal that has a pull request.
	events []*pawlv1.Deed
	// changedAny is true if something happened to at least one pull request.
	changedAny bool
	// lastStale is the error of the last proposal that has to be decided again, or nil.
	lastStale error
	// failures joins all other errors of git and of the forge.
	failures error
	// isQueueGuarded is true if the merge queue is known to follow the statuses that do not pass.
	isQueueGuarded bool
}

// reconcileRound carries out a round's proposals, and records the result in the head.
func (j *job) reconcileRound(ctx context.Context, round *pawlv1.Round, proposals *pawlv1.Proposals) error {
	result, err := j.runTasks(ctx, round, proposals)
	if err != nil {
		return err
	}
	reconciliation := &pawlv1.Tending{Round: round, Unfinished: result.lastStale != nil}
	if result.changedAny || reconciliation.GetUnfinished() {
		reconciliation.Streak = (j.head.GetReconciliation().GetStreak() + 1) % maxStreak
	}
	if reconciliation.GetUnfinished() && reconciliation.GetStreak() == 0 {
		reconciliation.Unfinished = false
		const message = "the pull requests' preconditions keep changing, or do not match what the forge has"
		result.failures = errors.Join(result.failures, fmt.Errorf("%s; most recently, %w", message, result.lastStale))
	}
	listing, err := bus.GetBlob[*pawlv1.PullRequests](ctx, j.bus, proposals.GetListingBlob())
	if err != nil {
		return err
	}
	// While the forge cannot be listed, a round only fails statuses. Its success does not end that failure.
	if result.failures != nil || listing.GetError() == "" {
		if err := j.recordAttempt(ctx, result.failures); err != nil {
			return err
		}
	}
	reconciliation.Error = j.head.GetError()
	isForgeKnown := result.isQueueGuarded && listing.GetError() == ""
	reconciliation.MergesForbidden = isForgeKnown && j.areMergesForbidden(proposals)
	j.head.Reconciliation = reconciliation
	reconciliation.DeedsBlob, err = j.bus.PutBlob(ctx, &pawlv1.Deeds{Deeds: result.events})
	return err
}

// runTasks runs a task for each proposal and announces what the task did. A task that fails does not stop the others,
// unless it has hit a rate limit. runTasks itself fails only if an announcement fails.
func (j *job) runTasks(ctx context.Context, round *pawlv1.Round, proposals *pawlv1.Proposals) (roundResult, error) {
	result := roundResult{failures: j.connectForgeAndClone(ctx)}
	_ = j.forbidMerges(ctx, round, proposals) // the queue is guarded again below
	if result.failures != nil {
		return result, nil
	}
	comments := j.quarantineCommentsFor(proposals.GetProposals())
	for _, proposal := range proposals.GetProposals() {
		t := j.newTask(round, proposal, proposals.GetFiles())
		t.otherListings = proposals.GetOtherListings()
		taskErr := t.run(ctx)
		if t.pull != nil {
			j.known[t.pull.GetNumber()] = t.pull
			event := &pawlv1.Deed{Kind: t.eventKind, Request: t.pull, Note: t.note}
			result.events = append(result.events, event)
			if err := j.announce(ctx, event); err != nil {
				return roundResult{}, err
			}
		}
		if t.eventKind != pawlv1.DeedKind_DEED_KIND_UNCHANGED {
			result.changedAny = true
		}
		if precondition.IsStale(taskErr) || errors.Is(taskErr, git.ErrMoved) {
			result.lastStale = taskErr
		} else if taskErr != nil {
			result.failures = errors.Join(result.failures, fmt.Errorf("%s: %w", proposal.GetKey(), taskErr))
		}
		if _, isLimited := errors.AsType[*forge.RateLimitError](taskErr); isLimited || ctx.Err() != nil {
			break
		}
	}
	mayPass := result.lastStale == nil && j.checker.CheckControlsAndExpiry(ctx, round, roundExpiry(round)) == nil
	queueErr := j.guardQueue(ctx, mayPass)
	result.isQueueGuarded = queueErr == nil
	result.failures = errors.Join(result.failures, queueErr)
	j.commentOnQuarantines(ctx, comments)
	return result, nil
}

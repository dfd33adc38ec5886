package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/retry"
)

const (
	// gitTimeout bounds one use of a branch, retries included.
	gitTimeout = 10 * time.Minute
	// maxLostRaces is how often one job lets other writers push first before it gives up.
	maxLostRaces = 100
	// maxTransientErrors is how many transient errors make one job give up.
	maxTransientErrors = 3
	firstRetryDelay    = 250 * time.Millisecond
	maxRetryDelay      = time.Second
)

// commitWithRetries writes a change to git. It tries again at once after a lost race, and after a short wait after a
// transient error.
func (w *writeAttempt) commitWithRetries(ctx context.Context, change *pawlv1.Change) (writeResult, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	branch, err := w.openBranch(ctx, w.round.GetRepository().GetId())
	if err != nil {
		return failedWrite(), err
	}
	defer func() { _ = branch.Close() }()

	var lostRaces, transientErrors int
	for {
		written, err := w.commitOnTip(ctx, branch, change)
		if errors.Is(err, git.ErrMoved) {
			lostRaces++
			if lostRaces == maxLostRaces {
				return written, fmt.Errorf("another push reached the branch first, %d times in a row", lostRaces)
			}
			continue
		}
		if err == nil || !isTransient(err) {
			return written, err
		}
		transientErrors++
		if transientErrors == maxTransientErrors {
			return written, err
		}
		delay := retry.BackOff(transientErrors, firstRetryDelay, maxRetryDelay)
		if waitErr := retry.Wait(ctx, w.clock, delay); waitErr != nil {
			return written, err
		}
	}
}

// isTransient reports whether a write that failed with err is worth repeating within the same job.
func isTransient(err error) bool {
	_, isUnreadable := errors.AsType[*precondition.UnreadableError](err)
	return !isUnreadable && !precondition.IsStale(err) && !isRefused(err) && !precondition.IsBusError(err)
}

func failedWrite() writeResult { return writeResult{result: pawlv1.Result_RESULT_FAILED} }

// commitOnTip fetches the tip, checks the whole change against it, and writes the change on that tip or not at all.
func (w *writeAttempt) commitOnTip(ctx context.Context, branch git.Branch, change *pawlv1.Change) (writeResult, error) {
	tip, err := branch.Tip(ctx)
	if err != nil {
		return failedWrite(), err
	}
	landedByRound, err := w.recoverPush(ctx, branch, tip)
	landed := landedByRound[w.round.GetId()]
	if err != nil || landed != nil {
		return writeResult{result: w.recoveredResult(), commits: landed}, err
	}
	drafts, err := w.checkAndDraft(ctx, branch, tip, change)
	if err != nil {
		return failedWrite(), err
	}
	w.preconditionsHeld = true
	if len(drafts) == 0 { // the change has only direct updates
		return writeResult{result: pawlv1.Result_RESULT_PATCHED}, nil
	}
	return w.push(ctx, branch, tip, drafts)
}

// checkAndDraft checks all of the change's preconditions, and returns its commits for tip.
func (w *writeAttempt) checkAndDraft(
	ctx context.Context, branch git.Branch, tip git.Tree, change *pawlv1.Change,
) ([]git.Draft, error) {
	if err := checkMaySkipReview(change); err != nil {
		return nil, err
	}
	claims, err := branch.Claims(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.checker.CheckClaims(w.round, claims); err != nil {
		return nil, err
	}
	drafter := edit.Drafter{Template: w.template, Round: w.round.GetId(), Store: w.storeMark, Time: w.clock.Now()}
	// Commits checks the preconditions on files before it edits any.
	drafts, err := drafter.Commits(tip, change)
	if err != nil {
		return nil, err
	}
	if err := w.checker.Repositories.Check(ctx, change.GetPreconditions()); err != nil {
		return nil, err
	}
	controlsErr := w.checker.CheckControlsAndExpiry(ctx, w.round, w.round.GetVoidAfter().AsTime())
	clustersErr := w.checker.CheckClusters(ctx, change.GetPreconditions())
	if err := errors.Join(controlsErr, clustersErr); err != nil {
		return nil, err
	}
	return drafts, nil
}

// checkMaySkipReview refuses an upgrade that only a person may merge. It allows a rollback, which must take back such
// an upgrade's edits even where there is no forge.
func checkMaySkipReview(change *pawlv1.Change) error {
	for _, update := range change.GetUpdates() {
		if edit.NeedsReview(update) && !update.GetRollback() {
			return &git.RefusedError{Reason: fmt.Sprintf(
				"%s %s needs an edit of its values, which Pawl proposes only in a pull request",
				update.GetName(), update.GetTo())}
		}
	}
	return nil
}

// push writes the drafts on top of tip and announces them. A pending push is on the bus from before the write until
// after the announcement.
func (w *writeAttempt) push(
	ctx context.Context, branch git.Branch, tip git.Tree, drafts []git.Draft,
) (writeResult, error) {
	fleet, err := w.loadFleet(ctx, w.round.GetRepository())
	if err != nil {
		return failedWrite(), err
	}
	if err := w.pendingPush.record(ctx, tip.Revision(), w.round.GetId()); err != nil {
		return failedWrite(), err
	}

	pushCtx, span := w.telemetry.Start(ctx, "push", attribute.Int("commits", len(drafts)))
	result, commits, err := branch.Write(pushCtx, drafts)
	span.Finish(err)
	if err != nil {
		intended := lists.Map(drafts, func(draft git.Draft) git.Commit {
			return git.Commit{Message: draft.Message, Time: draft.Time}
		})
		failed := failedWrite()
		failed.commits = describeByRound(fleet, intended)[w.round.GetId()]
		return failed, err
	}

	written := writeResult{result: result, commits: describeByRound(fleet, commits)[w.round.GetId()]}
	if result != pawlv1.Result_RESULT_EDITED {
		if err := w.announceCommits(ctx, w.round.GetId(), written.commits); err != nil {
			return written, err
		}
	}
	return written, w.pendingPush.clear(ctx)
}

// recoveredResult is the result of a write that an earlier attempt turns out to have made.
func (w *writeAttempt) recoveredResult() pawlv1.Result {
	if w.leavesCommitsUnpushed() {
		return pawlv1.Result_RESULT_COMMITTED
	}
	return pawlv1.Result_RESULT_PUSHED
}

// leavesCommitsUnpushed reports whether the repository is a local checkout in which Pawl commits without pushing.
func (w *writeAttempt) leavesCommitsUnpushed() bool {
	isCheckout := w.targets[w.round.GetRepository().GetId()].Directory != ""
	return isCheckout && !w.pushesCheckouts
}

package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/retry"
)

const (
	// firstFailureDelay starts the back-off after a transient error.
	firstFailureDelay = 5 * time.Second
	// firstRefusalDelay starts the back-off after a refusal. A refusal needs a person, so it is retried slowly,
	// whatever the scan interval is.
	firstRefusalDelay = 5 * time.Minute
	maxDelay          = 30 * time.Minute
	// maxStaleRounds ends a series of stale rounds, which would otherwise be a tight loop.
	maxStaleRounds  = 20
	maxReasonLength = 1000
)

// writeResult is what an attempt to write a change achieved.
type writeResult struct {
	result pawlv1.Result
	// commits describes the commits and direct updates that were made. After a failed push it describes the commits
	// that were intended.
	commits []*pawlv1.Commit
	// committedBeforePatches is true if commits were made and direct updates were then attempted.
	committedBeforePatches bool
	// readablePart is what was written of a change that rests on an unreadable repository, or nil.
	readablePart *pawlv1.Change
}

// attemptChange writes the round's change and returns the outcome. A failure of git or of a cluster is part of the
// outcome. The error is only for a failure of the bus or the end of ctx.
func (w *writeAttempt) attemptChange(ctx context.Context, previous *pawlv1.Outcome) (*pawlv1.Outcome, error) {
	change, err := bus.GetBlob[*pawlv1.Change](ctx, w.bus, w.round.GetChangeBlob())
	if err != nil {
		return nil, err
	}
	written, writeErr := w.writeReadablePart(ctx, change)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if precondition.IsBusError(writeErr) {
		return nil, writeErr
	}

	outcome := &pawlv1.Outcome{Round: w.round, Result: written.result, Time: timestamppb.New(w.clock.Now())}
	defer w.recordMetrics(ctx, outcome, len(written.commits))
	if writeErr == nil {
		w.logCommits(ctx, written.commits)
		outcome.CommitsBlob, err = w.bus.PutBlob(ctx, &pawlv1.Commits{Commits: written.commits})
		return outcome, err
	}

	outcome.PartlyWritten = written.committedBeforePatches || written.readablePart != nil
	intended := written.commits
	// If only a part of the change failed, written.commits lists what succeeded. That belongs in the outcome, and not
	// in the announcement of the failure.
	if outcome.GetPartlyWritten() || written.result == pawlv1.Result_RESULT_PATCHED {
		intended = nil
		outcome.CommitsBlob, err = w.bus.PutBlob(ctx, &pawlv1.Commits{Commits: written.commits})
		if err != nil {
			return nil, err
		}
	}
	// The scanner takes every update of the outcome's change for pushed, and its absence from git for a revert.
	if written.readablePart != nil {
		outcome.Round = proto.CloneOf(w.round)
		outcome.Round.ChangeBlob, err = w.bus.PutBlob(ctx, written.readablePart)
		if err != nil {
			return nil, err
		}
	}
	w.recordFailure(outcome, previous, writeErr)
	return outcome, w.reportFailure(ctx, outcome, change, intended)
}

// writeReadablePart writes a change. If another repository that it rests on cannot be read, it writes the updates that
// do not rest on that repository, and still returns the error.
func (w *writeAttempt) writeReadablePart(ctx context.Context, change *pawlv1.Change) (writeResult, error) {
	written, err := w.writeChange(ctx, change)
	unreadable, isUnreadable := errors.AsType[*precondition.UnreadableError](err)
	if !isUnreadable {
		return written, err
	}
	rest := precondition.WithoutRepository(change, unreadable.RepositoryID)
	if len(rest.GetUpdates()) == 0 {
		return written, err
	}
	written, restErr := w.writeReadablePart(ctx, rest)
	if written.readablePart == nil && (restErr == nil || written.committedBeforePatches) {
		written.readablePart = rest
	}
	return written, cmp.Or(restErr, err)
}

// writeChange makes a change's commits, and then its direct updates. The commits go first because a direct update
// changes what the clusters report, which would make the commits stale.
func (w *writeAttempt) writeChange(ctx context.Context, change *pawlv1.Change) (writeResult, error) {
	gitChange := &pawlv1.Change{Preconditions: change.GetPreconditions()}
	var directUpdates []*pawlv1.Update
	for _, update := range change.GetUpdates() {
		if update.GetLive() != nil {
			directUpdates = append(directUpdates, update)
		} else {
			gitChange.Updates = append(gitChange.Updates, update)
		}
	}

	written, gitErr := w.commitWithRetries(ctx, gitChange)
	// A branch that refuses commits does not stop direct updates, provided that the preconditions were checked.
	refusedAfterChecks := isRefused(gitErr) && w.preconditionsHeld
	mayPatch := gitErr == nil || refusedAfterChecks
	if len(directUpdates) == 0 || !mayPatch {
		return written, gitErr
	}
	patched, patchErr := w.applyDirectUpdates(ctx, directUpdates)
	if gitErr != nil {
		return written, errors.Join(gitErr, patchErr)
	}
	written.committedBeforePatches = len(written.commits) > 0
	written.commits = append(written.commits, patched...)
	return written, patchErr
}

func (w *writeAttempt) logCommits(ctx context.Context, commits []*pawlv1.Commit) {
	for _, commit := range commits {
		w.log.InfoContext(ctx, commit.GetSubject(),
			"repository", w.round.GetRepository().GetName(),
			"commit", text.ShortHash(commit.GetHash()),
			"clusters", text.List(commit.GetClusters(), 5))
	}
}

// recordFailure sets the outcome's result, reason, failure count and retry time from the error of a write.
func (w *writeAttempt) recordFailure(outcome, previous *pawlv1.Outcome, err error) {
	outcome.Reason = failureReason(err)
	outcome.Failures = previous.GetFailures() + 1
	outcome.FailingSince = cmp.Or(previous.GetFailingSince(), outcome.GetTime())
	isStale := precondition.IsStale(err)
	firstDelay := firstFailureDelay
	switch {
	case isStale && outcome.GetFailures()%maxStaleRounds != 0:
		outcome.Result = pawlv1.Result_RESULT_STALE
		return // the next round follows at once, without a back-off
	case isStale:
		outcome.Result = pawlv1.Result_RESULT_FAILED
		outcome.Reason = fmt.Sprintf("the files that the updates depend on keep changing; most recently, %v", err)
	case isRefused(err):
		outcome.Result = pawlv1.Result_RESULT_REFUSED
		firstDelay = firstRefusalDelay
	default:
		outcome.Result = pawlv1.Result_RESULT_FAILED
	}
	outcome.RetryAt = w.retryTime(outcome.GetFailures(), firstDelay)
}

// reportFailure logs a failed outcome, and announces it if people need to know of it.
func (w *writeAttempt) reportFailure(
	ctx context.Context, outcome *pawlv1.Outcome, change *pawlv1.Change, intended []*pawlv1.Commit,
) error {
	log := w.log.With("repository", w.round.GetRepository().GetName(), "reason", outcome.GetReason())
	if outcome.GetResult() == pawlv1.Result_RESULT_STALE {
		log.InfoContext(ctx, "the change is stale; deciding again")
		return nil
	}
	log.WarnContext(ctx, "cannot write", "retry", outcome.GetRetryAt().AsTime().Format(time.RFC3339))
	if outcome.GetResult() == pawlv1.Result_RESULT_FAILED && outcome.GetFailures() < w.failuresToAnnounce {
		return nil
	}
	return w.announceFailure(ctx, outcome, change, intended)
}

// retryTime returns the end of the back-off after a number of failures in a row.
func (c *Controller) retryTime(failures int32, firstDelay time.Duration) *timestamppb.Timestamp {
	delay := retry.BackOff(int(failures), firstDelay, maxDelay)
	return timestamppb.New(c.clock.Now().Add(delay))
}

// failureReason returns an error's text as one line that is short enough to store.
func failureReason(err error) string { return text.Cut(text.Line(err.Error()), maxReasonLength) }

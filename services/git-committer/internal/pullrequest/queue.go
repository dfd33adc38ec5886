package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// A merge queue tests a commit of its own for each entry. That commit has the entry's pull request and all that are
// ahead of it, so it gets the worst of their statuses.

// guardQueue makes the merge queue follow the statuses of Pawl's pull requests. Without mayPass, no commit gets a
// passing status. The error is nil unless a merge may go ahead that should not.
func (j *job) guardQueue(ctx context.Context, mayPass bool) error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(j.known)), isOpen) || j.remote.base == "" {
		return nil
	}
	isForbidding := slices.ContainsFunc(slices.Collect(maps.Values(j.statuses)), func(status forge.Check) bool {
		return status.Result != forge.Passed
	})
	const subject = "the statuses in the merge queue"
	if !isForbidding {
		bus.OptionalWrites.Record(ctx, j.bus, j.repositoryID(), subject, j.followStatuses(forge.Optional(ctx), mayPass))
		return nil
	}
	if err := j.followStatuses(ctx, mayPass); err != nil {
		return fmt.Errorf("%s: %w", subject, err)
	}
	return nil
}

func (j *job) followStatuses(ctx context.Context, mayPass bool) error {
	entries, err := j.remote.forge.Queue(ctx, j.remote.base)
	if err != nil || len(entries) == 0 {
		return err
	}
	var failures error
	if mayPass {
		_, failures = j.isStatusRequired(ctx)
	}
	// All pull requests leave before any commit fails, so that the queue does not blame those behind them.
	statuses := make([]forge.Check, len(entries))
	worst := notPawls
	for i, entry := range entries {
		status, err := j.statusOfEntry(ctx, entry)
		failures = errors.Join(failures, err)
		if status.Result == forge.Failed && j.mayDequeue(entry) {
			failures = errors.Join(failures, j.remote.forge.Dequeue(ctx, entry.Number))
		}
		worst = worseStatus(worst, status)
		statuses[i] = worst
	}
	for i, entry := range entries {
		if mayPass || statuses[i].Result != forge.Passed {
			failures = errors.Join(failures, j.setTrialStatus(ctx, entry, statuses[i]))
		}
	}
	return failures
}

// passFrontOfQueue passes the commits that have only other people's pull requests. The rest wait for guardQueue, which
// comes after a round has decided on Pawl's own.
func (j *job) passFrontOfQueue(ctx context.Context) error {
	entries, err := j.remote.forge.Queue(ctx, j.remote.base)
	if err != nil {
		return err
	}
	worst := notPawls
	for _, entry := range entries {
		if j.findQueuedPull(entry) != nil {
			break
		}
		status, err := j.statusOfEntry(ctx, entry)
		if err != nil {
			return err
		}
		worst = worseStatus(worst, status)
		if err := j.setTrialStatus(ctx, entry, worst); err != nil {
			return err
		}
	}
	return nil
}

// findQueuedPull returns this fleet's open pull request that an entry is, or whose commit it has, or nil.
func (j *job) findQueuedPull(entry forge.QueueEntry) *pawlv1.PullRequest {
	if pull := j.known[int32(entry.Number)]; isOpen(pull) {
		return pull
	}
	for _, pull := range j.known {
		if isOpen(pull) && entry.Commit != "" && pull.GetCommit() == entry.Commit {
			return pull
		}
	}
	return nil
}

// mayDequeue reports whether an entry is of the kind that autoMerge adds to the queue. Only a person adds the others,
// and the branch's protection decides whether their status counts.
func (j *job) mayDequeue(entry forge.QueueEntry) bool {
	pull := j.known[int32(entry.Number)]
	marker := pull.GetMarker()
	return isOpen(pull) && !marker.GetEdited() && !marker.GetFix() && !marker.GetDraft()
}

// statusOfEntry returns the status of an entry's own pull request. With an error, the status is pending.
func (j *job) statusOfEntry(ctx context.Context, entry forge.QueueEntry) (forge.Check, error) {
	own := j.findQueuedPull(entry)
	commit := cmp.Or(entry.Commit, own.GetCommit())
	if status, isDecided := j.statuses[own.GetNumber()]; isDecided && commit == own.GetCommit() {
		return status, nil
	}
	if commit == "" {
		return notPawls, nil
	}
	pull := forge.PullRequest{Number: entry.Number, Head: own.GetBranch(), Commit: commit}
	status, err := j.remote.forge.FindStatus(ctx, pull, statusName)
	switch {
	case err == nil && status != nil:
		return *status, nil
	case err == nil && own == nil:
		return notPawls, nil
	}
	return awaitsDecision, err
}

// worseStatus returns the status that does more against a merge. Of two that pass, it prefers that of Pawl's update.
func worseStatus(first, second forge.Check) forge.Check {
	order := []forge.Result{forge.Passed, forge.Pending, forge.Failed}
	if first == notPawls || slices.Index(order, second.Result) > slices.Index(order, first.Result) {
		return second
	}
	return first
}

// setTrialStatus sets the status of an entry's commit. A passing status is set only where something waits for it.
func (j *job) setTrialStatus(ctx context.Context, entry forge.QueueEntry, wanted forge.Check) error {
	if entry.Trial.Commit == "" {
		return nil
	}
	current, err := j.remote.forge.FindStatus(ctx, entry.Trial, statusName)
	if wanted.Result == forge.Passed {
		// A failed commit stays failed: the queue drops it, and the failure may be another fleet's.
		isMissing := current == nil && j.head.GetStatusRequired()
		isAwaited := isMissing || (current != nil && current.Result == forge.Pending)
		if err != nil || !isAwaited {
			return err
		}
	} else if current != nil && (current.Result == wanted.Result || current.Result == forge.Failed) {
		return nil
	}
	return j.remote.forge.SetCheck(ctx, entry.Trial, wanted)
}

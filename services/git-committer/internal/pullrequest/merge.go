package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
)

// mergeTimeout keeps a merge that waits for a rate limit from going ahead long after its preconditions were checked.
const mergeTimeout = 30 * time.Second

// autoMerge merges the pull request if its merge status and its checks allow that, and otherwise says why not in
// t.note. It checks the preconditions again on the newest base, and has the forge merge exactly Pawl's commit at tip.
func (t *task) autoMerge(ctx context.Context, tip bare.BranchTip) error {
	if t.needsReview() {
		t.note = "only a person merges an update that needs an edit of the values"
		return nil
	}
	if mergeStatus := t.proposal.GetMergeStatus(); !mergeStatus.GetClear() {
		t.note = mergeStatus.GetReason()
		return nil
	}
	checks, err := t.remote.forge.Checks(ctx, t.forgePull())
	t.note = t.reasonToAwaitChecks(checks, tip)
	if err != nil || t.note != "" {
		return err
	}
	if err := t.checkOtherRepositories(ctx); err != nil {
		return err
	}
	if _, err := t.clone.Tip(ctx); err != nil {
		return err
	}
	commit, isCurrent, err := t.draftAndCompare(ctx, tip)
	if err != nil {
		return err
	}
	if !isCurrent {
		return errBaseMoved
	}

	mergeCtx, cancel := context.WithTimeout(ctx, min(mergeTimeout, t.clock.Until(t.expiry())))
	defer cancel()
	err = t.remote.forge.Merge(mergeCtx, t.forgePull())
	if errors.Is(err, forge.ErrQueued) {
		t.note = err.Error()
		return nil
	}
	if refusal, isRefused := errors.AsType[*forge.UnmergeableError](err); isRefused {
		return t.handleMergeRefusal(ctx, refusal, tip, commit)
	}
	if err != nil {
		return err
	}
	return t.recordMerge(ctx, tip)
}

// needsReview reports whether only a person may merge the pull request, whatever the proposal asks for.
func (t *task) needsReview() bool {
	marker := t.proposal.GetMarker()
	updates := t.proposal.GetChange().GetUpdates()
	return marker.GetFix() || marker.GetDraft() || slices.ContainsFunc(updates, edit.NeedsReview)
}

// reasonToAwaitChecks says which checks keep the commit at tip from being merged, or returns "".
func (t *task) reasonToAwaitChecks(checks []forge.Check, tip bare.BranchTip) string {
	// Pawl's own status has passed by now, and does not count as a check. The result is compared too, because a CI job
	// that runs "pawl check" may have the same name.
	checks = slices.DeleteFunc(checks, func(check forge.Check) bool {
		return check.Name == statusName && check.Result == forge.Passed
	})
	const maxNames = 5
	if failed := checkNames(checks, forge.Failed); len(failed) > 0 {
		return "checks have failed: " + text.List(failed, maxNames)
	}
	if running := checkNames(checks, forge.Pending); len(running) > 0 {
		return "checks are running: " + text.List(running, maxNames)
	}
	wait := t.config.PullRequests.AwaitChecks.Std()
	if len(checks) == 0 && t.clock.Since(tip.Time) < wait {
		return fmt.Sprintf(
			"it has no checks yet, and is merged without checks if none has appeared %s after its commit", wait)
	}
	return ""
}

// checkNames returns the distinct names of the checks that have a result, sorted and shortened for display.
func checkNames(checks []forge.Check, result forge.Result) []string {
	const maxNameLength = 100
	var names []string
	for _, check := range checks {
		if check.Result == result {
			names = append(names, text.Cut(text.Line(check.Name), maxNameLength))
		}
	}
	return lists.Set(names)
}

// handleMergeRefusal notes why the forge refused to merge, and rebuilds the branch on the base's tip if that can help.
func (t *task) handleMergeRefusal(
	ctx context.Context, refusal *forge.UnmergeableError, tip bare.BranchTip, commit proposedCommit,
) error {
	t.note = "the forge will not merge it: " + refusal.Reason
	if !refusal.IsBehind || tip.Parent == t.clone.LastTip().Revision() {
		return nil
	}
	if err := t.replaceCommit(ctx, tip, commit); err != nil {
		return err
	}
	t.note = "its branch was rebuilt on the tip of the base, as the forge requires"
	return t.setProposedStatus(ctx)
}

// recordMerge records a merge, deletes the branch, and fetches the new base for the next task. If the forge does not
// confirm the merge yet, the next listing announces it.
func (t *task) recordMerge(ctx context.Context, tip bare.BranchTip) error {
	current, err := t.remote.forge.Get(ctx, int(t.pull.GetNumber()))
	if err != nil {
		return err
	}
	if current.State != forge.Merged {
		return nil
	}
	t.recordNewState(current)
	t.deleteBranch(ctx, t.pull.GetBranch(), tip)
	_, err = t.clone.Tip(ctx)
	return err
}

package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// statusName is what a branch's protection names to require Pawl's status.
const statusName = "pawl"

// mergeTimeout keeps a merge that waits out a rate limit from being made on old grounds.
const mergeTimeout = 30 * time.Second

func (e *errand) onForge() forge.Request {
	return forge.Request{Number: int(e.request.GetNumber()), Head: e.request.GetBranch(), Commit: e.request.GetCommit(), Base: e.site.base}
}

func (e *errand) setStatus(ctx context.Context) error {
	return e.setStatusTo(ctx, e.proposal.GetMergeStatus())
}

// setStatusTo asks first, as a single command remembers nothing and a commit may have only so many.
func (e *errand) setStatusTo(ctx context.Context, clearance *pawlv1.MergeStatus) error {
	wanted := forge.Check{Name: statusName, Description: text.Cut(sanitize.Line(clearance.GetReason()), forge.MaxDescription), Result: forge.Failed}
	if clearance.GetClear() {
		wanted.Result = forge.Passed
	}
	digest := text.HashID(e.request.GetCommit(), fmt.Sprint(wanted))
	if clearance == nil || e.head.GetStatuses()[e.request.GetNumber()] == digest {
		return nil
	}
	if clearance.GetClear() {
		if err := e.grounds.Controls(ctx, e.round, e.voidAfter()); err != nil {
			return err
		}
	}
	// Some tokens may set a status and not read the checks.
	if checks, _ := e.site.forge.Checks(ctx, e.onForge()); !slices.Contains(checks, wanted) {
		if err := e.site.forge.SetCheck(ctx, e.onForge(), wanted); err != nil {
			return fmt.Errorf("setting its commit status: %w", err)
		}
	}
	if e.head.Statuses == nil {
		e.head.Statuses = map[int32]string{}
	}
	e.head.Statuses[e.request.GetNumber()] = digest
	return nil
}

// awaited says which checks keep a commit from being merged, or returns "".
func (e *errand) awaited(checks []forge.Check, side bare.Side) string {
	// Pawl's own has passed by now. A job that runs pawl check may well have the same name.
	checks = slices.DeleteFunc(checks, func(check forge.Check) bool { return check.Name == statusName && check.Result == forge.Passed })
	for _, kind := range []struct {
		result forge.Result
		words  string
	}{{forge.Failed, "checks have failed: "}, {forge.Pending, "checks are running: "}} {
		if some := slices.DeleteFunc(slices.Clone(checks), func(check forge.Check) bool { return check.Result != kind.result }); len(some) > 0 {
			return kind.words + text.List(lists.Set(lists.Map(some, func(check forge.Check) string { return text.Cut(text.Line(check.Name), 100) })), 5)
		}
	}
	if wait := e.Config.PullRequests.AwaitChecks.Std(); len(checks) == 0 && e.Clock.Since(side.Time) < wait {
		return fmt.Sprintf("it has no checks yet, and is merged without if none has come %s after its commit", wait)
	}
	return ""
}

// merge checks the grounds once more, on the newest tip, and has the forge merge just the commit that Pawl made.
func (e *errand) merge(ctx context.Context, side bare.Side) error {
	if clearance := e.proposal.GetMergeStatus(); !clearance.GetClear() {
		e.note = clearance.GetReason()
		return nil
	}
	checks, err := e.site.forge.Checks(ctx, e.onForge())
	e.note = e.awaited(checks, side)
	if err != nil || e.note != "" {
		return err
	}
	if _, err := e.clone.Tip(ctx); err != nil {
		return err
	}
	commit, edits, isCurrent, err := e.compare(ctx, side)
	if err != nil {
		return err
	}
	if !isCurrent {
		return &edit.StaleError{Reason: "the branch has moved"}
	}
	prompt, cancel := context.WithTimeout(ctx, min(mergeTimeout, e.Clock.Until(e.voidAfter())))
	defer cancel()
	err = e.site.forge.Merge(prompt, e.onForge())
	if refusal, isRefused := errors.AsType[*forge.UnmergeableError](err); isRefused {
		e.note = "the forge will not merge it: " + refusal.Reason
		if !refusal.IsBehind || side.Parent == e.clone.Last().Revision() {
			return nil
		}
		side, err = e.push(ctx, e.request.GetBranch(), side, commit, edits)
		if err != nil {
			return err
		}
		e.request.Commit = side.Hash
		e.note = "it was rebuilt on the tip, as the forge asks"
		return e.setStatus(ctx)
	}
	if err != nil {
		return err
	}
	return e.recordMerge(ctx, side)
}

// recordMerge leaves it to the next survey to announce a merge that the forge cannot confirm yet.
func (e *errand) recordMerge(ctx context.Context, side bare.Side) error {
	now, err := e.site.forge.Get(ctx, int(e.request.GetNumber()))
	if err == nil && now.State == forge.Merged {
		e.record(now)
		e.tidy(ctx, side)
		_, err = e.clone.Tip(ctx)
	}
	return err
}

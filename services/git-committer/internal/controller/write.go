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
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

const (
	writeTimeout = 10 * time.Minute
	maxRaces     = 100
	maxFaults    = 3
	firstRetry   = 250 * time.Millisecond
)

// writer is one job's dealings with one repository.
type writer struct {
	*committer
	round  *pawlv1.Round
	cursor *cursor
	// hasChecked is true once the change's grounds have been seen to hold.
	hasChecked bool
}

// open fails without refusing, as the next replica may have a newer configuration.
func (w *writer) open(ctx context.Context, id string) (git.Branch, error) {
	target, known := w.targets[id]
	switch {
	case !known:
		return nil, errors.New("the repository is not in git-committer's configuration")
	case w.Mode.DryRun:
		return nil, errors.New("git-committer is configured with dryRun")
	}
	return w.opener.Branch(ctx, target)
}

// write returns the commits that were made, or on failure those that would have been.
func (w *writer) write(ctx context.Context, change *pawlv1.Change) (pawlv1.Result, []*pawlv1.Commit, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	branch, err := w.open(ctx, w.round.GetRepository().GetId())
	if err != nil {
		return pawlv1.Result_RESULT_FAILED, nil, err
	}
	defer func() { _ = branch.Close() }()
	for races, faults := 0, 0; ; {
		result, commits, err := w.writeOnTip(ctx, branch, change)
		_, stale := errors.AsType[*edit.StaleError](err)
		_, refused := errors.AsType[*git.RefusedError](err)
		_, onBus := errors.AsType[precondition.BusError](err)
		if errors.Is(err, git.ErrMoved) {
			races++
			if races < maxRaces {
				continue
			}
			return result, commits, fmt.Errorf("others pushed first %d times in a row", races)
		}
		faults++
		if err == nil || stale || refused || onBus || faults == maxFaults ||
			httpclient.Wait(ctx, w.Clock, httpclient.BackOff(faults, firstRetry, time.Second)) != nil {
			return result, commits, err
		}
	}
}

// writeOnTip checks the whole change against one tip, and writes it on that tip or not at all.
func (w *writer) writeOnTip(ctx context.Context, branch git.Branch, change *pawlv1.Change) (pawlv1.Result, []*pawlv1.Commit, error) {
	const failed = pawlv1.Result_RESULT_FAILED
	tip, err := branch.Tip(ctx)
	if err != nil {
		return failed, nil, err
	}
	landed, err := w.settle(ctx, branch, tip)
	if own := landed[w.round.GetId()]; err != nil || own != nil {
		return w.landedResult(), own, err
	}
	if err := w.checkClaims(ctx, branch); err != nil {
		return failed, nil, err
	}
	drafter := edit.Drafter{Template: w.template, Round: w.round.GetId(), Store: w.StoreMark(), Time: w.Clock.Now()}
	drafts, err := drafter.Commits(tip, change)
	if err != nil {
		return failed, nil, err
	}
	if err := errors.Join(w.grounds.Controls(ctx, w.round, w.round.GetVoidAfter().AsTime()), w.grounds.Clusters(ctx, change.GetPreconditions())); err != nil {
		return failed, nil, err
	}
	w.hasChecked = true
	if len(drafts) == 0 {
		return pawlv1.Result_RESULT_PATCHED, nil, nil
	}
	fleet, err := w.fleet(ctx)
	if err != nil {
		return failed, nil, err
	}
	if err := w.cursor.open(ctx, tip.Revision(), w.round.GetId()); err != nil {
		return failed, nil, err
	}
	pushing, span := w.Telemetry.Start(ctx, "push", attribute.Int("commits", len(drafts)))
	result, made, err := branch.Write(pushing, drafts)
	span.Finish(err)
	if err != nil {
		intended := lists.Map(drafts, func(d git.Draft) git.Commit { return git.Commit{Message: d.Message, Time: d.Time} })
		return failed, describe(fleet, intended)[w.round.GetId()], err
	}
	commits := describe(fleet, made)[w.round.GetId()]
	if result != pawlv1.Result_RESULT_EDITED {
		err = w.announceCommits(ctx, w.round.GetId(), commits)
	}
	if err == nil {
		err = w.cursor.close(ctx)
	}
	return result, commits, err
}

// landedResult is the result of a write that turns out to have been made already.
func (w *writer) landedResult() pawlv1.Result {
	if w.targets[w.round.GetRepository().GetId()].Directory != "" && !w.Mode.PushesCheckout() {
		return pawlv1.Result_RESULT_COMMITTED
	}
	return pawlv1.Result_RESULT_PUSHED
}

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
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

const (
	// A refusal needs a person, so it is retried slowly, whatever the interval.
	firstRefusalDelay = 5 * time.Minute
	firstFailureDelay = 5 * time.Second
	maxDelay          = 30 * time.Minute
	// maxStale ends a run of stale rounds, which would otherwise be a tight loop.
	maxStale = 20
	// A failure that may pass is worth telling people of once it has lasted this many rounds.
	failuresToAnnounce = 3
	maxReason          = 1000
)

// look settles any push whose fate is unknown, and writes the latest round's change
// unless it has an outcome already.
func (c *committer) look(ctx context.Context, id string) error {
	round, roundErr := bus.Rounds.Get(ctx, c.Bus, id)
	previous, revision, outcomeErr := bus.Outcomes.GetRevision(ctx, c.Bus, id)
	cursor, cursorErr := loadCursor(ctx, c.Bus, id)
	if err := errors.Join(roundErr, outcomeErr, cursorErr, c.settlePatches(ctx, id)); err != nil {
		return err
	}
	w := &writer{committer: c, round: round, cursor: cursor}
	isDue := round.GetChangeBlob() != "" && previous.GetRound().GetId() != round.GetId()
	resting := c.Clock.Now().Before(previous.GetRetryAt().AsTime()) && round.GetForced() <= previous.GetRound().GetForced() &&
		round.GetChangeBlob() == previous.GetRound().GetChangeBlob()
	if (!isDue || resting) && cursor.inDoubtAt(round.GetRevision()) {
		if err := w.settleOnly(ctx, id); err != nil {
			return err
		}
	}
	if !isDue {
		return w.passOn(ctx)
	}
	// The scanner reads the branch again after each push, and learns of the push from its outcome. A round from
	// before then would repeat an update that a force push has removed. Sweeps and revisions share one counter.
	if previous.GetResult() == pawlv1.Result_RESULT_PUSHED && round.GetSweep() < revision && !c.Mode.Once {
		return nil
	}
	outcome := proto.CloneOf(previous)
	if resting {
		outcome.Round = round
	} else {
		change, err := bus.GetBlob[*pawlv1.Change](ctx, c.Bus, round.GetChangeBlob())
		if err != nil {
			return err
		}
		outcome, err = w.attempt(ctx, change, previous)
		if err != nil {
			return err
		}
	}
	if _, err := bus.Outcomes.Swap(ctx, c.Bus, id, outcome, revision); err != nil {
		return err
	}
	return w.passOn(ctx)
}

// passOn has the round's pull requests seen to, now that its change has an outcome.
func (w *writer) passOn(ctx context.Context) error {
	if w.round.GetProposalsBlob() == "" {
		return nil
	}
	return w.Bus.Enqueue(ctx, bus.ReconcilePullRequests, w.round.GetRepository().GetId())
}

// attempt writes a change. Its error is the bus's or the context's; git's is in the outcome.
func (w *writer) attempt(ctx context.Context, change *pawlv1.Change, previous *pawlv1.Outcome) (*pawlv1.Outcome, error) {
	result, commits, inGit, err := w.deliver(ctx, change)
	if _, onBus := errors.AsType[precondition.BusError](err); onBus || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	outcome := &pawlv1.Outcome{Round: w.round, Result: result, Time: timestamppb.New(w.Clock.Now())}
	defer func() { w.count(ctx, outcome, commits) }()
	log := w.Log.With("repository", w.round.GetRepository().GetName())
	if err == nil {
		for _, commit := range commits {
			log.InfoContext(ctx, commit.GetSubject(), "commit", text.ShortHash(commit.GetHash()), "clusters", text.List(commit.GetClusters(), 5))
		}
		outcome.CommitsBlob, err = w.Bus.PutBlob(ctx, &pawlv1.Commits{Commits: commits})
		return outcome, err
	}
	// After a patch has failed, the commits are those that were made, and not those that would have been.
	outcome.PartlyWritten = inGit
	if inGit || result == pawlv1.Result_RESULT_PATCHED {
		var fault error
		outcome.CommitsBlob, fault = w.Bus.PutBlob(ctx, &pawlv1.Commits{Commits: commits})
		if fault != nil {
			return nil, fault
		}
		commits = nil
	}
	w.classify(outcome, previous, err)
	if outcome.GetResult() == pawlv1.Result_RESULT_STALE {
		log.InfoContext(ctx, "judging again", "reason", outcome.GetReason())
		return outcome, nil
	}
	log.WarnContext(ctx, "cannot write", "reason", outcome.GetReason(), "retry", outcome.GetRetryAt().AsTime().Format(time.RFC3339))
	if outcome.GetResult() == pawlv1.Result_RESULT_FAILED && outcome.GetFailures() < failuresToAnnounce && !w.Mode.Once {
		return outcome, nil
	}
	// The id makes one notice of a whole run of failures, unless what is due changes.
	parts := []string{w.Bus.StoreID, w.round.GetRepository().GetId(), outcome.GetFailingSince().AsTime().String()}
	for _, update := range change.GetUpdates() {
		parts = append(parts, update.GetPinId(), update.GetTo())
	}
	return outcome, w.announceFailure(ctx, change, &pawlv1.Event{
		Id: text.HashID(parts...), Kind: pawlv1.EventKind_EVENT_KIND_WRITE_FAILED, RoundId: w.round.GetId(),
		Commits: commits, Reason: outcome.GetReason(),
	})
}

func (w *writer) classify(outcome, previous *pawlv1.Outcome, err error) {
	outcome.Reason = text.Cut(text.Line(err.Error()), maxReason)
	outcome.Failures = previous.GetFailures() + 1
	outcome.FailingSince = cmp.Or(previous.GetFailingSince(), outcome.GetTime())
	_, stale := errors.AsType[*edit.StaleError](err)
	_, refused := errors.AsType[*git.RefusedError](err)
	first := firstFailureDelay
	switch {
	case stale && outcome.GetFailures()%maxStale != 0:
		outcome.Result = pawlv1.Result_RESULT_STALE
		return
	case stale:
		outcome.Result = pawlv1.Result_RESULT_FAILED
		outcome.Reason = fmt.Sprintf("the files that the updates rest on keep changing; last, %v", err)
	case refused:
		outcome.Result = pawlv1.Result_RESULT_REFUSED
		first = firstRefusalDelay
	default:
		outcome.Result = pawlv1.Result_RESULT_FAILED
	}
	outcome.RetryAt = timestamppb.New(w.Clock.Now().Add(httpclient.BackOff(int(outcome.GetFailures()), first, maxDelay)))
}

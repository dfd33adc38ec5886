package controller

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// claimAndLook is the job that a round queues: it makes the round's claim, and then writes the round's change.
func (c *committer) claimAndLook(ctx context.Context, id string) error {
	round, err := bus.Rounds.Get(ctx, c.Bus, id)
	if err != nil {
		return err
	}
	w := &writer{committer: c, round: round}
	if err := w.keepClaim(ctx, id); err != nil {
		return err
	}
	return c.look(ctx, id)
}

// keepClaim makes the claim that the round asks for, if any. A server may refuse refs outside refs/heads, so a
// failure does not stop the round's change: other writers then go by the commits' trailers.
func (w *writer) keepClaim(ctx context.Context, id string) error {
	if w.round.GetClaim() == nil {
		return nil
	}
	previous, revision, err := bus.Claims.GetRevision(ctx, w.Bus, id)
	if err != nil || previous.GetRoundId() == w.round.GetId() {
		return err
	}
	outcome := proto.CloneOf(previous)
	if w.isClaimDue(previous) {
		outcome = w.attemptClaim(ctx, id, previous)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	outcome.RoundId = w.round.GetId()
	_, err = bus.Claims.Swap(ctx, w.Bus, id, outcome, revision)
	return err
}

func (w *writer) isClaimDue(previous *pawlv1.ClaimResult) bool {
	if previous.GetError() == "" {
		return previous.GetSweep() != w.round.GetSweep() || !proto.Equal(previous.GetClaim(), w.round.GetClaim())
	}
	return w.round.GetForced() > previous.GetForced() || !w.Clock.Now().Before(previous.GetRetryAt().AsTime())
}

func (w *writer) attemptClaim(ctx context.Context, id string, previous *pawlv1.ClaimResult) *pawlv1.ClaimResult {
	outcome := &pawlv1.ClaimResult{Claim: w.round.GetClaim(), Sweep: w.round.GetSweep(), Forced: w.round.GetForced()}
	err := w.writeClaim(ctx, id)
	// After a lost race the next scan shows who has won it.
	if err == nil || errors.Is(err, git.ErrMoved) || ctx.Err() != nil {
		return outcome
	}
	first := firstFailureDelay
	if _, isRefused := errors.AsType[*git.RefusedError](err); isRefused {
		first = firstRefusalDelay
	}
	outcome.Error = text.Cut(text.Line(err.Error()), maxReason)
	outcome.Failures = previous.GetFailures() + 1
	outcome.RetryAt = timestamppb.New(w.Clock.Now().Add(httpclient.BackOff(int(outcome.GetFailures()), first, maxDelay)))
	if previous.GetError() == "" {
		w.Log.WarnContext(ctx, "cannot push to refs/pawl/writers, so other writers see this one only by its commits",
			"repository", w.round.GetRepository().GetName(), "error", outcome.GetError())
	}
	return outcome
}

func (w *writer) writeClaim(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	branch, err := w.open(ctx, id)
	if err != nil {
		return err
	}
	defer func() { _ = branch.Close() }()
	if _, err := branch.Tip(ctx); err != nil {
		return err
	}
	own := w.round.GetClaim()
	claims, err := branch.Claims(ctx)
	if err != nil || claim.IsMade(claims, own) {
		return err
	}
	// Only the claims that the round was judged on may be replaced.
	if claim.HasNew(claims, w.round.GetClaims(), own.GetStore()) {
		return git.ErrMoved
	}
	return branch.Claim(ctx, own, claims, w.Clock.Now())
}

// checkClaims returns a draft.StaleError if another writer has claimed the branch since the round was judged.
func (w *writer) checkClaims(ctx context.Context, branch git.Branch) error {
	claims, err := branch.Claims(ctx)
	return cmp.Or(err, w.grounds.Claims(w.round, claims))
}

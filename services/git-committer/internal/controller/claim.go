package controller

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
)

// reconcileClaim pushes the claim that the latest round asks for, if any, and stores the result. A server may refuse
// refs outside refs/heads, so a failed claim does not stop the round's change. Other writers then recognise this
// writer only by its commits' trailers.
func (c *Controller) reconcileClaim(ctx context.Context, repositoryID string) error {
	round, err := bus.Rounds.Get(ctx, c.bus, repositoryID)
	if err != nil {
		return err
	}
	if round.GetClaim() == nil {
		return nil
	}
	previous, revision, err := bus.Claims.GetRevision(ctx, c.bus, repositoryID)
	if err != nil {
		return err
	}
	if previous.GetRoundId() == round.GetId() {
		return nil
	}
	result := proto.CloneOf(previous)
	if c.shouldAttemptClaim(round, previous) {
		result = c.attemptClaim(ctx, repositoryID, round, previous)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	result.RoundId = round.GetId()
	_, err = bus.Claims.Swap(ctx, c.bus, repositoryID, result, revision)
	return err
}

// shouldAttemptClaim reports whether the round's claim needs a new attempt, given the result of the previous attempt.
func (c *Controller) shouldAttemptClaim(round *pawlv1.Round, previous *pawlv1.ClaimResult) bool {
	if previous.GetError() != "" {
		isForced := round.GetForced() > previous.GetForced()
		return isForced || !c.clock.Now().Before(previous.GetRetryAt().AsTime())
	}
	// Later rounds of the same scan generation cannot see the pushed claim yet, so they ask for it again.
	isRepeat := previous.GetSweep() == round.GetSweep() && proto.Equal(previous.GetClaim(), round.GetClaim())
	return !isRepeat
}

func (c *Controller) attemptClaim(
	ctx context.Context, repositoryID string, round *pawlv1.Round, previous *pawlv1.ClaimResult,
) *pawlv1.ClaimResult {
	result := &pawlv1.ClaimResult{Claim: round.GetClaim(), Sweep: round.GetSweep(), Forced: round.GetForced()}
	err := c.pushClaim(ctx, repositoryID, round)
	// A lost race is not a failure: the next scan shows which writer won.
	if err == nil || errors.Is(err, git.ErrMoved) || ctx.Err() != nil {
		return result
	}
	firstDelay := firstFailureDelay
	if isRefused(err) {
		firstDelay = firstRefusalDelay
	}
	result.Error = failureReason(err)
	result.Failures = previous.GetFailures() + 1
	result.RetryAt = c.retryTime(result.GetFailures(), firstDelay)
	if previous.GetError() == "" {
		c.log.WarnContext(ctx, "cannot push to refs/pawl/writers, so other writers see this one only by its commits",
			"repository", round.GetRepository().GetName(), "error", result.GetError())
	}
	return result
}

func (c *Controller) pushClaim(ctx context.Context, repositoryID string, round *pawlv1.Round) error {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	branch, err := c.openBranch(ctx, repositoryID)
	if err != nil {
		return err
	}
	defer func() { _ = branch.Close() }()
	if _, err := branch.Tip(ctx); err != nil {
		return err
	}
	current, err := branch.Claims(ctx)
	if err != nil {
		return err
	}
	wanted := round.GetClaim()
	if claim.IsMade(current, wanted) {
		return nil
	}
	// Only the claims that the round was decided on may be replaced.
	if claim.HasNew(current, round.GetClaims(), wanted.GetStore()) {
		return git.ErrMoved
	}
	return branch.Claim(ctx, wanted, current, c.clock.Now())
}

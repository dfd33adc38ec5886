// Package controller writes each round's change exactly once, and records the outcome on the bus.
//
// HandleJob is the entry point. A job makes the round's claim (claim.go), pushes its commits (commit.go), patches the
// objects that exist only in clusters (direct.go), stores the outcome (outcome.go) and publishes events (announce.go).
// A record that is stored before each push lets a later job recover from a crash (pendingpush.go).
package controller

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// Controller handles the jobs of the bus.WriteChange queue.
type Controller struct {
	bus       *bus.Bus
	clock     clockwork.Clock
	log       *slog.Logger
	telemetry telemetry.Scope
	config    *config.Config
	// targets is keyed by repository id.
	targets  map[string]config.Target
	opener   open.Opener
	template *commitmsg.Template
	checker  precondition.Checker

	// storeMark is the store id for commit trailers.
	storeMark string
	dryRun    bool
	// pushesCheckouts is true if commits in a local directory are pushed to its upstream branch.
	pushesCheckouts bool
	// awaitsScanAfterPush is true if a round that was scanned before the last push must not be written.
	awaitsScanAfterPush bool
	// failuresToAnnounce is how many rounds in a row must end in a transient error before people are notified.
	failuresToAnnounce int32
}

// New returns a controller for the given repositories.
func New(
	env server.Env,
	targets []config.Target,
	opener open.Opener,
	messageTemplate *commitmsg.Template,
	checker precondition.Checker,
) *Controller {
	c := &Controller{
		bus:                 env.Bus,
		clock:               env.Clock,
		log:                 env.Log,
		telemetry:           env.Telemetry,
		config:              env.Config,
		targets:             map[string]config.Target{},
		opener:              opener,
		template:            messageTemplate,
		checker:             checker,
		storeMark:           env.StoreMark(),
		dryRun:              env.Mode.DryRun,
		pushesCheckouts:     env.Mode.PushesCheckout(),
		awaitsScanAfterPush: !env.Mode.Once,
		failuresToAnnounce:  3,
	}
	if env.Mode.Once {
		c.failuresToAnnounce = 1 // a single command has no later round
	}
	for _, target := range targets {
		c.targets[target.Repository.GetId()] = target
	}
	return c
}

// writeAttempt is the state of one attempt to write a repository's latest round.
type writeAttempt struct {
	*Controller
	repositoryID string
	round        *pawlv1.Round
	pendingPush  *pendingPush
	// preconditionsHeld is set once all of the change's preconditions have been found to hold.
	preconditionsHeld bool
}

// HandleJob makes the claim that the repository's latest round asks for, and then writes that round's change.
// A failed write is recorded in the outcome. HandleJob itself fails only if the bus fails or ctx ends.
func (c *Controller) HandleJob(ctx context.Context, repositoryID string) error {
	if err := c.reconcileClaim(ctx, repositoryID); err != nil {
		return err
	}
	return c.reconcileChange(ctx, repositoryID)
}

// reconcileChange announces any earlier write that a crash left unannounced, and writes the latest round's change
// unless the round already has an outcome.
func (c *Controller) reconcileChange(ctx context.Context, repositoryID string) error {
	round, err := bus.Rounds.Get(ctx, c.bus, repositoryID)
	if err != nil {
		return err
	}
	previous, outcomeRevision, err := bus.Outcomes.GetRevision(ctx, c.bus, repositoryID)
	if err != nil {
		return err
	}
	pending, err := loadPendingPush(ctx, c.bus, repositoryID)
	if err != nil {
		return err
	}
	if err := c.recoverPendingPatches(ctx, repositoryID); err != nil {
		return err
	}
	w := &writeAttempt{Controller: c, repositoryID: repositoryID, round: round, pendingPush: pending}

	needsOutcome := round.GetChangeBlob() != "" && previous.GetRound().GetId() != round.GetId()
	backingOff := w.isBackingOff(previous)
	// A write recovers the pending push itself.
	willWrite := needsOutcome && !backingOff
	if !willWrite && pending.mayHaveLandedAt(round.GetRevision()) {
		if err := w.recoverPushWithoutWriting(ctx); err != nil {
			return err
		}
	}
	if !needsOutcome {
		return w.enqueuePullRequests(ctx)
	}

	// The scanner learns of a push from its outcome, and then reads the branch again. A round from before that scan
	// would repeat an update that a force push has removed. Scan generations and bus revisions share one counter, so
	// they can be compared.
	predatesLastPush := previous.GetResult() == pawlv1.Result_RESULT_PUSHED && round.GetSweep() < outcomeRevision
	if predatesLastPush && c.awaitsScanAfterPush {
		return nil
	}

	var outcome *pawlv1.Outcome
	if backingOff {
		outcome = proto.CloneOf(previous)
		outcome.Round = round
	} else {
		outcome, err = w.attemptChange(ctx, previous)
		if err != nil {
			return err
		}
	}
	if _, err := bus.Outcomes.Swap(ctx, c.bus, repositoryID, outcome, outcomeRevision); err != nil {
		return err
	}
	return w.enqueuePullRequests(ctx)
}

// isBackingOff reports whether the previous failure still stands as the answer to this round. The back-off ends early
// if the change differs or a person has asked for a scan.
func (w *writeAttempt) isBackingOff(previous *pawlv1.Outcome) bool {
	isBeforeRetry := w.clock.Now().Before(previous.GetRetryAt().AsTime())
	isForced := w.round.GetForced() > previous.GetRound().GetForced()
	isSameChange := w.round.GetChangeBlob() == previous.GetRound().GetChangeBlob()
	return isBeforeRetry && isSameChange && !isForced
}

// enqueuePullRequests queues the round's proposals, which must wait until the round's change has an outcome.
func (w *writeAttempt) enqueuePullRequests(ctx context.Context) error {
	if w.round.GetProposalsBlob() == "" {
		return nil
	}
	return w.bus.Enqueue(ctx, bus.ReconcilePullRequests, w.round.GetRepository().GetId())
}

// openBranch opens a repository for writing. Its own errors are transient rather than refusals, because the replica
// that tries next may have a newer configuration.
func (c *Controller) openBranch(ctx context.Context, repositoryID string) (git.Branch, error) {
	target, isConfigured := c.targets[repositoryID]
	switch {
	case !isConfigured:
		return nil, errors.New("the repository is not in git-committer's configuration")
	case c.dryRun:
		return nil, errors.New("git-committer is running as a dry run")
	}
	return c.opener.Branch(ctx, target)
}

// isRefused reports whether err means that the same write would fail again until a person acts.
func isRefused(err error) bool {
	_, refused := errors.AsType[*git.RefusedError](err)
	return refused
}

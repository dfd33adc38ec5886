package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
)

// changeLifetime is how long a change may wait for git-committer before it must be decided again.
const changeLifetime = 10 * time.Minute

// publish puts a round on the bus and tells git-committer, unless the round equals the last one that was published.
func (d *decider) publish(ctx context.Context, snapshot inputs.Snapshot, result roundResult) (err error) {
	round := newRound(snapshot, result, d.inputs.DecisionTime())
	if round.GetId() == d.machine.published.GetId() {
		return nil
	}
	ctx, span := d.telemetry.Start(ctx, "round",
		telemetry.Repository.String(round.GetRepository().GetName()),
		attribute.String("revision", round.GetRevision()),
	)
	defer func() { span.Finish(err) }()

	if snapshot.Head.GetInventoryBlob() != "" {
		if err := d.storeBlobs(ctx, round, snapshot, result); err != nil {
			return err
		}
	}
	if d.options.announces && round.GetError() == "" {
		if err := d.announcer.announce(ctx, round, result.Result); err != nil {
			return err
		}
	}
	if err := d.storeRound(ctx, round); err != nil {
		return err
	}
	if err := d.enqueueWrites(ctx, round); err != nil {
		return err
	}
	d.machine.recordPublished(round)
	return d.removeFinishedRollbacks(ctx, result.FinishedRollbacks)
}

// newRound returns a round's record, without the ids of its blobs.
func newRound(snapshot inputs.Snapshot, result roundResult, decidedAt time.Time) *pawlv1.Round {
	head := snapshot.Head
	round := &pawlv1.Round{
		Id:               roundID(snapshot, result),
		Repository:       head.GetRepository(),
		Revision:         head.GetRevision(),
		Sweep:            head.GetSweep(),
		Forced:           head.GetForced(),
		JudgedAt:         timestamppb.New(decidedAt),
		Error:            cmp.Or(head.GetError(), result.refusal),
		Refused:          head.GetError() == "" && result.refusal != "",
		LateSources:      int32(len(snapshot.PendingSources)),
		ControlsRevision: snapshot.Controls.GetRevision(),
		Claims:           head.GetClaims(),
		Claim:            result.claim,
		AwaitsFixes:      result.awaitsFixes(snapshot),
		Root:             snapshot.Root,
	}
	if !result.ValidUntil.IsZero() {
		round.ValidUntil = timestamppb.New(result.ValidUntil)
	}
	return round
}

// roundID hashes the decisions as well as the snapshot, since time and verdicts change decisions but not snapshots.
func roundID(snapshot inputs.Snapshot, result roundResult) string {
	const typicalDecisionBytes = 20
	content := make([]byte, 0, len(result.Decisions)*typicalDecisionBytes+len(snapshot.ID))
	for _, decision := range result.Decisions {
		content = append(content, pawlv1.State_name[int32(decision.GetState())]...)
		content = append(content, decision.GetTarget()...)
		content = strconv.AppendInt(content, decision.GetNotBefore().GetSeconds(), 10)
		if fix := decision.GetFix(); fix != nil {
			content = fmt.Append(content, fix.GetVersion(), fix.GetStatus(), result.AwaitsFixes)
		}
		content = append(content, 0)
	}
	content = append(content, snapshot.ID...)
	return text.HashID(string(content), fmt.Sprint(result.ValidUntil.UnixNano()))
}

// storeBlobs stores a round's decisions and, if the round may write, its proposals and its change. It puts the blobs'
// ids in round.
func (d *decider) storeBlobs(
	ctx context.Context, round *pawlv1.Round, snapshot inputs.Snapshot, result roundResult,
) (err error) {
	round.JudgementBlob, err = d.storeDecisions(ctx, snapshot, result)
	if err != nil {
		return err
	}
	if !d.options.writes || round.GetError() != "" {
		return nil
	}
	if len(result.Proposals) > 0 {
		round.ProposalsBlob, err = d.storeProposals(ctx, snapshot, result)
		if err != nil {
			return err
		}
	}
	if result.Change == nil {
		return nil
	}
	round.VoidAfter = timestamppb.New(schedule.Earlier(d.clock.Now().Add(changeLifetime), result.DueUntil))
	round.ChangeBlob, err = d.bus.PutSuccessor(ctx, result.Change, d.currentListings(snapshot)...)
	return err
}

func (d *decider) storeDecisions(ctx context.Context, snapshot inputs.Snapshot, result roundResult) (string, error) {
	catalogBlobs := map[string]string{}
	for id, head := range snapshot.Sources {
		catalogBlobs[id] = head.GetCatalogsBlob()
	}
	decisions := &pawlv1.RoundDecisions{
		Decisions:   result.Decisions,
		Problems:    result.Problems,
		Layout:      result.Layout,
		PrivateText: result.PrivateText,
		Scans:       catalogBlobs,
	}
	return d.bus.PutSuccessor(ctx, decisions, bus.Rounds.FromView(d.view, d.repositoryID).GetJudgementBlob())
}

func (d *decider) storeProposals(ctx context.Context, snapshot inputs.Snapshot, result roundResult) (string, error) {
	proposals := &pawlv1.Proposals{
		Proposals:     result.Proposals,
		ListingBlob:   snapshot.PullRequestsBlob,
		Files:         result.Listing,
		OtherListings: result.OtherListings,
	}
	return d.bus.PutSuccessor(ctx, proposals, d.currentListings(snapshot)...)
}

// currentListings returns the blobs in use that list the repository's files, as the next change will.
func (d *decider) currentListings(snapshot inputs.Snapshot) []string {
	round := bus.Rounds.FromView(d.view, d.repositoryID)
	return []string{
		snapshot.Head.GetInventoryBlob(),
		round.GetChangeBlob(),
		round.GetProposalsBlob(),
		bus.Outcomes.FromView(d.view, d.repositoryID).GetRound().GetChangeBlob(),
	}
}

// storeRound replaces the repository's round. A decider that was paused and has lost its lease must not undo its
// successor's work, so a newer round stays. The same round stays too, or its change would get a longer life.
func (d *decider) storeRound(ctx context.Context, round *pawlv1.Round) error {
	_, err := bus.Rounds.Update(ctx, d.bus, d.repositoryID, func(stored *pawlv1.Round) {
		isNewer := stored.GetSweep() > round.GetSweep() || stored.GetControlsRevision() > round.GetControlsRevision()
		if isNewer || stored.GetId() == round.GetId() {
			return
		}
		proto.Reset(stored)
		proto.Merge(stored, round)
	})
	return err
}

// enqueueWrites gives git-committer the jobs that a round calls for.
func (d *decider) enqueueWrites(ctx context.Context, round *pawlv1.Round) error {
	// Pull requests must build on the change's commits. So after a change, git-committer queues this job itself.
	if round.GetProposalsBlob() != "" && round.GetChangeBlob() == "" {
		if err := d.bus.Enqueue(ctx, bus.ReconcilePullRequests, d.repositoryID); err != nil {
			return err
		}
	}
	hasWrites := round.GetChangeBlob() != "" || round.GetClaim() != nil
	if !hasWrites && !d.hasUnconfirmedWrites(round) {
		return nil
	}
	return d.bus.Enqueue(ctx, bus.WriteChange, d.repositoryID)
}

// hasUnconfirmedWrites reports whether git-committer has a push or a patch whose result is unknown. git-committer may
// still have to announce such a write, even if the round has nothing to write.
func (d *decider) hasUnconfirmedWrites(round *pawlv1.Round) bool {
	push := bus.PendingPushes.FromView(d.view, d.repositoryID)
	if push != nil && push.GetCommit() != round.GetRevision() {
		return true
	}
	return len(bus.Patches.FromView(d.view, d.repositoryID).GetRounds()) > 0
}

// removeFinishedRollbacks removes the controls of rollbacks that are in git, so that a person may raise the version
// again.
func (d *decider) removeFinishedRollbacks(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	isFinished := func(control *pawlv1.Control) bool { return slices.Contains(ids, control.GetId()) }
	_, err := d.controls.Update(ctx, func(record *pawlv1.Controls) error {
		record.Controls = slices.DeleteFunc(record.Controls, isFinished)
		return nil
	})
	return err
}

package api

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
)

// WatchRound sends the progress of the round that the request asks for, until the round has settled.
func (s *Server) WatchRound(request *pawlv1.WatchRoundRequest, stream pawlv1.PolicyService_WatchRoundServer) error {
	ctx := stream.Context()
	if err := s.checkRepository(ctx, request.GetRepositoryId()); err != nil {
		return err
	}
	var sent *pawlv1.WatchRoundResponse
	for sent.GetPhase() != pawlv1.Phase_PHASE_SETTLED {
		var progress *pawlv1.WatchRoundResponse
		err := s.await(ctx, func() bool {
			progress = s.progress(request)
			return !proto.Equal(progress, sent)
		})
		if err != nil {
			return err
		}
		if err := s.loadWrites(ctx, progress); err != nil {
			return err
		}
		if err := stream.Send(progress); err != nil {
			return err
		}
		sent = progress
	}
	return nil
}

// loadWrites adds the commits and the pull request events that a response points to.
func (s *Server) loadWrites(ctx context.Context, progress *pawlv1.WatchRoundResponse) error {
	commits, commitsErr := bus.GetBlob[*pawlv1.Commits](ctx, s.bus, progress.GetOutcome().GetCommitsBlob())
	events, eventsErr := bus.GetBlob[*pawlv1.Deeds](ctx, s.bus, progress.GetTending().GetDeedsBlob())
	if err := cmp.Or(commitsErr, eventsErr); err != nil {
		return paging.BlobError(err)
	}
	progress.Commits = commits.GetCommits()
	progress.Deeds = events.GetDeeds()
	return nil
}

// progress works out the phase of the requested round from the view.
func (s *Server) progress(request *pawlv1.WatchRoundRequest) *pawlv1.WatchRoundResponse {
	id := request.GetRepositoryId()
	// Reading the round before the outcome ensures that a push is not hidden by the idle round that follows the push.
	round := bus.Rounds.FromView(s.view, id)
	outcome := bus.Outcomes.FromView(s.view, id)
	snapshot := s.inputs.FleetSnapshot(id).Of(id)
	reconciliation := snapshot.PullRequests.GetReconciliation()

	hasRound := satisfies(round, request)
	hasOutcome := satisfies(outcome.GetRound(), request) && outcome.GetResult() != pawlv1.Result_RESULT_STALE
	isReconciled := satisfies(reconciliation.GetRound(), request)
	// A person who suspends must be able to rely on other writers seeing the claim, so the watch waits for the claim.
	awaitsClaim := round.GetClaim() != nil && bus.Claims.FromView(s.view, id).GetRoundId() != round.GetId()
	awaitsPullRequests := round.GetProposalsBlob() != "" && !isReconciled

	progress := &pawlv1.WatchRoundResponse{
		SourcesTotal: int32(len(snapshot.Sources)),
		SourcesDone:  int32(len(snapshot.Sources) - len(snapshot.PendingSources)),
	}
	switch {
	case hasRound && awaitsClaim, hasRound && awaitsPullRequests:
		progress.Phase = pawlv1.Phase_PHASE_WRITING
	case hasOutcome:
		progress.Phase = pawlv1.Phase_PHASE_SETTLED
		progress.Round = outcome.GetRound()
		progress.Outcome = outcome
	case hasRound && round.GetChangeBlob() == "":
		progress.Phase = pawlv1.Phase_PHASE_SETTLED
		progress.Round = round
	case hasRound:
		progress.Phase = pawlv1.Phase_PHASE_WRITING
	case snapshot.Head == nil || snapshot.Head.GetSweep() < request.GetSweep():
		return &pawlv1.WatchRoundResponse{Phase: pawlv1.Phase_PHASE_READING}
	case len(snapshot.PendingSources) > 0:
		progress.Phase = pawlv1.Phase_PHASE_SCANNING
	default:
		progress.Phase = pawlv1.Phase_PHASE_JUDGING
	}
	if progress.GetPhase() == pawlv1.Phase_PHASE_SETTLED && isReconciled {
		progress.Tending = reconciliation
		if progress.GetOutcome() == nil {
			progress.Round = reconciliation.GetRound()
		}
	}
	if progress.GetPhase() == pawlv1.Phase_PHASE_SETTLED && !isReconciled && request.GetControlsRevision() > 0 {
		progress.Tending = skippedReconciliation(round, snapshot.PullRequests)
	}
	return progress
}

// skippedReconciliation says why a round has left open pull requests as they were, or returns nil. A person who
// suspends must learn that the statuses still pass.
func skippedReconciliation(round *pawlv1.Round, pullRequests *pawlv1.PullRequestsHead) *pawlv1.Tending {
	cause := cmp.Or(round.GetError(), pullRequests.GetError())
	if !pullRequests.GetAnyOpen() || cause == "" {
		return nil
	}
	return &pawlv1.Tending{Error: "their statuses were left as they are: " + cause}
}

// satisfies reports whether a round has the scan generation, the controls and the fixes that a request asks for.
func satisfies(round *pawlv1.Round, request *pawlv1.WatchRoundRequest) bool {
	return round != nil &&
		(!request.GetAwaitsFixes() || !round.GetAwaitsFixes()) &&
		round.GetSweep() >= request.GetSweep() &&
		round.GetControlsRevision() >= request.GetControlsRevision()
}

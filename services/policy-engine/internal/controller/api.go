package controller

import (
	"cmp"
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
)

type api struct {
	pawlv1.UnimplementedPolicyServiceServer
	*engine
}

// checkKnown keeps a caller from waiting for a repository that will never be judged.
func (a *api) checkKnown(ctx context.Context, id string) error {
	if bus.RequestedScans.In(a.view, id) != nil {
		return nil
	}
	// The view may be a moment behind the caller's own Scan.
	if demand, _ := bus.RequestedScans.Get(ctx, a.Bus, id); demand == nil {
		return status.Errorf(codes.NotFound, "no repository with id %q has been scanned", id)
	}
	return nil
}

func (a *api) WatchRound(request *pawlv1.WatchRoundRequest, stream grpc.ServerStreamingServer[pawlv1.WatchRoundResponse]) error {
	ctx := stream.Context()
	if err := a.checkKnown(ctx, request.GetRepositoryId()); err != nil {
		return err
	}
	var sent *pawlv1.WatchRoundResponse
	for sent.GetPhase() != pawlv1.Phase_PHASE_SETTLED {
		var now *pawlv1.WatchRoundResponse
		err := a.view.Await(ctx, func() bool {
			now = a.progress(request)
			return !proto.Equal(now, sent)
		})
		if err != nil {
			return status.FromContextError(err).Err()
		}
		commits, err := bus.GetBlob[*pawlv1.Commits](ctx, a.Bus, now.GetOutcome().GetCommitsBlob())
		deeds, deedsErr := bus.GetBlob[*pawlv1.Deeds](ctx, a.Bus, now.GetTending().GetDeedsBlob())
		if err := cmp.Or(err, deedsErr); err != nil {
			return paging.BlobError(err)
		}
		now.Commits, now.Deeds, sent = commits.GetCommits(), deeds.GetDeeds(), now
		if err := stream.Send(now); err != nil {
			return err
		}
	}
	return nil
}

func (a *api) progress(request *pawlv1.WatchRoundRequest) *pawlv1.WatchRoundResponse {
	id := request.GetRepositoryId()
	sweep := request.GetSweep()
	isFresh := func(round *pawlv1.Round) bool {
		return round != nil && round.GetSweep() >= sweep && round.GetControlsRevision() >= request.GetControlsRevision()
	}
	// Read in this order, the outcome of a push is seen before the idle round that follows it.
	round := bus.Rounds.In(a.view, id)
	outcome := bus.Outcomes.In(a.view, id)
	in := a.inputs(id)
	progress := &pawlv1.WatchRoundResponse{SourcesTotal: int32(len(in.sources)), SourcesDone: int32(len(in.sources) - len(in.pending))}
	tending := in.requests.GetReconciliation()
	switch {
	// Whoever suspends must be able to rely on other writers seeing the claim.
	case isFresh(round) && round.GetClaim() != nil && bus.Claims.In(a.view, id).GetRoundId() != round.GetId():
		progress.Phase = pawlv1.Phase_PHASE_WRITING
	case isFresh(round) && round.GetProposalsBlob() != "" && !isFresh(tending.GetRound()):
		progress.Phase = pawlv1.Phase_PHASE_WRITING
	case isFresh(outcome.GetRound()) && outcome.GetResult() != pawlv1.Result_RESULT_STALE:
		progress.Phase = pawlv1.Phase_PHASE_SETTLED
		progress.Round = outcome.GetRound()
		progress.Outcome = outcome
	case isFresh(round) && round.GetChangeBlob() == "":
		progress.Phase = pawlv1.Phase_PHASE_SETTLED
		progress.Round = round
	case isFresh(round):
		progress.Phase = pawlv1.Phase_PHASE_WRITING
	case in.head == nil || in.head.GetSweep() < sweep:
		return &pawlv1.WatchRoundResponse{Phase: pawlv1.Phase_PHASE_READING}
	case len(in.pending) > 0:
		progress.Phase = pawlv1.Phase_PHASE_SCANNING
	default:
		progress.Phase = pawlv1.Phase_PHASE_JUDGING
	}
	if progress.GetPhase() == pawlv1.Phase_PHASE_SETTLED && isFresh(tending.GetRound()) {
		progress.Tending = tending
		if progress.GetOutcome() == nil {
			progress.Round = tending.GetRound()
		}
	}
	return progress
}

func (a *api) ListRounds(_ context.Context, request *pawlv1.ListRoundsRequest) (*pawlv1.ListRoundsResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	var rounds []*pawlv1.Round
	for _, id := range bus.Rounds.IDs(a.view) {
		if round := bus.Rounds.In(a.view, id); round != nil && (config.Target{Repository: round.GetRepository()}).IsSelectedBy(request.GetRepository()) {
			rounds = append(rounds, round)
		}
	}
	return &pawlv1.ListRoundsResponse{Rounds: paging.Slice(page, 0, rounds), NextPageToken: page.Next(len(rounds))}, nil
}

func (a *api) ListDecisions(ctx context.Context, request *pawlv1.ListDecisionsRequest) (*pawlv1.ListDecisionsResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	response := &pawlv1.ListDecisionsResponse{}
	page.Blob = cmp.Or(page.Blob, request.GetJudgementBlob())
	if page.Blob == "" {
		if err := a.checkKnown(ctx, request.GetRepositoryId()); err != nil {
			return nil, err
		}
		err := a.view.Await(ctx, func() bool {
			response.Round = bus.Rounds.In(a.view, request.GetRepositoryId())
			return response.GetRound() != nil
		})
		if err != nil {
			return nil, status.FromContextError(err).Err()
		}
		page.Blob = response.GetRound().GetJudgementBlob()
	}
	judgement, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, a.Bus, page.Blob)
	if err != nil {
		return nil, paging.BlobError(err)
	}
	if request.GetPageToken() == "" {
		response.Layout = judgement.GetLayout()
	}
	response.Decisions, response.Problems, response.NextPageToken = paging.Both(page, judgement.GetDecisions(), judgement.GetProblems())
	return response, nil
}

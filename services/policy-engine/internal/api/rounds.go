package api

import (
	"cmp"
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
)

// ListRounds returns the latest round of each selected repository.
func (s *Server) ListRounds(_ context.Context, request *pawlv1.ListRoundsRequest) (*pawlv1.ListRoundsResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	var rounds []*pawlv1.Round
	for _, id := range bus.Rounds.IDs(s.view) {
		round := bus.Rounds.FromView(s.view, id)
		target := config.Target{Repository: round.GetRepository()}
		if round != nil && target.IsSelectedBy(request.GetRepository()) {
			rounds = append(rounds, round)
		}
	}
	return &pawlv1.ListRoundsResponse{Rounds: paging.Slice(page, 0, rounds), NextPageToken: page.Next(len(rounds))}, nil
}

// ListDecisions returns a page of a round's decisions and problems. If neither the request nor its page token names a
// round's blob, it uses the repository's latest round, and waits for the first round if there is none.
func (s *Server) ListDecisions(
	ctx context.Context, request *pawlv1.ListDecisionsRequest,
) (*pawlv1.ListDecisionsResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	response := &pawlv1.ListDecisionsResponse{}
	page.Blob = cmp.Or(page.Blob, request.GetJudgementBlob())
	if page.Blob == "" {
		response.Round, err = s.awaitRound(ctx, request.GetRepositoryId())
		if err != nil {
			return nil, err
		}
		page.Blob = response.GetRound().GetJudgementBlob()
	}
	stored, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, s.bus, page.Blob)
	if err != nil {
		return nil, paging.BlobError(err)
	}
	if request.GetPageToken() == "" {
		response.Layout = stored.GetLayout()
	}
	decisions, problems, nextPageToken := paging.SliceBoth(page, stored.GetDecisions(), stored.GetProblems())
	response.Decisions = decisions
	response.Problems = problems
	response.NextPageToken = nextPageToken
	return response, nil
}

// awaitRound returns a repository's latest round, as soon as the repository has a round.
func (s *Server) awaitRound(ctx context.Context, repositoryID string) (*pawlv1.Round, error) {
	if err := s.checkRepository(ctx, repositoryID); err != nil {
		return nil, err
	}
	var round *pawlv1.Round
	err := s.await(ctx, func() bool {
		round = bus.Rounds.FromView(s.view, repositoryID)
		return round != nil
	})
	return round, err
}

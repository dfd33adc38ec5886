package controller

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
)

type api struct {
	pawlv1.UnimplementedCommitterServiceServer
	*committer
}

func (a api) checkKnown(id string) error {
	if _, known := a.targets[id]; !known {
		return status.Errorf(codes.NotFound, "git-committer has no repository with id %q", id)
	}
	return nil
}

func (a api) GetOutcome(ctx context.Context, request *pawlv1.GetOutcomeRequest) (*pawlv1.GetOutcomeResponse, error) {
	if err := a.checkKnown(request.GetRepositoryId()); err != nil {
		return nil, err
	}
	outcome, err := bus.Outcomes.Get(ctx, a.Bus, request.GetRepositoryId())
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &pawlv1.GetOutcomeResponse{Outcome: outcome}, nil
}

func (a api) ListPullRequests(ctx context.Context, request *pawlv1.ListPullRequestsRequest) (*pawlv1.ListPullRequestsResponse, error) {
	page, err := paging.Parse(request)
	if err := cmp.Or(err, a.checkKnown(request.GetRepositoryId())); err != nil {
		return nil, err
	}
	open, fault, err := pullrequest.Open(ctx, a.Bus, request.GetRepositoryId())
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &pawlv1.ListPullRequestsResponse{Deeds: paging.Slice(page, 0, open), NextPageToken: page.Next(len(open)), Error: fault}, nil
}

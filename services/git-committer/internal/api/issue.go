package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// IssueUpdater makes a repository's tracking issue match its latest round.
type IssueUpdater interface {
	Update(ctx context.Context, repositoryID string) error
}

// UpdateIssue writes the tracking issue for a single command. A failure of the forge is in the response.
func (s *Server) UpdateIssue(
	ctx context.Context, request *pawlv1.UpdateIssueRequest,
) (*pawlv1.UpdateIssueResponse, error) {
	if s.Issues == nil {
		return nil, status.Error(codes.FailedPrecondition, "an installation updates its tracking issues by itself")
	}
	if err := s.checkRepository(request.GetRepositoryId()); err != nil {
		return nil, err
	}
	if err := s.Issues.Update(ctx, request.GetRepositoryId()); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return s.readOptionalCalls(ctx, request.GetRepositoryId())
}

func (s *Server) readOptionalCalls(ctx context.Context, repositoryID string) (*pawlv1.UpdateIssueResponse, error) {
	issue, err := bus.Issues.Get(ctx, s.bus, repositoryID)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	failures, err := bus.ListOptionalFailures(ctx, s.bus, repositoryID)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &pawlv1.UpdateIssueResponse{IssueUrl: issue.GetUrl(), OptionalFailures: failures}, nil
}

// Package api serves git-committer's gRPC API, which reports outcomes and pull requests as the bus has them. For
// pawl fix it also edits a checkout, and for pawl check it writes a comment.
package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
)

// Server implements pawlv1.CommitterServiceServer.
type Server struct {
	pawlv1.UnimplementedCommitterServiceServer
	bus     *bus.Bus
	targets []config.Target
	editor  CheckoutEditor

	// Issues is nil unless the server belongs to a single command.
	Issues IssueUpdater
	// Comments is nil unless the server belongs to pawl check --comment.
	Comments Commenter
}

// CheckoutEditor writes a change into the files of a directory, and returns their paths.
type CheckoutEditor interface {
	EditCheckout(ctx context.Context, repositoryID string, change *pawlv1.Change) ([]string, error)
}

// Commenter writes the comment of pawl check.
type Commenter interface {
	Comment(ctx context.Context, request *pawlv1.CommentOnCheckRequest) error
}

// New returns a server for the configured repositories. If editor is nil, the server refuses to edit files.
func New(b *bus.Bus, targets []config.Target, editor CheckoutEditor) *Server {
	return &Server{bus: b, targets: targets, editor: editor}
}

func (s *Server) checkRepository(id string) error {
	for _, target := range s.targets {
		if target.Repository.GetId() == id {
			return nil
		}
	}
	return status.Errorf(codes.NotFound, "git-committer has no repository with id %q", id)
}

// GetOutcome returns what became of a repository's latest change.
func (s *Server) GetOutcome(
	ctx context.Context, request *pawlv1.GetOutcomeRequest,
) (*pawlv1.GetOutcomeResponse, error) {
	if err := s.checkRepository(request.GetRepositoryId()); err != nil {
		return nil, err
	}
	outcome, err := bus.Outcomes.Get(ctx, s.bus, request.GetRepositoryId())
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &pawlv1.GetOutcomeResponse{Outcome: outcome}, nil
}

// ListPullRequests returns a repository's open pull requests as they were last seen. It does not call the forge.
func (s *Server) ListPullRequests(
	ctx context.Context, request *pawlv1.ListPullRequestsRequest,
) (*pawlv1.ListPullRequestsResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	if err := s.checkRepository(request.GetRepositoryId()); err != nil {
		return nil, err
	}
	if request.GetAwaitNotes() {
		if err := pullrequest.AwaitNotes(ctx, s.bus, request.GetRepositoryId()); err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
	}
	openPulls, lastError, err := pullrequest.ListOpen(ctx, s.bus, request.GetRepositoryId())
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	optional, err := s.readOptionalCalls(ctx, request.GetRepositoryId())
	if err != nil {
		return nil, err
	}
	return &pawlv1.ListPullRequestsResponse{
		OptionalFailures: optional.GetOptionalFailures(),
		IssueUrl:         optional.GetIssueUrl(),
		Deeds:            paging.Slice(page, 0, openPulls),
		NextPageToken:    page.Next(len(openPulls)),
		Error:            lastError,
	}, nil
}

// EditCheckout writes a change into the files of a directory.
func (s *Server) EditCheckout(
	ctx context.Context, request *pawlv1.EditCheckoutRequest,
) (*pawlv1.EditCheckoutResponse, error) {
	if s.editor == nil {
		return nil, status.Error(codes.FailedPrecondition, "only pawl fix and pawl split may edit a checkout")
	}
	if err := s.checkRepository(request.GetRepositoryId()); err != nil {
		return nil, err
	}
	files, err := s.editor.EditCheckout(ctx, request.GetRepositoryId(), request.GetChange())
	if precondition.IsStale(err) {
		return nil, status.Errorf(codes.Aborted, "nothing was edited, because %v since it was read; try again", err)
	}
	if err != nil {
		return nil, status.Errorf(codes.FailedPrecondition, "the files could not be edited: %v", err)
	}
	return &pawlv1.EditCheckoutResponse{Files: files}, nil
}

// CommentOnCheck puts the result of a check in a pull request's comment.
func (s *Server) CommentOnCheck(
	ctx context.Context, request *pawlv1.CommentOnCheckRequest,
) (*pawlv1.CommentOnCheckResponse, error) {
	if s.Comments == nil {
		return nil, status.Error(codes.FailedPrecondition, "only the command pawl check --comment may write a comment")
	}
	if err := s.checkRepository(request.GetRepositoryId()); err != nil {
		return nil, err
	}
	if err := s.Comments.Comment(ctx, request); err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &pawlv1.CommentOnCheckResponse{}, nil
}

package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// PlanSplit returns the edits that give waves or clusters their own pins.
func (s *Server) PlanSplit(ctx context.Context, request *pawlv1.PlanSplitRequest) (*pawlv1.PlanSplitResponse, error) {
	// The edits quote the repository's files, which an installation's viewers may not be allowed to read.
	if !s.PlansSplits {
		return nil, status.Error(codes.FailedPrecondition, "only the command pawl split may plan a split")
	}
	target, err := s.selectTarget(request.GetRepositoryId())
	if err != nil {
		return nil, err
	}
	fleet, err := s.Builder.FleetOf(ctx, target)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	options := inventory.SplitOptions{HasDefaultPolicy: s.Config.Policy != ""}
	if fleet.Root.Repository.GetId() != target.Repository.GetId() {
		options.Member = target.Repository.GetName()
	}
	reader := s.Repositories.Readers[fleet.Root.Repository.GetId()]
	if _, err := s.Repositories.LoadClusters(ctx, fleet.Root, reader, fleet.Members...); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	var response *pawlv1.PlanSplitResponse
	err = s.Repositories.WithFleetTip(ctx, fleet, func(ctx context.Context, tree git.Tree) (err error) {
		response, err = reader.PlanSplit(ctx, tree, request, options)
		return err
	})
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return response, nil
}

package api

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
)

// Diff sends, for each selected release, the comparison of its current version with another version.
func (s *Server) Diff(request *pawlv1.DiffRequest, stream pawlv1.PolicyService_DiffServer) error {
	ctx := stream.Context()
	snapshot, _, err := s.awaitInputs(ctx, request)
	if err != nil {
		return err
	}
	selection := fleet.Selection{Release: request.GetRelease(), Cluster: request.GetCluster()}
	comparisons, err := s.runComparisons(ctx, snapshot, func(loaded decide.Inputs) explain.Comparisons {
		return explain.Diff(loaded, selection, request.GetTo())
	})
	if err != nil {
		return err
	}
	for _, comparison := range comparisons {
		if err := stream.Send(&pawlv1.DiffResponse{Comparison: comparison}); err != nil {
			return err
		}
	}
	return nil
}

// Check sends a comparison for each release that differs from a base inventory, then the problems that are new, and
// then the changes to the manifests.
func (s *Server) Check(request *pawlv1.CheckRequest, stream pawlv1.PolicyService_CheckServer) error {
	ctx := stream.Context()
	snapshot, current, err := s.awaitInputs(ctx, request)
	if err != nil {
		return err
	}
	base, err := bus.GetBlob[*pawlv1.Inventory](ctx, s.bus, request.GetBaseBlob())
	if err != nil {
		return paging.BlobError(err)
	}
	manifests, err := bus.GetBlob[*pawlv1.ManifestChanges](ctx, s.bus, request.GetManifestsBlob())
	if err != nil {
		return paging.BlobError(err)
	}
	comparisons, err := s.runComparisons(ctx, snapshot, func(loaded decide.Inputs) explain.Comparisons {
		return explain.Effects(loaded, base, manifests)
	})
	if err != nil {
		return err
	}
	for _, comparison := range comparisons {
		if err := stream.Send(&pawlv1.CheckResponse{Comparison: comparison}); err != nil {
			return err
		}
	}
	for _, found := range current.Inventory.GetProblems() {
		if problem.IsAmong(found, base.GetProblems()) {
			continue
		}
		if err := stream.Send(&pawlv1.CheckResponse{Problem: found}); err != nil {
			return err
		}
	}
	if manifests == nil {
		return nil
	}
	return stream.Send(&pawlv1.CheckResponse{Manifests: manifests})
}

// runComparisons repeats compare until all of its preflights have their verdicts, and each refused upgrade its fix.
func (s *Server) runComparisons(
	ctx context.Context, snapshot inputs.Snapshot, compare func(decide.Inputs) explain.Comparisons,
) ([]*pawlv1.Comparison, error) {
	var comparisons explain.Comparisons
	err := s.runQuery(ctx, snapshot, func(loaded decide.Inputs) decide.Needs {
		comparisons = compare(loaded)
		comparisons.AddFixes(loaded)
		return decide.Needs{Incomplete: comparisons.Incomplete}
	})
	return comparisons.Items, err
}

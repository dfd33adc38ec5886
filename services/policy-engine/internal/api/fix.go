package api

import (
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// Fix sends the decision for each pin of the selected release, and then the changes that move those pins. If some of
// the release's sources have never been scanned, it first sends their addresses.
func (s *Server) Fix(request *pawlv1.FixRequest, stream pawlv1.PolicyService_FixServer) error {
	ctx := stream.Context()
	if request.GetRelease() == "" {
		return status.Error(codes.InvalidArgument, "name the release to fix")
	}
	snapshot, _, err := s.awaitInputs(ctx, request)
	if err != nil {
		return err
	}
	command := decide.FixCommand{Release: request.GetRelease(), Clusters: request.GetClusters(), To: request.GetTo()}
	var mended propose.Mended
	var unscanned []string
	err = s.runQuery(ctx, snapshot, func(loaded decide.Inputs) decide.Needs {
		mended = propose.Mend(loaded, command)
		unscanned = unscannedAddresses(snapshot.Head, mended.Sources)
		if len(unscanned) > 0 {
			mended.Changes = nil
			mended.Incomplete = false // waiting would not bring the missing scans
		}
		return mended.Needs
	})
	if err != nil {
		return err
	}
	var responses []*pawlv1.FixResponse
	if len(unscanned) > 0 {
		responses = append(responses, &pawlv1.FixResponse{Unscanned: unscanned})
	}
	for _, decision := range mended.Decisions {
		responses = append(responses, &pawlv1.FixResponse{Decision: decision})
	}
	for _, id := range slices.Sorted(maps.Keys(mended.Changes)) {
		responses = append(responses, &pawlv1.FixResponse{Change: mended.Changes[id], RepositoryId: id})
	}
	for _, response := range responses {
		if err := stream.Send(response); err != nil {
			return err
		}
	}
	return nil
}

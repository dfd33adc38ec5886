package controller

import (
	"slices"

	"google.golang.org/grpc"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

func (a *api) Lint(request *pawlv1.LintRequest, stream grpc.ServerStreamingServer[pawlv1.LintResponse]) error {
	_, inputs, err := a.fresh(stream.Context(), request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return err
	}
	for _, p := range decide.Lint(inputs) {
		if err := stream.Send(&pawlv1.LintResponse{Problem: p}); err != nil {
			return err
		}
	}
	return nil
}

func (a *api) Explain(request *pawlv1.ExplainRequest, stream grpc.ServerStreamingServer[pawlv1.ExplainResponse]) error {
	in, _, err := a.fresh(stream.Context(), request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return err
	}
	var all decide.Explanations
	var unscanned []string
	err = a.askUntilAnswered(stream.Context(), in, func(inputs decide.Inputs) decide.Needs {
		all = decide.Explain(inputs, decide.Selection{Release: request.GetRelease(), Cluster: request.GetCluster()})
		unscanned = neverAskedFor(in.head, all.Sources)
		all.Incomplete = all.Incomplete && len(unscanned) == 0
		return all.Needs
	})
	if err == nil && len(unscanned) > 0 {
		// The explanations follow all the same, for a caller who may not ask for a scan.
		err = stream.Send(&pawlv1.ExplainResponse{Unscanned: unscanned})
	}
	for i := 0; err == nil && i < len(all.Each); i++ {
		err = stream.Send(&pawlv1.ExplainResponse{Explanation: all.Each[i]})
	}
	return err
}

// neverAskedFor returns the addresses of those among some sources that no sweep has covered.
func neverAskedFor(head *pawlv1.InventoryHead, sources []*pawlv1.Source) (addresses []string) {
	for _, need := range head.GetNeeds() {
		if need.GetSweep() == 0 && slices.ContainsFunc(sources, func(s *pawlv1.Source) bool { return s.GetId() == need.GetSource().GetId() }) {
			addresses = append(addresses, need.GetSource().GetAddress())
		}
	}
	return addresses
}

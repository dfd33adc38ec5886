package api

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
)

// Lint sends the problems of a repository's policies and manifests.
func (s *Server) Lint(request *pawlv1.LintRequest, stream pawlv1.PolicyService_LintServer) error {
	_, loaded, err := s.awaitInputs(stream.Context(), request)
	if err != nil {
		return err
	}
	for _, problem := range explain.Lint(loaded) {
		if err := stream.Send(&pawlv1.LintResponse{Problem: problem}); err != nil {
			return err
		}
	}
	return nil
}

// Explain sends the explanation of each pin of the selected release. If some of the release's sources have never been
// scanned, it first sends their addresses.
func (s *Server) Explain(request *pawlv1.ExplainRequest, stream pawlv1.PolicyService_ExplainServer) error {
	ctx := stream.Context()
	snapshot, _, err := s.awaitInputs(ctx, request)
	if err != nil {
		return err
	}
	selection := fleet.Selection{Release: request.GetRelease(), Cluster: request.GetCluster()}
	var explanations explain.Explanations
	var unscanned []string
	err = s.runQuery(ctx, snapshot, func(loaded decide.Inputs) decide.Needs {
		explanations = explain.Pins(loaded, selection)
		unscanned = unscannedAddresses(snapshot.Head, explanations.Sources)
		explanations.Incomplete = explanations.Incomplete || explanations.AwaitsFixes
		if len(unscanned) > 0 {
			explanations.Incomplete = false // waiting would not bring the missing scans
		}
		return explanations.Needs
	})
	if err != nil {
		return err
	}
	// The explanations follow in any case, for a caller who is not allowed to request a scan.
	if len(unscanned) > 0 {
		if err := stream.Send(&pawlv1.ExplainResponse{Unscanned: unscanned}); err != nil {
			return err
		}
	}
	for _, explanation := range explanations.Items {
		if err := stream.Send(&pawlv1.ExplainResponse{Explanation: explanation}); err != nil {
			return err
		}
	}
	return nil
}

// unscannedAddresses returns the addresses of the given sources that no scan generation has covered.
func unscannedAddresses(head *pawlv1.InventoryHead, sources []*pawlv1.Source) []string {
	var addresses []string
	for _, need := range head.GetNeeds() {
		isNeeded := func(source *pawlv1.Source) bool { return source.GetId() == need.GetSource().GetId() }
		if need.GetSweep() == 0 && slices.ContainsFunc(sources, isNeeded) {
			addresses = append(addresses, need.GetSource().GetAddress())
		}
	}
	return addresses
}

package api

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
)

// ListQuarantines sends a repository's quarantines, and then the problems that may have hidden other quarantines.
func (s *Server) ListQuarantines(
	request *pawlv1.ListQuarantinesRequest, stream pawlv1.PolicyService_ListQuarantinesServer,
) error {
	ctx := stream.Context()
	snapshot, _, err := s.awaitInputs(ctx, request)
	if err != nil {
		return err
	}
	var quarantines explain.Quarantines
	var history *pawlv1.History
	err = s.runQuery(ctx, snapshot, func(loaded decide.Inputs) decide.Needs {
		quarantines = explain.ListQuarantines(loaded)
		history = loaded.History
		return quarantines.Needs
	})
	if err != nil {
		return err
	}
	if history.GetError() != "" {
		return errUnreadableHistory(history)
	}
	for _, quarantine := range quarantines.Items {
		quarantine.RepositoryId = request.GetRepositoryId()
		if err := stream.Send(&pawlv1.ListQuarantinesResponse{Quarantine: quarantine}); err != nil {
			return err
		}
	}
	for _, problem := range quarantines.Problems {
		if err := stream.Send(&pawlv1.ListQuarantinesResponse{Problem: problem}); err != nil {
			return err
		}
	}
	return nil
}

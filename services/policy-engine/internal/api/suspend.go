package api

import (
	"context"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
)

// Suspend stops the updates in a scope. It replaces the same author's earlier suspension of that scope.
func (s *Server) Suspend(ctx context.Context, request *pawlv1.SuspendRequest) (*pawlv1.SuspendResponse, error) {
	suspension, err := s.controls.New(ctx, pawlv1.Action_ACTION_SUSPEND, request.GetScope(), request.GetAuthor())
	if err != nil {
		return nil, err
	}
	suspension.Expires = request.GetExpires()
	if err := s.validateControl(ctx, suspension); err != nil {
		return nil, err
	}
	recorded, err := s.addControl(ctx, suspension, func(other *pawlv1.Control) bool {
		return !other.GetLostStore() && other.GetAuthor().GetName() == suspension.GetAuthor().GetName()
	})
	return &pawlv1.SuspendResponse{Recorded: recorded}, err
}

// Resume ends the suspensions of a scope. With All, it ends every suspension in the scope's repositories.
func (s *Server) Resume(ctx context.Context, request *pawlv1.ResumeRequest) (*pawlv1.ResumeResponse, error) {
	resume, err := s.controls.New(ctx, pawlv1.Action_ACTION_RESUME, request.GetScope(), request.GetAuthor())
	if err != nil {
		return nil, err
	}
	scope := resume.GetScope()
	isRenamed, err := s.suspensionsRenamedInto(ctx, scope)
	if err != nil {
		return nil, err
	}
	isSelected := func(suspension *pawlv1.Control) bool {
		if request.GetAll() || isRenamed[suspension.GetId()] {
			return controls.IsInRepository(suspension.GetScope(), scope)
		}
		return controls.IsEndedBy(suspension.GetScope(), scope)
	}
	record, err := bus.Controls.Get(ctx, s.bus, bus.ControlsKey)
	if err != nil {
		return nil, errStoreUnavailable(err)
	}
	// Pawl's suspension for a lost store asks people to make their suspensions again, and then to resume. That resume
	// must end only Pawl's suspension.
	isLostStore := func(suspension *pawlv1.Control) bool { return suspension.GetLostStore() && isSelected(suspension) }
	shouldEnd := isSelected
	if !request.GetAll() && slices.ContainsFunc(record.GetControls(), isLostStore) {
		shouldEnd = isLostStore
	}
	recorded, err := s.endControls(ctx, resume, suspensions, shouldEnd)
	return &pawlv1.ResumeResponse{Recorded: recorded}, err
}

// suspensionsRenamedInto reports, by control id, whether the releases of a suspension have all been renamed into a
// scope. A person can then end the suspension by its new name too.
func (s *Server) suspensionsRenamedInto(ctx context.Context, scope *pawlv1.Scope) (map[string]bool, error) {
	isRenamed := map[string]bool{}
	if !controls.IsNarrow(scope) {
		return isRenamed, nil
	}
	for _, repositoryID := range s.fleetsIn(scope) {
		snapshot := s.inputs.Snapshot(repositoryID)
		inventory, err := bus.GetBlob[*pawlv1.Inventory](ctx, s.bus, snapshot.Head.GetInventoryBlob())
		if err != nil {
			return nil, errStoreUnavailable(err)
		}
		fleet := renames.Refs(inventory)
		for _, control := range snapshot.Controls.GetControls() {
			// A suspension whose own name is still in use in any repository does not count as renamed.
			if renames.CoversAny(control.GetScope(), fleet) {
				isRenamed[control.GetId()] = false
				continue
			}
			_, isKnown := isRenamed[control.GetId()]
			baseline := control.GetBaselines()[repositoryID]
			if !isKnown && renames.HasBecome(control.GetScope(), baseline, fleet, scope) {
				isRenamed[control.GetId()] = true
			}
		}
	}
	return isRenamed, nil
}

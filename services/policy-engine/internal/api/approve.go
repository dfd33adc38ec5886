package api

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
)

// approvalLifetime is how long an approval lasts if its request sets no expiry.
const approvalLifetime = 7 * 24 * time.Hour

// Approve lets one version of a release pass some gates. With Revoke, it ends the approvals of that version.
func (s *Server) Approve(ctx context.Context, request *pawlv1.ApproveRequest) (*pawlv1.ApproveResponse, error) {
	control, err := s.controls.New(ctx, pawlv1.Action_ACTION_APPROVE, request.GetScope(), request.GetAuthor())
	if err != nil {
		return nil, err
	}
	control.Version = request.GetVersion()
	if control.GetVersion() == "" || control.GetScope().GetRelease() == "" {
		return nil, status.Error(codes.InvalidArgument, "an approval needs a release and a version")
	}
	if request.GetRevoke() {
		control.Action = pawlv1.Action_ACTION_REVOKE
		return s.revokeApprovals(ctx, control)
	}
	control.Gates = lists.Set(request.GetGates())
	if len(control.GetGates()) == 0 || !lists.ContainsAll(text.ApprovableGates, control.GetGates()) {
		return nil, status.Errorf(codes.InvalidArgument, "an approval needs one or more of the gates %s",
			text.FormatGates(text.ApprovableGates))
	}
	control.Expires = request.GetExpires()
	if control.GetExpires() == nil {
		control.Expires = timestamppb.New(s.clock.Now().Add(approvalLifetime))
	}
	if err := s.validateControl(ctx, control); err != nil {
		return nil, err
	}
	recorded, err := s.addControl(ctx, control, func(other *pawlv1.Control) bool {
		return other.GetVersion() == control.GetVersion() && slices.Equal(other.GetGates(), control.GetGates())
	})
	return &pawlv1.ApproveResponse{Recorded: recorded}, err
}

func (s *Server) revokeApprovals(ctx context.Context, revocation *pawlv1.Control) (*pawlv1.ApproveResponse, error) {
	recorded, err := s.endControls(ctx, revocation, approvals, func(approval *pawlv1.Control) bool {
		return approval.GetVersion() == revocation.GetVersion() &&
			controls.IsEndedBy(approval.GetScope(), revocation.GetScope())
	})
	return &pawlv1.ApproveResponse{Recorded: recorded}, err
}

package api

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
)

const maxListedControls = 5

// controlFilter selects some of the stored controls.
type controlFilter func(*pawlv1.Control) bool

// controlKind is a kind of control that a person can end.
type controlKind struct {
	action pawlv1.Action
	noun   string
}

var (
	suspensions = controlKind{action: pawlv1.Action_ACTION_SUSPEND, noun: "suspension"}
	approvals   = controlKind{action: pawlv1.Action_ACTION_APPROVE, noun: "approval"}
)

// ListControls returns the controls that are in force.
func (s *Server) ListControls(
	ctx context.Context, _ *pawlv1.ListControlsRequest,
) (*pawlv1.ListControlsResponse, error) {
	record, err := bus.Controls.Get(ctx, s.bus, bus.ControlsKey)
	if err != nil {
		return nil, errStoreUnavailable(err)
	}
	inForce := controls.InForce(record, controls.AllRepositories, s.clock.Now())
	return &pawlv1.ListControlsResponse{Controls: inForce}, nil
}

// validateControl refuses a control that would have no effect, such as one with a mistyped name. It uses the last good
// inventories, so that a suspension can be made while git is down.
func (s *Server) validateControl(ctx context.Context, control *pawlv1.Control) error {
	if expires := control.GetExpires(); expires != nil {
		if !expires.IsValid() || !expires.AsTime().After(s.clock.Now()) {
			return status.Error(codes.InvalidArgument, "the expiry time is in the past")
		}
	}
	scope := control.GetScope()
	var targets explain.ScopeSummary
	for _, id := range s.fleetsIn(scope) {
		if err := s.checkRepository(ctx, id); err != nil {
			return err
		}
		if !controls.IsNarrow(scope) {
			continue
		}
		loaded, err := s.inputs.Load(ctx, s.inputs.Snapshot(id))
		if err != nil {
			return errStoreUnavailable(err)
		}
		targets.Add(loaded, fleet.SelectionOf(scope), control.GetVersion())
	}
	if !controls.IsNarrow(scope) {
		return nil
	}
	return checkTargets(control, targets)
}

// fleetsIn returns the ids of the roots of the fleets that a scope covers in whole or in part.
func (s *Server) fleetsIn(scope *pawlv1.Scope) []string {
	return lists.Set(lists.Map(s.controls.RepositoriesIn(scope), s.inputs.FleetID))
}

// checkTargets returns NotFound if the cluster, the release or the version of a control does not exist.
func checkTargets(control *pawlv1.Control, targets explain.ScopeSummary) error {
	scope := control.GetScope()
	cluster := scope.GetCluster()
	version := control.GetVersion()
	switch {
	case cluster != "" && !slices.Contains(targets.Clusters, cluster):
		return status.Errorf(codes.NotFound, "there is no cluster %q%s", cluster, text.Hint(cluster, targets.Clusters))
	case !targets.Found:
		return status.Errorf(codes.NotFound, "there is no release %s%s",
			text.FormatScope(scope), text.Hint(scope.GetRelease(), targets.Releases))
	case version != "" && !targets.HasVersion:
		return status.Errorf(codes.NotFound, "Pawl knows of no version %s that is newer than what %s has%s",
			version, text.FormatScope(scope), text.Hint(version, targets.Newer))
	}
	return nil
}

// addControl stores and announces a control. The control takes the place of the controls that have the same action
// and scope and that replaces selects. A rollback also removes the approvals that it overrules.
func (s *Server) addControl(
	ctx context.Context, control *pawlv1.Control, replaces controlFilter,
) (*pawlv1.Recorded, error) {
	isObsolete := func(other *pawlv1.Control) bool {
		isAlike := other.GetAction() == control.GetAction() && proto.Equal(other.GetScope(), control.GetScope())
		isReplaced := isAlike && replaces(other)
		return isReplaced || overrules(control, other)
	}
	revision, err := s.controls.Update(ctx, func(record *pawlv1.Controls) error {
		record.Controls = slices.DeleteFunc(record.Controls, isObsolete)
		record.Controls = append(record.Controls, control)
		if control.GetAction() == pawlv1.Action_ACTION_SUSPEND {
			record.SuspensionsMade++
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.announceControls(ctx, revision, control)
}

// endControls removes the controls of one kind that shouldEnd selects. For each removed control it announces a copy of
// ending, which is a resume or a revocation. It returns NotFound if no control is selected.
func (s *Server) endControls(
	ctx context.Context, ending *pawlv1.Control, kind controlKind, shouldEnd controlFilter,
) (*pawlv1.Recorded, error) {
	var endings []*pawlv1.Control
	revision, err := s.controls.Update(ctx, func(record *pawlv1.Controls) error {
		endings = nil
		var kept []*pawlv1.Control
		for _, control := range record.GetControls() {
			if control.GetAction() == kind.action && shouldEnd(control) {
				endings = append(endings, endingFor(control, ending))
			} else {
				kept = append(kept, control)
			}
		}
		if len(endings) == 0 {
			return errNothingToEnd(ending, kind, kept)
		}
		record.Controls = kept
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.announceControls(ctx, revision, endings...)
}

// endingFor returns a copy of ending that stands for the end of one control.
func endingFor(control, ending *pawlv1.Control) *pawlv1.Control {
	ending = proto.CloneOf(ending)
	ending.Id = control.GetId() + "-end"
	ending.Scope = control.GetScope()
	return ending
}

// errNothingToEnd says that ending selects no control, and lists what the controls of that kind are for.
func errNothingToEnd(ending *pawlv1.Control, kind controlKind, inForce []*pawlv1.Control) error {
	var targets []string
	for _, control := range inForce {
		if control.GetAction() == kind.action {
			targets = append(targets, formatTarget(control))
		}
	}
	if len(targets) == 0 {
		return status.Errorf(codes.NotFound, "no %s is in force", kind.noun)
	}
	return status.Errorf(codes.NotFound, "no %s is for exactly %s; those in force are for %s",
		kind.noun, formatTarget(ending), text.List(lists.Set(targets), maxListedControls))
}

// formatTarget returns a control's scope, followed by its version if it has a version.
func formatTarget(control *pawlv1.Control) string {
	return strings.TrimSpace(text.FormatScope(control.GetScope()) + " " + control.GetVersion())
}

// announceControls publishes the events for controls that have taken effect, and returns the caller's receipt.
func (s *Server) announceControls(
	ctx context.Context, revision uint64, recorded ...*pawlv1.Control,
) (*pawlv1.Recorded, error) {
	// The controls have taken effect, so they belong in the history even if the caller has left.
	ctx = context.WithoutCancel(ctx)
	for _, control := range recorded {
		if err := s.controls.Announce(ctx, control); err != nil {
			return nil, status.Errorf(codes.Unavailable,
				"the request has taken effect, but could not be added to the history: %v", err)
		}
	}
	return &pawlv1.Recorded{Controls: recorded, ControlsRevision: revision}, nil
}

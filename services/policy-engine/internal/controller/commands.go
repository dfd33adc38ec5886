package controller

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

const approvalLifetime = 7 * 24 * time.Hour

func (a *api) ListControls(ctx context.Context, _ *pawlv1.ListControlsRequest) (*pawlv1.ListControlsResponse, error) {
	record, err := bus.Controls.Get(ctx, a.Bus, bus.ControlsKey)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &pawlv1.ListControlsResponse{Controls: inForce(record, "", a.Clock.Now())}, nil
}

func (a *api) Suspend(ctx context.Context, request *pawlv1.SuspendRequest) (*pawlv1.SuspendResponse, error) {
	control, err := a.newControl(ctx, pawlv1.Action_ACTION_SUSPEND, request.GetScope(), request.GetAuthor())
	if err != nil {
		return nil, err
	}
	control.Expires = request.GetExpires()
	if err := a.check(ctx, control); err != nil {
		return nil, err
	}
	recorded, err := a.add(ctx, control, func(other *pawlv1.Control) bool {
		return !other.GetLostStore() && other.GetAuthor().GetName() == control.GetAuthor().GetName()
	})
	return &pawlv1.SuspendResponse{Recorded: recorded}, err
}

func (a *api) Resume(ctx context.Context, request *pawlv1.ResumeRequest) (*pawlv1.ResumeResponse, error) {
	deed, err := a.newControl(ctx, pawlv1.Action_ACTION_RESUME, request.GetScope(), request.GetAuthor())
	if err != nil {
		return nil, err
	}
	renamed, err := a.movedInto(ctx, deed.GetScope())
	if err != nil {
		return nil, err
	}
	isMeant := func(c *pawlv1.Control) bool {
		if slices.Contains(renamed, c.GetId()) && isInRepository(c.GetScope(), deed.GetScope()) {
			return true
		}
		return request.GetAll() && isInRepository(c.GetScope(), deed.GetScope()) || isWithin(c.GetScope(), deed.GetScope())
	}
	record, err := bus.Controls.Get(ctx, a.Bus, bus.ControlsKey)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	// Pawl's own suspension asks people to make theirs again and then to resume, which must not end those too.
	isPawlsOwn := func(c *pawlv1.Control) bool { return c.GetLostStore() && isMeant(c) }
	ends := isMeant
	if !request.GetAll() && slices.ContainsFunc(record.GetControls(), isPawlsOwn) {
		ends = isPawlsOwn
	}
	recorded, err := a.end(ctx, deed, pawlv1.Action_ACTION_SUSPEND, ends)
	return &pawlv1.ResumeResponse{Recorded: recorded}, err
}

func (a *api) Approve(ctx context.Context, request *pawlv1.ApproveRequest) (*pawlv1.ApproveResponse, error) {
	control, err := a.newControl(ctx, pawlv1.Action_ACTION_APPROVE, request.GetScope(), request.GetAuthor())
	if err != nil {
		return nil, err
	}
	control.Version = request.GetVersion()
	if control.GetVersion() == "" || control.GetScope().GetRelease() == "" {
		return nil, status.Error(codes.InvalidArgument, "an approval needs a release and a version")
	}
	isOfVersion := func(other *pawlv1.Control) bool { return other.GetVersion() == control.GetVersion() }
	if request.GetRevoke() {
		control.Action = pawlv1.Action_ACTION_REVOKE
		recorded, err := a.end(ctx, control, pawlv1.Action_ACTION_APPROVE, func(c *pawlv1.Control) bool { return isOfVersion(c) && isWithin(c.GetScope(), control.GetScope()) })
		return &pawlv1.ApproveResponse{Recorded: recorded}, err
	}
	control.Gates = lists.Set(request.GetGates())
	if len(control.GetGates()) == 0 || !lists.ContainsAll(text.ApprovableGates, control.GetGates()) {
		return nil, status.Errorf(codes.InvalidArgument, "an approval needs some of the gates %s", text.FormatGates(text.ApprovableGates))
	}
	control.Expires = request.GetExpires()
	if control.GetExpires() == nil {
		control.Expires = timestamppb.New(a.Clock.Now().Add(approvalLifetime))
	}
	if err := a.check(ctx, control); err != nil {
		return nil, err
	}
	recorded, err := a.add(ctx, control, func(other *pawlv1.Control) bool {
		return isOfVersion(other) && slices.Equal(other.GetGates(), control.GetGates())
	})
	return &pawlv1.ApproveResponse{Recorded: recorded}, err
}

func isInRepository(inner, outer *pawlv1.Scope) bool {
	return outer.GetRepositoryId() == "" || outer.GetRepositoryId() == inner.GetRepositoryId()
}

// isWithin does not let a wide resume end a narrow suspension that was made for a reason of its own.
func isWithin(inner, outer *pawlv1.Scope) bool {
	return isInRepository(inner, outer) && isSameRelease(inner, outer) &&
		(inner.GetCluster() == outer.GetCluster() || outer.GetRelease() != "" && outer.GetCluster() == "")
}

func isSameRelease(one, other *pawlv1.Scope) bool {
	a := one.GetRelease()
	b := other.GetRelease()
	return a == b || a != "" && b != "" && (strings.HasSuffix(a, "/"+b) || strings.HasSuffix(b, "/"+a))
}

// repositoriesIn returns the ids that a scope covers.
func (a *api) repositoriesIn(scope *pawlv1.Scope) []string {
	if id := scope.GetRepositoryId(); id != "" {
		return []string{id}
	}
	return bus.Inventories.IDs(a.view)
}

// check refuses a control that would have no effect, as a slip in a name would. It goes by the last good
// inventories, so that a suspension can be made while git is down.
func (a *api) check(ctx context.Context, control *pawlv1.Control) error {
	scope := control.GetScope()
	if expires := control.GetExpires(); expires != nil && (!expires.IsValid() || !expires.AsTime().After(a.Clock.Now())) {
		return status.Error(codes.InvalidArgument, "its expiry is in the past")
	}
	var survey decide.Survey
	for _, id := range a.repositoriesIn(scope) {
		if err := a.checkKnown(ctx, id); err != nil {
			return err
		}
		if scope.GetRelease()+scope.GetCluster() == "" {
			continue
		}
		inputs, err := a.load(ctx, a.inputs(id))
		if err != nil {
			return status.Error(codes.Unavailable, err.Error())
		}
		survey.Add(inputs, decide.SelectionOf(scope), control.GetVersion())
	}
	switch cluster, release := scope.GetCluster(), scope.GetRelease(); {
	case cluster+release == "":
	case cluster != "" && !slices.Contains(survey.Clusters, cluster):
		return status.Errorf(codes.NotFound, "there is no cluster %q%s", cluster, text.Hint(cluster, survey.Clusters))
	case !survey.Found:
		return status.Errorf(codes.NotFound, "there is no release %s%s", text.FormatScope(scope), text.Hint(release, survey.Releases))
	case control.GetVersion() != "" && !survey.Offers:
		return status.Errorf(codes.NotFound, "Pawl knows of no version %s that is newer than what %s has%s", control.GetVersion(), text.FormatScope(scope), text.Hint(control.GetVersion(), survey.Newer))
	}
	return nil
}

// add records a control in the place of those of the same action and scope that it replaces.
func (a *api) add(ctx context.Context, control *pawlv1.Control, replaces func(*pawlv1.Control) bool) (*pawlv1.Recorded, error) {
	revision, err := a.amend(ctx, func(record *pawlv1.Controls) error {
		record.Controls = append(slices.DeleteFunc(record.Controls, func(other *pawlv1.Control) bool {
			return other.GetAction() == control.GetAction() && proto.Equal(other.GetScope(), control.GetScope()) && replaces(other) || overrules(control, other)
		}), control)
		if control.GetAction() == pawlv1.Action_ACTION_SUSPEND {
			record.SuspensionsMade++
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return a.acknowledge(ctx, revision, control)
}

// end removes controls, and records the deed once for each.
func (a *api) end(ctx context.Context, deed *pawlv1.Control, action pawlv1.Action, isMeant func(*pawlv1.Control) bool) (*pawlv1.Recorded, error) {
	var deeds []*pawlv1.Control
	revision, err := a.amend(ctx, func(record *pawlv1.Controls) error {
		var others []string
		deeds = nil
		record.Controls = slices.DeleteFunc(record.Controls, func(c *pawlv1.Control) bool {
			if c.GetAction() != action {
				return false
			}
			if !isMeant(c) {
				others = append(others, strings.TrimSpace(text.FormatScope(c.GetScope())+" "+c.GetVersion()))
				return false
			}
			own := proto.CloneOf(deed)
			own.Id, own.Scope, deeds = c.GetId()+"-end", c.GetScope(), append(deeds, own)
			return true
		})
		noun := map[pawlv1.Action]string{pawlv1.Action_ACTION_SUSPEND: "suspension", pawlv1.Action_ACTION_APPROVE: "approval"}[action]
		switch {
		case deeds != nil:
			return nil
		case others == nil:
			return status.Errorf(codes.NotFound, "no %s is in force", noun)
		}
		return status.Errorf(codes.NotFound, "no %s is for just %s; those in force are for %s", noun,
			strings.TrimSpace(text.FormatScope(deed.GetScope())+" "+deed.GetVersion()), text.List(lists.Set(others), 5))
	})
	if err != nil {
		return nil, err
	}
	return a.acknowledge(ctx, revision, deeds...)
}

func (a *api) acknowledge(ctx context.Context, revision uint64, deeds ...*pawlv1.Control) (*pawlv1.Recorded, error) {
	for _, deed := range deeds {
		// It is in force, so it belongs in history even if its caller has left.
		if err := a.announceControl(context.WithoutCancel(ctx), deed); err != nil {
			return nil, status.Errorf(codes.Unavailable, "it is in force, but not in the history: %v", err)
		}
	}
	return &pawlv1.Recorded{Controls: deeds, ControlsRevision: revision}, nil
}

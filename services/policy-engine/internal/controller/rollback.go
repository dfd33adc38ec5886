package controller

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

// rollbackLifetime keeps one that could not be pushed from landing when nobody expects it any more.
const rollbackLifetime = 15 * time.Minute

// forcedPreflightWait is how long a forced rollback waits for its verdict, which is only for the record.
const forcedPreflightWait = 10 * time.Second

func (a *api) Rollback(ctx context.Context, request *pawlv1.RollbackRequest) (*pawlv1.RollbackResponse, error) {
	control, err := a.newControl(ctx, pawlv1.Action_ACTION_ROLLBACK, proto.CloneOf(request.GetScope()), request.GetAuthor())
	switch {
	case err != nil:
		return nil, err
	case control.GetScope().GetRelease() == "":
		return nil, status.Error(codes.InvalidArgument, "a rollback needs a release")
	case a.Mode.DryRun:
		return nil, status.Error(codes.FailedPrecondition, "this installation is a dry run, and writes nothing")
	}
	if err := a.check(ctx, control); err != nil {
		return nil, err
	}
	for _, id := range a.repositoriesIn(request.GetScope()) {
		retreat, err := a.planRetreat(ctx, id, request)
		switch {
		case err != nil:
			return nil, err
		case retreat.Reversals != nil && control.Reversals != nil:
			return nil, status.Errorf(codes.FailedPrecondition, "several repositories have %s; say which", request.GetScope().GetRelease())
		case retreat.Reversals != nil:
			control.Scope.RepositoryId = id
			control.Version = retreat.Version
			control.Reversals = retreat.Reversals
		}
	}
	if control.Reversals == nil && request.GetImage() == "" {
		return nil, status.Errorf(codes.NotFound, "%s has no chart; name one of its images", text.FormatScope(request.GetScope()))
	}
	if control.Reversals == nil {
		return nil, status.Errorf(codes.NotFound, "%s has no image %q", text.FormatScope(request.GetScope()), request.GetImage())
	}
	control.Forced = request.GetForce()
	control.Expires = timestamppb.New(a.Clock.Now().Add(rollbackLifetime))
	recorded, err := a.add(ctx, control, func(other *pawlv1.Control) bool { return other.GetVersion() == control.GetVersion() })
	return &pawlv1.RollbackResponse{Recorded: recorded}, err
}

// overrules reports whether a control is a rollback, and the other an approval of a version that it bars.
func overrules(control, other *pawlv1.Control) bool {
	isOfBadVersion := strings.TrimPrefix(other.GetVersion(), "v") == strings.TrimPrefix(control.GetVersion(), "v")
	return control.GetAction() == pawlv1.Action_ACTION_ROLLBACK && other.GetAction() == pawlv1.Action_ACTION_APPROVE &&
		(isOfBadVersion || decide.Bars(control, other.GetVersion())) &&
		isSameRelease(other.GetScope(), control.GetScope()) && overlaps(other.GetScope().GetRepositoryId(), control.GetScope().GetRepositoryId())
}

// awaitReading lets the sweeps that were asked for end. It waits only where the release is, so that another
// repository's slow server delays no rollback.
func (a *api) awaitReading(ctx context.Context, id string, scope *pawlv1.Scope) error {
	demand, demandErr := bus.RequestedScans.Get(ctx, a.Bus, id)
	known, err := a.load(ctx, a.inputs(id))
	if err := errors.Join(demandErr, err); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	var survey decide.Survey
	survey.Add(known, decide.SelectionOf(scope), "")
	err = a.view.Await(ctx, func() bool { return !survey.Found || bus.Inventories.In(a.view, id).GetSweep() >= demand.GetSweep() })
	return status.FromContextError(err).Err()
}

func (a *api) planRetreat(ctx context.Context, id string, request *pawlv1.RollbackRequest) (retreat decide.Retreat, _ error) {
	if err := a.awaitReading(ctx, id, request.GetScope()); err != nil {
		return retreat, err
	}
	var history *pawlv1.History
	in := a.inputs(id)
	asking, stopAsking := context.WithCancel(ctx)
	defer stopAsking()
	limitWait := sync.OnceFunc(func() { a.Clock.AfterFunc(forcedPreflightWait, stopAsking) })
	err := a.askUntilAnswered(asking, in, func(inputs decide.Inputs) decide.Needs {
		history = inputs.History
		retreat = decide.PlanRetreat(inputs, request)
		retreat.Incomplete = retreat.Incomplete && in.head.GetError() == ""
		if request.GetForce() && retreat.AwaitsOnlyPreflight {
			limitWait()
		}
		return retreat.Needs
	})
	if asking.Err() != nil && ctx.Err() == nil && retreat.AwaitsOnlyPreflight {
		err = nil
	}
	switch {
	case err != nil || retreat.Reversals == nil && retreat.Err == nil:
		return retreat, err
	case in.head.GetError() != "":
		return retreat, status.Errorf(codes.FailedPrecondition, "cannot read %s: %s", in.head.GetRepository().GetUrl(), in.head.GetError())
	case history.GetError() != "":
		return retreat, status.Error(codes.FailedPrecondition, "cannot read git's history: "+history.GetError())
	case retreat.Err != nil:
		return retreat, status.Error(codes.FailedPrecondition, retreat.Err.Error())
	}
	return retreat, nil
}

func (a *api) ListQuarantines(request *pawlv1.ListQuarantinesRequest, stream grpc.ServerStreamingServer[pawlv1.ListQuarantinesResponse]) error {
	in, _, err := a.fresh(stream.Context(), request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return err
	}
	var found decide.Quarantines
	var history *pawlv1.History
	err = a.askUntilAnswered(stream.Context(), in, func(inputs decide.Inputs) decide.Needs {
		found = decide.ListQuarantines(inputs)
		history = inputs.History
		return found.Needs
	})
	if err == nil && history.GetError() != "" {
		return status.Error(codes.FailedPrecondition, "cannot read git's history: "+history.GetError())
	}
	for i := 0; err == nil && i < len(found.Each); i++ {
		found.Each[i].RepositoryId = request.GetRepositoryId()
		err = stream.Send(&pawlv1.ListQuarantinesResponse{Quarantine: found.Each[i]})
	}
	for i := 0; err == nil && i < len(found.Problems); i++ {
		err = stream.Send(&pawlv1.ListQuarantinesResponse{Problem: found.Problems[i]})
	}
	return err
}

package api

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
)

const (
	// rollbackLifetime keeps a rollback that could not be pushed from landing when nobody expects it any more.
	rollbackLifetime = 15 * time.Minute
	// forcedPreflightWait is how long a forced rollback waits for its verdict, which is only for the record.
	forcedPreflightWait = 10 * time.Second
)

// Rollback plans the return of a release's chart, or of one of its images, to the previous version. It stores the plan
// as a control, which the next round turns into a change.
func (s *Server) Rollback(ctx context.Context, request *pawlv1.RollbackRequest) (*pawlv1.RollbackResponse, error) {
	scope := proto.CloneOf(request.GetScope()) // addRollbackPlan sets the repository in this copy
	rollback, err := s.controls.New(ctx, pawlv1.Action_ACTION_ROLLBACK, scope, request.GetAuthor())
	if err != nil {
		return nil, err
	}
	if scope.GetRelease() == "" {
		return nil, status.Error(codes.InvalidArgument, "a rollback needs a release")
	}
	if s.refusesRollbacks {
		return nil, status.Error(codes.FailedPrecondition, "this installation is a dry run, and writes nothing")
	}
	if err := s.validateControl(ctx, rollback); err != nil {
		return nil, err
	}
	if err := s.addRollbackPlan(ctx, rollback, request); err != nil {
		return nil, err
	}
	rollback.Forced = request.GetForce()
	rollback.Expires = timestamppb.New(s.clock.Now().Add(rollbackLifetime))
	recorded, err := s.addControl(ctx, rollback, func(other *pawlv1.Control) bool {
		return other.GetVersion() == rollback.GetVersion()
	})
	return &pawlv1.RollbackResponse{Recorded: recorded}, err
}

// addRollbackPlan finds the one fleet that has the release, and puts that fleet's plan in the control.
func (s *Server) addRollbackPlan(ctx context.Context, rollback *pawlv1.Control, request *pawlv1.RollbackRequest) error {
	scope := request.GetScope()
	for _, id := range s.fleetsIn(scope) {
		plan, err := s.planRollback(ctx, id, request)
		if err != nil {
			return err
		}
		if plan.Reversals == nil {
			continue
		}
		if rollback.Reversals != nil {
			return status.Errorf(codes.FailedPrecondition, "several repositories have %s; choose one with --repo",
				scope.GetRelease())
		}
		rollback.Scope.RepositoryId = cmp.Or(scope.GetRepositoryId(), id)
		rollback.Version = plan.Version
		rollback.Reversals = plan.Reversals
	}
	switch {
	case rollback.Reversals != nil:
		return nil
	case request.GetImage() == "":
		return status.Errorf(codes.NotFound, "%s has no chart; name one of its images", text.FormatScope(scope))
	}
	return status.Errorf(codes.NotFound, "%s has no image %q", text.FormatScope(scope), request.GetImage())
}

// planRollback returns the plan for one repository. The plan has no reversals if the repository lacks the release.
func (s *Server) planRollback(
	ctx context.Context, repositoryID string, request *pawlv1.RollbackRequest,
) (decide.RollbackPlan, error) {
	if err := s.awaitRequestedInventory(ctx, repositoryID, request.GetScope()); err != nil {
		return decide.RollbackPlan{}, err
	}
	snapshot := s.inputs.Snapshot(repositoryID)
	isUnreadable := snapshot.Head.GetError() != ""
	queryCtx, cancelQuery := context.WithCancel(ctx)
	defer cancelQuery()
	startPreflightTimer := sync.OnceFunc(func() { s.clock.AfterFunc(forcedPreflightWait, cancelQuery) })

	var plan decide.RollbackPlan
	var gitHistory *pawlv1.History
	err := s.runQuery(queryCtx, snapshot, func(loaded decide.Inputs) decide.Needs {
		gitHistory = loaded.History
		plan = decide.PlanRollback(loaded, request)
		if isUnreadable {
			plan.Incomplete = false // no history will come
		}
		if request.GetForce() && plan.AwaitsOnlyPreflight {
			startPreflightTimer()
		}
		return plan.Needs
	})
	skipsPreflight := queryCtx.Err() != nil && ctx.Err() == nil && plan.AwaitsOnlyPreflight
	lacksRelease := plan.Reversals == nil && plan.Err == nil
	switch {
	case err != nil && !skipsPreflight:
		return plan, err
	case lacksRelease:
		return plan, nil
	case isUnreadable:
		return plan, errUnreadableRepository(snapshot.Head)
	case gitHistory.GetError() != "":
		return plan, errUnreadableHistory(gitHistory)
	case plan.Err != nil:
		return plan, status.Error(codes.FailedPrecondition, plan.Err.Error())
	}
	return plan, nil
}

// awaitRequestedInventory waits until the scanner has read a repository for the latest scan that was requested. It
// waits only if the repository has the release, so that another repository's slow server delays no rollback.
func (s *Server) awaitRequestedInventory(ctx context.Context, repositoryID string, scope *pawlv1.Scope) error {
	requested, requestedErr := bus.RequestedScans.Get(ctx, s.bus, repositoryID)
	loaded, loadErr := s.inputs.Load(ctx, s.inputs.Snapshot(repositoryID))
	if err := errors.Join(requestedErr, loadErr); err != nil {
		return errStoreUnavailable(err)
	}
	var targets explain.ScopeSummary
	targets.Add(loaded, fleet.SelectionOf(scope), "")
	if !targets.Found {
		return nil
	}
	return s.await(ctx, func() bool {
		return bus.Inventories.FromView(s.view, repositoryID).GetSweep() >= requested.GetSweep()
	})
}

// overrules reports whether control is a rollback, and other is an approval of a version that the rollback bars.
func overrules(control, other *pawlv1.Control) bool {
	if control.GetAction() != pawlv1.Action_ACTION_ROLLBACK || other.GetAction() != pawlv1.Action_ACTION_APPROVE {
		return false
	}
	isBadVersion := strings.TrimPrefix(other.GetVersion(), "v") == strings.TrimPrefix(control.GetVersion(), "v")
	isBarred := isBadVersion || history.Bars(control, other.GetVersion())
	return isBarred &&
		controls.IsSameRelease(other.GetScope(), control.GetScope()) &&
		controls.RepositoriesOverlap(other.GetScope().GetRepositoryId(), control.GetScope().GetRepositoryId())
}

// Package api implements the policy-engine's gRPC service. It reports the rounds that the controller publishes, answers
// queries by deciding on the present inputs, and records the controls that people make.
package api

import (
	"context"

	"github.com/jonboulle/clockwork"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// Server implements pawlv1.PolicyServiceServer.
type Server struct {
	pawlv1.UnimplementedPolicyServiceServer

	bus      *bus.Bus
	view     *bus.View
	clock    clockwork.Clock
	inputs   *inputs.Reader
	controls *controls.Store
	runner   *dispatch.Runner

	// awaitsScans is true for a single command, which has no earlier scans to answer a query from.
	awaitsScans bool
	// refusesRollbacks is true in a dry run, which would never write a rollback.
	refusesRollbacks bool
}

// New returns a Server.
func New(env server.Env, view *bus.View, reader *inputs.Reader, runner *dispatch.Runner) *Server {
	return &Server{
		bus:              env.Bus,
		view:             view,
		clock:            env.Clock,
		inputs:           reader,
		controls:         controls.NewStore(env, view),
		runner:           runner,
		awaitsScans:      env.Mode.Once,
		refusesRollbacks: env.Mode.DryRun,
	}
}

// checkRepository returns NotFound for a repository that nobody has asked the scanner for, so that a caller does not
// wait for a round that will never come.
func (s *Server) checkRepository(ctx context.Context, id string) error {
	if bus.RequestedScans.FromView(s.view, id) != nil {
		return nil
	}
	// The view may be a moment behind the caller's own call of Scan.
	if requested, _ := bus.RequestedScans.Get(ctx, s.bus, id); requested == nil {
		return status.Errorf(codes.NotFound, "no repository with id %q has been scanned", id)
	}
	return nil
}

// await returns when a condition on the view holds, or with the status for the end of ctx.
func (s *Server) await(ctx context.Context, condition func() bool) error {
	return status.FromContextError(s.view.Await(ctx, condition)).Err()
}

func errStoreUnavailable(err error) error { return status.Error(codes.Unavailable, err.Error()) }

func errUnreadableRepository(head *pawlv1.InventoryHead) error {
	return status.Errorf(codes.FailedPrecondition, "cannot read %s: %s", head.GetRepository().GetUrl(), head.GetError())
}

func errUnreadableHistory(history *pawlv1.History) error {
	return status.Error(codes.FailedPrecondition, "cannot read git's history: "+history.GetError())
}

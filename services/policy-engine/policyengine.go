// Package policyengine is the service that decides. It holds no credentials and dials nothing but the bus.
package policyengine

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/api"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controller"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env server.Env) error {
	view, err := env.Bus.Watch(ctx)
	if err != nil {
		return err
	}
	reader, err := inputs.NewReader(env, view)
	if err != nil {
		return err
	}
	runner := dispatch.NewRunner(env, view)

	rounds := controller.New(env, view, reader, runner)
	if err := rounds.SuspendAfterDamage(ctx); err != nil {
		return err
	}
	rounds.RegisterGauges()

	grpcServer := env.NewServer()
	pawlv1.RegisterPolicyServiceServer(grpcServer, api.New(env, view, reader, runner))
	return env.Serve(ctx, grpcServer, rounds.RunDeciders, rounds.RunCleanup, runner.FollowVerdicts, runner.ServeJobs)
}

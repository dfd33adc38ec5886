// Package policyengine is the service that decides. It holds no credentials and
// dials nothing but the bus.
package policyengine

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controller"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env server.Env) error { return controller.Run(ctx, env) }

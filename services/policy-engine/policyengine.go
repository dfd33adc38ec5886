// Package policyengine is the service that decides. It holds no credentials and
// dials nothing but the bus.
package policyengine

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/service"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/rounds"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env service.Env) error { return rounds.Run(ctx, env) }

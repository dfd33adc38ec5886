// Package scanner is the service that makes every read of the outside world: git repositories, chart repositories,
// registries and clusters.
package scanner

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/scanner/internal/controller"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env server.Env) error { return controller.Run(ctx, env) }

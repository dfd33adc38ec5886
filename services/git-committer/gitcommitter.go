// Package gitcommitter is the service that makes every write to the outside world.
package gitcommitter

import (
	"context"

	"github.com/pawl-dev/pawl/services/git-committer/internal/controller"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env server.Env) error { return controller.Run(ctx, env) }

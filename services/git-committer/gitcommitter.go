// Package gitcommitter is the service that makes every write to the outside world.
package gitcommitter

import (
	"context"

	"github.com/pawl-dev/pawl/services/git-committer/internal/commit"
	"github.com/pawl-dev/pawl/services/internal/service"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env service.Env) error { return commit.Run(ctx, env) }

// Package notifier is the service that faces people: chat, history, and the one API
// address, which forwards calls to its siblings.
package notifier

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/notifier/internal/api"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env server.Env) error { return api.Run(ctx, env) }

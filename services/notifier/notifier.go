// Package notifier is the service that faces people: chat, history, and the one API
// address, which forwards calls to its siblings.
package notifier

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/service"
	"github.com/pawl-dev/pawl/services/notifier/internal/notify"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env service.Env) error { return notify.Run(ctx, env) }

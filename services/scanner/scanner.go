// Package scanner is the service that makes every read of the outside world.
package scanner

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/service"
	"github.com/pawl-dev/pawl/services/scanner/internal/scan"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env service.Env) error { return scan.Run(ctx, env) }

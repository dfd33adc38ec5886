package server

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/diskspace"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// fault returns why the process is not ready, or nil.
func (p *process) fault() error {
	if !p.isConnected() {
		return errNotConnected
	}
	if full := p.fullDisk.Load(); full != nil {
		return *full
	}
	if opened := p.bus.Load(); opened != nil {
		return opened.WriteFault()
	}
	return nil
}

// watchDisk follows the disk of a service that keeps clones. The other services work without their caches.
func (p *process) watchDisk(ctx context.Context, env Env) {
	if p.name != Scanner && p.name != GitCommitter {
		return
	}
	env.Telemetry.Observe(telemetry.DiskFull, func(_ context.Context, report telemetry.Report) {
		report(telemetry.Bit(p.fullDisk.Load() != nil))
	})
	for ctx.Err() == nil {
		err := diskspace.AwaitFault(ctx, env.Dir)
		if err == nil {
			return
		}
		p.fullDisk.Store(&err)
		env.Log.ErrorContext(ctx, "not ready until there is room", "error", err)
		diskspace.AwaitRoom(ctx, env.Dir)
		p.fullDisk.Store(nil)
		if ctx.Err() == nil {
			env.Log.InfoContext(ctx, "the disk has room again")
		}
	}
}

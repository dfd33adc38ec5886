package server

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/diskspace"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// checkReady returns the reason why the process is not ready, or nil if it is ready.
func (p *process) checkReady() error {
	if !p.isConnected() {
		return errNotConnected
	}
	if diskErr := p.diskErr.Load(); diskErr != nil {
		return *diskErr
	}
	if opened := p.bus.Load(); opened != nil {
		return opened.WriteError()
	}
	return nil
}

func (p *process) isConnected() bool {
	conn := p.conn.Load()
	return conn != nil && conn.IsConnected()
}

// watchDisk keeps p.diskErr up to date until ctx ends. Only the services that keep git clones depend on their disk.
// The other services can work without their caches, so for them it returns at once.
func (p *process) watchDisk(ctx context.Context, env Env) {
	if p.name != Scanner && p.name != GitCommitter {
		return
	}
	env.Telemetry.Observe(telemetry.DiskFull, func(_ context.Context, report telemetry.Report) {
		report(telemetry.BoolValue(p.diskErr.Load() != nil))
	})
	for ctx.Err() == nil {
		err := diskspace.AwaitWriteError(ctx, env.Dir)
		if err == nil {
			return
		}
		p.diskErr.Store(&err)
		env.Log.ErrorContext(ctx, "not ready until the disk has room", "error", err)
		diskspace.AwaitRoom(ctx, env.Dir)
		p.diskErr.Store(nil)
		if ctx.Err() == nil {
			env.Log.InfoContext(ctx, "the disk has room again")
		}
	}
}

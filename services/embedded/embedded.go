// Package embedded runs Pawl's four services and a NATS server in one process. As in a distributed installation, the
// services share nothing but the bus and gRPC.
package embedded

import (
	"context"
	"log/slog"
	"path/filepath"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// Pawl is a running installation.
type Pawl struct {
	cleanups cleanupStack
	conn     *grpc.ClientConn
	group    *errgroup.Group
	done     <-chan struct{}
	stop     context.CancelFunc
}

// Start starts the services. They run until ctx ends, one of them fails, or Close is called. The caller must call Close
// in every case. While the disk is full, the services are paused.
func Start(ctx context.Context, options Options) (*Pawl, error) {
	return start(ctx, options, clockwork.NewRealClock())
}

// StartCommand is Start for the pawl command, which has additional settings. Other programs use Start.
func StartCommand(ctx context.Context, options Options, command runmode.Command) (*Pawl, error) {
	options.command = command
	return Start(ctx, options)
}

func start(ctx context.Context, options Options, clock clockwork.Clock) (*Pawl, error) {
	h, err := newHost(options, clock)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	p := &Pawl{group: group, done: ctx.Done(), stop: stop}
	if err := p.launch(ctx, h, options); err != nil {
		_ = p.Close() // err is the cause of any error from Close
		return nil, err
	}
	return p, nil
}

// launch opens the ports, starts the services and supervises them. If it fails, Close undoes what it has done.
func (p *Pawl) launch(ctx context.Context, h *host, options Options) error {
	if h.keepsStateOnDisk {
		unlock, err := lockDataDir(h.dataDir)
		if err != nil {
			return err
		}
		p.cleanups.push(unlock)
	}
	h.authorizer = auth.New(h.config, auth.Options{
		IsUserFacing:         true,
		AllowUnauthenticated: options.AllowUnauthenticated,
		Log:                  h.log,
		TokenFile:            filepath.Join(h.dataDir, "admin-token"),
	})

	p.cleanups.push(h.closePorts)
	pipe := bufconn.Listen(pipeSize)
	h.apiPorts = []*port{newPort(pipe)}
	logAttrs, err := h.openPorts(ctx, options.Listen, options.HTTP)
	if err != nil {
		return err
	}
	p.conn, err = dialPipe(server.Notifier, pipe)
	if err != nil {
		return err
	}
	p.cleanups.push(func() { _ = p.conn.Close() })

	first, err := startInstance(ctx, h)
	if err != nil {
		return err
	}
	logAttrs = append(logAttrs, slog.Duration("interval", h.config.Interval.Std()), slog.String("data", h.dataDir))
	h.log.LogAttrs(ctx, slog.LevelInfo, "started", logAttrs...)
	p.group.Go(func() error {
		// Close the ports at once, so that a call fails instead of waiting for services that have stopped.
		defer h.closePorts()
		return h.supervise(ctx, first)
	})
	return nil
}

// Conn returns an in-memory connection to the notifier, which serves all four APIs.
func (p *Pawl) Conn() grpc.ClientConnInterface { return p.conn }

// Done returns a channel that is closed when the services stop and will not be restarted.
func (p *Pawl) Done() <-chan struct{} { return p.done }

// Close stops the services and waits for them. If a failure had already stopped them, it returns that failure.
func (p *Pawl) Close() error {
	p.stop()
	err := p.group.Wait()
	p.cleanups.run()
	return err
}

// Package embedded runs all four services and a NATS server in one process. They
// still share nothing but the bus and gRPC.
package embedded

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/diskspace"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// Pawl is a running installation.
type Pawl struct {
	cleanups cleanups
	conn     *grpc.ClientConn
	group    *errgroup.Group
	done     <-chan struct{}
	stop     context.CancelFunc
}

// setup is what stays the same when the services start again.
type setup struct {
	options  Options
	settings *config.Config
	mode     runmode.Mode
	clock    clockwork.Clock
	gate     *auth.Gate
	// api has the port behind Conn, and that of --listen if there is one. http is nil without --http.
	api  []*port
	http *port
}

// cleanups are run once, from the last to the first.
type cleanups struct {
	list []func()
	once sync.Once
}

func (c *cleanups) onClose(cleanup func()) { c.list = append(c.list, cleanup) }

func (c *cleanups) cleanUp() {
	c.once.Do(func() {
		for _, cleanup := range slices.Backward(c.list) {
			cleanup()
		}
	})
}

// Start starts the services. They run until ctx ends, one of them fails, or Close is
// called, which it must be in any case. While the disk is full, they are paused.
func Start(ctx context.Context, options Options) (*Pawl, error) {
	return start(ctx, options, clockwork.NewRealClock())
}

// StartCommand is Start for the pawl command, which has settings of its own. Other programs use Start.
func StartCommand(ctx context.Context, options Options, command runmode.Command) (*Pawl, error) {
	options.command = command
	return Start(ctx, options)
}

func start(ctx context.Context, options Options, clock clockwork.Clock) (*Pawl, error) {
	settings, err := options.config()
	if err != nil {
		return nil, err
	}
	mode, err := options.mode(settings)
	if err != nil {
		return nil, err
	}
	if options.DataDir == "" {
		if !options.Once {
			return nil, &OptionError{"a running installation needs a data directory"}
		}
		options.DataDir = server.CacheDir()
	}
	if !options.Once {
		if err := diskspace.CheckRoom(options.DataDir); diskspace.IsFull(err) {
			return nil, err
		}
	}
	if err := checkDataDir(options.DataDir); err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	p := &Pawl{}
	ctx, p.stop = context.WithCancel(ctx)
	p.group, ctx = errgroup.WithContext(ctx)
	p.done = ctx.Done()
	if err := p.launch(ctx, &setup{options: options, settings: settings, mode: mode, clock: clock}); err != nil {
		_ = p.Close() // err is the cause
		return nil, err
	}
	return p, nil
}

func (p *Pawl) launch(ctx context.Context, s *setup) error {
	if !s.options.Once {
		unlock, err := lockDataDir(s.options.DataDir)
		if err != nil {
			return err
		}
		p.cleanups.onClose(unlock)
	}
	s.gate = auth.New(s.settings, auth.Options{
		IsFront: true, AllowUnauthenticated: s.options.AllowUnauthenticated, Log: s.options.Logger,
		TokenFile: filepath.Join(s.options.DataDir, "admin-token"),
	})
	p.cleanups.onClose(s.closePorts)
	pipe := bufconn.Listen(pipeSize)
	s.api = []*port{newPort(pipe)}
	addresses, err := s.listen(ctx)
	if err != nil {
		return err
	}
	p.conn, err = dialPipe(server.Notifier, pipe)
	if err != nil {
		return err
	}
	p.cleanups.onClose(func() { _ = p.conn.Close() })
	first, err := startRun(ctx, s)
	if err != nil {
		return err
	}
	s.options.Logger.LogAttrs(ctx, slog.LevelInfo, "started", append(addresses,
		slog.Duration("interval", s.settings.Interval.Std()), slog.String("data", s.options.DataDir))...)
	p.group.Go(func() error {
		// Closed so that a call fails once nobody is left to answer it.
		defer s.closePorts()
		return s.supervise(ctx, first)
	})
	return nil
}

// listen opens the ports that the options name, and returns their addresses for the log.
func (s *setup) listen(ctx context.Context) ([]slog.Attr, error) {
	var addresses []slog.Attr
	if s.options.Listen != "" {
		listener, err := s.gate.ListenAPI(ctx, s.options.Listen)
		if err != nil {
			return nil, fmt.Errorf("--listen: %w", err)
		}
		s.api = append(s.api, newPort(listener))
		addresses = append(addresses, slog.String("api", listener.Addr().String()))
	}
	if s.options.HTTP != "" {
		listener, err := s.gate.Listen(ctx, s.options.HTTP)
		if err != nil {
			return nil, fmt.Errorf("--http: %w", err)
		}
		s.http = newPort(listener)
		addresses = append(addresses, slog.String("http", listener.Addr().String()))
	}
	return addresses, nil
}

func (s *setup) lendAPIPorts() []net.Listener {
	var listeners []net.Listener
	for _, api := range s.api {
		listeners = append(listeners, api.lend())
	}
	return listeners
}

func (s *setup) closePorts() {
	for _, api := range s.api {
		api.close()
	}
	if s.http != nil {
		s.http.close()
	}
}

// startTelemetry returns nil if nobody would read it.
func (s *setup) startTelemetry(ctx context.Context) (*telemetry.Process, error) {
	if s.options.Once && s.options.HTTP == "" && !telemetry.IsWanted() {
		return nil, nil
	}
	return telemetry.Start(ctx, "pawl", s.options.Logger)
}

// Conn reaches all four APIs, through the notifier, without a port.
func (p *Pawl) Conn() grpc.ClientConnInterface { return p.conn }

// Done is closed when the services stop for good.
func (p *Pawl) Done() <-chan struct{} { return p.done }

// Close stops the services and waits for them. It returns the failure that stopped
// them sooner, if one did.
func (p *Pawl) Close() error {
	p.stop()
	err := p.group.Wait()
	p.cleanups.cleanUp()
	return err
}

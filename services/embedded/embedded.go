// Package embedded runs all four services and a NATS server in one process. They
// still share nothing but the bus and gRPC.
package embedded

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/pawl-dev/pawl/internal/dial"
	"github.com/pawl-dev/pawl/internal/errand"
	gitcommitter "github.com/pawl-dev/pawl/services/git-committer"
	"github.com/pawl-dev/pawl/services/internal/access"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/service"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/notifier"
	policyengine "github.com/pawl-dev/pawl/services/policy-engine"
	"github.com/pawl-dev/pawl/services/scanner"
)

var services = map[service.Name]service.Run{
	service.Scanner: scanner.Run, service.PolicyEngine: policyengine.Run,
	service.GitCommitter: gitcommitter.Run, service.Notifier: notifier.Run,
}

// Pawl is a running installation.
type Pawl struct {
	conn     *grpc.ClientConn
	pipes    map[service.Name]*bufconn.Listener
	group    *errgroup.Group
	done     <-chan struct{}
	stop     context.CancelFunc
	cleanups []func()
	closed   sync.Once
}

// Start starts the services. They run until ctx ends, one of them fails, or Close is
// called, which it must be in any case.
func Start(ctx context.Context, options Options) (*Pawl, error) {
	options.errand = errand.Of(ctx)
	return start(ctx, options, clockwork.NewRealClock())
}

func start(ctx context.Context, options Options, clock clockwork.Clock) (*Pawl, error) {
	settings, err := options.config()
	if err != nil {
		return nil, err
	}
	if options.DataDir == "" {
		if !options.Once {
			return nil, &OptionError{"a running installation needs a data directory"}
		}
		options.DataDir = service.CacheDir()
	}
	if err := checkDataDir(options.DataDir); err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	p := &Pawl{pipes: map[service.Name]*bufconn.Listener{}}
	ctx, p.stop = context.WithCancel(ctx)
	p.group, ctx = errgroup.WithContext(ctx)
	p.done = ctx.Done()
	if err := p.launch(ctx, options, settings, clock); err != nil {
		_ = p.Close() // err is the cause
		return nil, err
	}
	return p, nil
}

func (p *Pawl) launch(ctx context.Context, options Options, settings *config.Config, clock clockwork.Clock) error {
	natsServer, err := p.startNATS(options.DataDir, options.Once)
	if err != nil {
		return err
	}
	var exporters *telemetry.Process
	if !options.Once || options.HTTP != "" || telemetry.IsWanted() {
		if exporters, err = telemetry.Start(ctx, "pawl", options.Logger); err != nil {
			return err
		}
		p.onClose(exporters.Close)
	}
	started, starting := make(chan struct{}), new(atomic.Int32)
	starting.Store(int32(len(services)))
	envs := map[service.Name]*service.Env{}
	gate := access.New(settings, access.Options{
		IsFront: true, AllowUnauthenticated: options.AllowUnauthenticated, Log: options.Logger,
		TokenFile: filepath.Join(options.DataDir, "admin-token"),
	})
	for name := range services {
		p.pipes[name] = bufconn.Listen(256 << 10)
		env := &service.Env{
			Config: settings, Clock: clock, Log: options.Logger.With("service", name), Dial: p.dial, Gate: gate,
			Dir: filepath.Join(options.DataDir, string(name)), Listeners: []net.Listener{p.pipes[name]}, Telemetry: exporters.For(string(name)),
			Started: func() {
				if starting.Add(-1) == 0 {
					close(started)
				}
			},
		}
		if env.Bus, err = p.openBus(ctx, natsServer, name, env); err != nil {
			return err
		}
		envs[name] = env
	}
	site := service.Site{Gate: gate, Telemetry: exporters, Routes: http.NewServeMux(), Started: started, IsConnected: natsServer.Running}
	if err := p.listen(ctx, options, envs[service.Notifier], envs[service.Scanner], site); err != nil {
		return err
	}
	if p.conn, err = p.dial(service.Notifier); err != nil {
		return err
	}
	p.onClose(func() { _ = p.conn.Close() })
	for name, run := range services {
		p.group.Go(func() error {
			// Closed so that a call to a service that failed to start fails too.
			defer func() { _ = p.pipes[name].Close() }()
			if err := run(ctx, *envs[name]); err != nil && ctx.Err() == nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	return nil
}

func (p *Pawl) openBus(ctx context.Context, natsServer *server.Server, name service.Name, env *service.Env) (*bus.Bus, error) {
	conn, err := nats.Connect("", nats.InProcessServer(natsServer))
	if err != nil {
		return nil, err
	}
	p.onClose(conn.Close)
	options := env.BusOptions(name)
	if options.Durability, options.Replicas = bus.StateOnly, 1; env.Config.Once {
		options.Durability, options.Grace, options.IsKeeper = bus.Nothing, 0, false
	}
	return bus.Open(ctx, conn, options)
}

func (p *Pawl) listen(ctx context.Context, options Options, front, scanner *service.Env, site service.Site) error {
	var addresses []slog.Attr
	if options.Listen != "" {
		listener, err := front.Gate.ListenAPI(ctx, options.Listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		p.onClose(func() { _ = listener.Close() })
		front.Listeners = append(front.Listeners, listener)
		addresses = append(addresses, slog.String("api", listener.Addr().String()))
	}
	if options.HTTP != "" {
		listener, err := front.Gate.Listen(ctx, options.HTTP)
		if err != nil {
			return fmt.Errorf("--http: %w", err)
		}
		scanner.Routes, front.Routes = site.Routes, site.Routes
		p.group.Go(func() error { return site.Serve(ctx, listener) })
		addresses = append(addresses, slog.String("http", listener.Addr().String()))
	}
	options.Logger.LogAttrs(ctx, slog.LevelInfo, "started", append(addresses,
		slog.Duration("interval", front.Config.Interval.Std()), slog.String("data", options.DataDir))...)
	return nil
}

func (p *Pawl) dial(name service.Name) (*grpc.ClientConn, error) {
	return dial.New("passthrough:///"+string(name), dial.Login{}, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return p.pipes[name].DialContext(ctx)
	}))
}

func (p *Pawl) onClose(cleanup func()) { p.cleanups = append(p.cleanups, cleanup) }

// Conn reaches all four APIs, through the notifier, without a port.
func (p *Pawl) Conn() grpc.ClientConnInterface { return p.conn }

// Done is closed when the services begin to stop.
func (p *Pawl) Done() <-chan struct{} { return p.done }

// Close stops the services and waits for them. It returns the failure that stopped
// them sooner, if one did.
func (p *Pawl) Close() error {
	p.stop()
	err := p.group.Wait()
	p.closed.Do(func() {
		for _, cleanup := range slices.Backward(p.cleanups) {
			cleanup()
		}
	})
	return err
}

package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// process is one service, or the scanner's agent, running as a process of its own.
type process struct {
	name    Name
	service Run
	agent   Agent
	args    commandLine

	// The readiness probe reads these fields while the process is starting. Each is nil at first.
	conn atomic.Pointer[nats.Conn]
	bus  atomic.Pointer[bus.Bus]
	// diskErr is set while the service's directory cannot be written.
	diskErr atomic.Pointer[error]
}

// run opens the ports and runs the service or the agent, until the process gets a signal or something fails.
func (p *process) run(log *slog.Logger) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	settings, err := config.Load(p.args.configFile)
	if err != nil {
		return err
	}
	settings.AllowCrossNamespace = settings.AllowCrossNamespace || p.args.allowCrossNamespace
	exporters, err := telemetry.Start(ctx, p.name.program(), log)
	if err != nil {
		return err
	}
	defer exporters.Close()
	env := p.newEnv(settings, log, exporters.For(string(p.name)))
	started := make(chan struct{})
	env.Started = func() { close(started) }

	// startAttrs are the attributes of the log line that says that the process has started.
	var startAttrs []slog.Attr
	if p.args.isAgent() {
		startAttrs = append(startAttrs, slog.String("cluster", p.args.cluster.Name))
	} else {
		listener, err := env.Authorizer.ListenAPI(ctx, p.args.apiAddress)
		if err != nil {
			return err
		}
		env.Listeners = []net.Listener{listener}
		startAttrs = append(startAttrs, slog.String("api", listener.Addr().String()))
	}
	env.Telemetry.Observe(telemetry.BusConnected, func(_ context.Context, report telemetry.Report) {
		report(telemetry.BoolValue(p.isConnected()))
	})

	group, ctx := errgroup.WithContext(ctx)
	// HTTP is served before NATS is connected, so that a liveness probe does not kill a process that waits for NATS.
	if p.args.httpAddress != "" {
		listener, err := env.Authorizer.Listen(ctx, p.args.httpAddress)
		if err != nil {
			return err
		}
		env.Routes = http.NewServeMux()
		startAttrs = append(startAttrs, slog.String("http", listener.Addr().String()))
		httpServer := HTTPServer{
			Authorizer: env.Authorizer,
			Telemetry:  exporters,
			Routes:     env.Routes,
			Started:    started,
			CheckReady: p.checkReady,
		}
		group.Go(func() error { return httpServer.Serve(ctx, listener) })
	}
	startAttrs = append(startAttrs, slog.String("version", buildinfo.Version()))
	group.Go(func() error {
		err := p.connectAndRun(ctx, env, startAttrs)
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return nil // being stopped while still starting is not a failure
		}
		return err
	})
	return group.Wait()
}

// newEnv returns the part of the service's Env that needs no port and no connection.
func (p *process) newEnv(settings *config.Config, log *slog.Logger, scope telemetry.Scope) Env {
	return Env{
		Config:    settings,
		Mode:      runmode.Mode{DryRun: settings.DryRun},
		Clock:     clockwork.NewRealClock(),
		Log:       log,
		Telemetry: scope,
		Dir:       filepath.Join(cmp.Or(p.args.dataDir, CacheDir()), string(p.name)),
		Dial:      newServiceDialer(settings),
		Authorizer: auth.New(settings, auth.Options{
			IsUserFacing:         p.name == Notifier,
			AllowUnauthenticated: p.args.allowUnauthenticated,
			Log:                  log,
		}),
	}
}

// connectAndRun connects to NATS, and runs the service or the agent until ctx ends.
func (p *process) connectAndRun(ctx context.Context, env Env, startAttrs []slog.Attr) error {
	conn, err := p.connect(ctx, env.Config.Bus, env.Log)
	if err != nil || ctx.Err() != nil {
		return err
	}
	p.conn.Store(conn)
	defer conn.Close()
	// Flushing sends the last acknowledgements, which hand unfinished jobs to another replica at once.
	defer func() { _ = conn.FlushTimeout(time.Second) }()

	if p.args.isAgent() {
		env.Log.LogAttrs(ctx, slog.LevelInfo, "started", startAttrs...)
		env.Started()
		p.agent(ctx, env, p.args.cluster, conn)
		return nil
	}

	env.Bus, err = p.openBus(ctx, conn, env)
	if err != nil {
		return err
	}
	p.bus.Store(env.Bus)
	env.Log.LogAttrs(ctx, slog.LevelInfo, "started", startAttrs...)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return env.Bus.MonitorStore(ctx) })
	group.Go(func() error { return env.Bus.PruneCaches(ctx, env.Clock) })
	group.Go(func() error {
		p.watchDisk(ctx, env)
		return nil
	})
	group.Go(func() error { return p.service(ctx, env) })
	return group.Wait()
}

// newServiceDialer returns the function for Env.Dial. It assumes that the other services use TLS if this service does.
func newServiceDialer(settings *config.Config) func(Name) (*grpc.ClientConn, error) {
	services := settings.Services
	tlsSettings := settings.API.TLS.Value
	login := grpcclient.Login{
		TLS:    tlsSettings.CertFile != "",
		CAFile: cmp.Or(tlsSettings.CAFile, tlsSettings.ClientCAFile),
	}
	if services.Token.IsSet() {
		login.Token = services.Token.Read
	}
	needsCertificate := tlsSettings.RequireClientCertificate || !services.Token.IsSet()
	if needsCertificate && tlsSettings.ClientCAFile != "" {
		login.CertFile = tlsSettings.CertFile
		login.KeyFile = tlsSettings.KeyFile
	}
	addresses := map[Name]string{
		Scanner:      services.Scanner,
		PolicyEngine: services.PolicyEngine,
		GitCommitter: services.GitCommitter,
	}
	return func(name Name) (*grpc.ClientConn, error) { return grpcclient.New(addresses[name], login) }
}

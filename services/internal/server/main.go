package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/logging"
	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

const exitUsage = 2

type process struct {
	name  Name
	run   Run
	agent Agent
	// cluster has a name if the process is an agent.
	cluster config.Cluster
	conn    atomic.Pointer[nats.Conn]
	bus     atomic.Pointer[bus.Bus]
	// fullDisk is set while the service's directory takes no writes.
	fullDisk atomic.Pointer[error]

	configFile, natsURL, listen, http, dataDir string
	allowUnauthenticated, allowCrossNamespace  bool
	logging                                    logging.Settings
}

// Main runs one service as a process of its own, and exits. Only the scanner has an agent.
func Main(name Name, defaultListen string, run Run, agent Agent) {
	p := process{name: name, run: run, agent: agent}
	flags := pflag.NewFlagSet("pawl-"+string(name), pflag.ContinueOnError)
	flags.StringVar(&p.configFile, "config", os.Getenv("PAWL_CONFIG"), "the service configuration `file`")
	flags.StringVar(&p.natsURL, "nats", "", "the NATS server's `URL`, instead of bus.url in the configuration")
	flags.StringVar(&p.listen, "listen", defaultListen, "the `address` of the gRPC API")
	flags.StringVar(&p.http, "http", "", "an `address` for /healthz, /readyz, /metrics, the scanner's webhooks and the notifier's dashboard")
	flags.StringVar(&p.dataDir, "data-dir", "", "a `directory` for clones and caches (default: under the user's cache directory)")
	flags.BoolVar(&p.allowUnauthenticated, "allow-unauthenticated", false, "let anyone read beyond loopback, with no credential configured")
	p.logging.AddFlags(flags)
	if agent != nil {
		p.addScannerFlags(flags)
	}
	version := flags.Bool("version", false, "print the version")
	err := flags.Parse(os.Args[1:])
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q; repositories go in the --config file", flags.Arg(0))
	}
	log, logErr := p.logging.New(os.Stderr)
	err = cmp.Or(err, p.checkAgent(), logErr)
	switch {
	case errors.Is(err, pflag.ErrHelp):
	case err != nil:
		fmt.Fprintf(os.Stderr, "pawl-%s: %v\n", name, err)
		os.Exit(exitUsage)
	case *version:
		fmt.Printf("pawl-%s %s\n", name, buildinfo.Version())
	default:
		if err := p.serve(log.With("service", name)); err != nil {
			fmt.Fprintf(os.Stderr, "pawl-%s: %v\n", name, err)
			os.Exit(1)
		}
	}
}

func (p *process) serve(log *slog.Logger) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	settings, err := config.Load(p.configFile)
	if err != nil {
		return err
	}
	settings.AllowCrossNamespace = settings.AllowCrossNamespace || p.allowCrossNamespace
	exporters, err := telemetry.Start(ctx, "pawl-"+string(p.name), log)
	if err != nil {
		return err
	}
	defer exporters.Close()
	started := make(chan struct{})
	env := Env{
		Mode:   runmode.Mode{DryRun: settings.DryRun},
		Config: settings, Clock: clockwork.NewRealClock(), Dial: dialer(settings), Log: log, Telemetry: exporters.For(string(p.name)),
		Dir: filepath.Join(cmp.Or(p.dataDir, CacheDir()), string(p.name)), Started: func() { close(started) },
		Gate: auth.New(settings, auth.Options{IsFront: p.name == Notifier, AllowUnauthenticated: p.allowUnauthenticated, Log: log}),
	}
	addresses := []slog.Attr{slog.String("cluster", p.cluster.Name)}
	if p.cluster.Name == "" {
		listener, err := env.Gate.ListenAPI(ctx, p.listen)
		if err != nil {
			return err
		}
		env.Listeners = []net.Listener{listener}
		addresses[0] = slog.String("api", listener.Addr().String())
	}
	env.Telemetry.Observe(telemetry.BusConnected, func(_ context.Context, report telemetry.Report) { report(telemetry.Bit(p.isConnected())) })
	group, ctx := errgroup.WithContext(ctx)
	// The site comes first, so that a liveness probe does not end a process that is only waiting for NATS.
	if p.http != "" {
		listener, err := env.Gate.Listen(ctx, p.http)
		if err != nil {
			return err
		}
		env.Routes = http.NewServeMux()
		addresses = append(addresses, slog.String("http", listener.Addr().String()))
		site := Site{Gate: env.Gate, Telemetry: exporters, Routes: env.Routes, Started: started, Fault: p.fault}
		group.Go(func() error { return site.Serve(ctx, listener) })
	}
	group.Go(func() error {
		// To be stopped while it is still setting up is no failure.
		if err := p.work(ctx, env, addresses); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
	return group.Wait()
}

func (p *process) isConnected() bool {
	conn := p.conn.Load()
	return conn != nil && conn.IsConnected()
}

func (p *process) work(ctx context.Context, env Env, addresses []slog.Attr) error {
	conn, err := p.connect(ctx, env.Config.Bus, env.Log)
	if err != nil || ctx.Err() != nil {
		return err
	}
	p.conn.Store(conn)
	defer conn.Close()
	// The last acknowledgements hand unfinished jobs to another replica at once.
	defer func() { _ = conn.FlushTimeout(time.Second) }()
	if p.cluster.Name == "" {
		env.Bus, err = p.openBus(ctx, conn, env)
		if err != nil {
			return err
		}
		p.bus.Store(env.Bus)
	}
	env.Log.LogAttrs(ctx, slog.LevelInfo, "started", append(addresses, slog.String("version", buildinfo.Version()))...)
	if p.cluster.Name != "" {
		env.Started()
		p.agent(ctx, env, p.cluster, conn)
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return env.Bus.Guard(ctx) })
	group.Go(func() error {
		p.watchDisk(ctx, env)
		return nil
	})
	group.Go(func() error { return p.run(ctx, env) })
	return group.Wait()
}

// dialer takes the siblings to have TLS if this service has.
func dialer(settings *config.Config) func(Name) (*grpc.ClientConn, error) {
	addresses := settings.Services
	tls := settings.API.TLS.Value
	byName := map[Name]string{Scanner: addresses.Scanner, PolicyEngine: addresses.PolicyEngine, GitCommitter: addresses.GitCommitter}
	login := grpcclient.Login{TLS: tls.CertFile != "", CAFile: cmp.Or(tls.CAFile, tls.ClientCAFile)}
	if tls.ClientCAFile != "" && (tls.RequireClientCertificate || !addresses.Token.IsSet()) {
		login.CertFile = tls.CertFile
		login.KeyFile = tls.KeyFile
	}
	if addresses.Token.IsSet() {
		login.Token = addresses.Token.Read
	}
	return func(name Name) (*grpc.ClientConn, error) { return grpcclient.New(byName[name], login) }
}

// CacheDir is Pawl's folder in the user's cache directory, or failing that the temporary one.
func CacheDir() string {
	if dir, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(dir, "pawl"), 0o700) == nil {
		return filepath.Join(dir, "pawl")
	}
	return filepath.Join(os.TempDir(), fmt.Sprintf("pawl-%d", os.Getuid()))
}

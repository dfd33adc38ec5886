package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
)

const exitUsage = 2

type process struct {
	name Name
	run  Run

	configFile, natsURL, listen, http, dataDir string
	allowUnauthenticated, allowCrossNamespace  bool
}

// Main runs one service as a process of its own, and exits.
func Main(name Name, defaultListen string, run Run) {
	p := process{name: name, run: run}
	flags := pflag.NewFlagSet("pawl-"+string(name), pflag.ContinueOnError)
	flags.StringVar(&p.configFile, "config", os.Getenv("PAWL_CONFIG"), "the service configuration `file`")
	flags.StringVar(&p.natsURL, "nats", "", "the NATS server's `URL`, instead of bus.url in the configuration")
	flags.StringVar(&p.listen, "listen", defaultListen, "the `address` of the gRPC API")
	flags.StringVar(&p.http, "http", "", "an `address` for /healthz and /readyz")
	flags.StringVar(&p.dataDir, "data-dir", "", "a `directory` for clones and caches (default: under the user's cache directory)")
	flags.BoolVar(&p.allowUnauthenticated, "allow-unauthenticated", false, "listen on an address other than loopback")
	if name == Scanner {
		flags.BoolVar(&p.allowCrossNamespace, "allow-cross-namespace", false, "let Helm Operator's valuesFrom read other namespaces")
	}
	version := flags.Bool("version", false, "print the version")
	err := flags.Parse(os.Args[1:])
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q; repositories go in the --config file", flags.Arg(0))
	}
	switch {
	case errors.Is(err, pflag.ErrHelp):
	case err != nil:
		fmt.Fprintf(os.Stderr, "pawl-%s: %v\n", name, err)
		os.Exit(exitUsage)
	case *version:
		fmt.Printf("pawl-%s %s\n", name, buildinfo.Version())
	default:
		if err := p.serve(); err != nil {
			fmt.Fprintf(os.Stderr, "pawl-%s: %v\n", name, err)
			os.Exit(1)
		}
	}
}

func (p process) serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	settings, err := config.Load(p.configFile)
	if err != nil {
		return err
	}
	settings.AllowCrossNamespace = settings.AllowCrossNamespace || p.allowCrossNamespace
	env := Env{
		Config: settings, Clock: clockwork.NewRealClock(), Dial: dialer(settings.Services),
		Log: slog.New(slog.NewTextHandler(os.Stderr, nil)).With("service", p.name),
		Dir: filepath.Join(cmp.Or(p.dataDir, CacheDir()), string(p.name)),
	}
	listener, err := Listen(ctx, p.listen, p.allowUnauthenticated)
	if err != nil {
		return err
	}
	env.Listeners = []net.Listener{listener}
	conn, err := p.connect(ctx, settings.Bus, env.Log)
	if err != nil || ctx.Err() != nil {
		return err
	}
	defer conn.Close()
	env.Bus, err = bus.Open(ctx, conn, bus.Options{Replicas: settings.Bus.Replicas, LeaseTTL: settings.Bus.LeaseTTL.Std(), Log: env.Log})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if p.http != "" {
		health, err := Listen(ctx, p.http, p.allowUnauthenticated)
		if err != nil {
			return err
		}
		group.Go(func() error { return ServeHealth(ctx, health, conn.IsConnected) })
	}
	env.Log.Info("started", "api", listener.Addr().String(), "version", buildinfo.Version())
	group.Go(func() error { return env.Bus.Guard(ctx) })
	group.Go(func() error { return p.run(ctx, env) })
	return group.Wait()
}

// connect waits for the NATS server, which may be starting at the same time.
func (p process) connect(ctx context.Context, settings config.Bus, log *slog.Logger) (*nats.Conn, error) {
	connected, closed := make(chan struct{}), make(chan struct{})
	options := []nats.Option{
		nats.Name("pawl-" + string(p.name)), nats.MaxReconnects(-1), nats.RetryOnFailedConnect(true), nats.ReconnectWait(time.Second),
		nats.ConnectHandler(func(*nats.Conn) { close(connected) }),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("waiting for NATS", "error", err) }),
	}
	if settings.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(settings.CredentialsFile))
	}
	if settings.CAFile != "" {
		options = append(options, nats.RootCAs(settings.CAFile))
	}
	conn, err := nats.Connect(cmp.Or(p.natsURL, settings.URL), options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	select {
	case <-connected:
	case <-ctx.Done():
	case <-closed:
		return nil, fmt.Errorf("connecting to NATS: %w", conn.LastError())
	}
	return conn, nil
}

func dialer(addresses config.Addresses) func(Name) (*grpc.ClientConn, error) {
	byName := map[Name]string{Scanner: addresses.Scanner, PolicyEngine: addresses.PolicyEngine, GitCommitter: addresses.GitCommitter}
	// gRPC's own back-off would leave a restarted sibling unreachable for up to two minutes.
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = 100*time.Millisecond, 2*time.Second
	return func(name Name) (*grpc.ClientConn, error) {
		return Dial(byName[name], grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 10 * time.Second}))
	}
}

// CacheDir is Pawl's folder in the user's cache directory, or failing that the temporary one.
func CacheDir() string {
	if dir, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(dir, "pawl"), 0o700) == nil {
		return filepath.Join(dir, "pawl")
	}
	return filepath.Join(os.TempDir(), fmt.Sprintf("pawl-%d", os.Getuid()))
}

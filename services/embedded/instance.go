package embedded

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"

	"github.com/jonboulle/clockwork"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/services/embedded/internal/storefiles"
	gitcommitter "github.com/pawl-dev/pawl/services/git-committer"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/diskspace"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/notifier"
	policyengine "github.com/pawl-dev/pawl/services/policy-engine"
	"github.com/pawl-dev/pawl/services/scanner"
)

// services lists the four services. The scanner comes first, because it sets up the bus for the others.
var services = []struct {
	name server.Name
	run  server.Run
}{
	{server.Scanner, scanner.Run},
	{server.PolicyEngine, policyengine.Run},
	{server.GitCommitter, gitcommitter.Run},
	{server.Notifier, notifier.Run},
}

// pipeSize is the buffer size of an in-memory gRPC connection.
const pipeSize = 256 << 10

// instance is the NATS server and the four services, from one start to the next stop. A restart makes a new instance.
type instance struct {
	host     *host
	cleanups cleanupStack
	// pipes has each service's in-memory listener.
	pipes map[server.Name]*bufconn.Listener
	// store is nil unless the host keeps its state on disk.
	store *storefiles.Store
	// blobs is shared by the services, so that a large fleet is in memory only once.
	blobs *bus.BlobCaches

	group *errgroup.Group
	stop  context.CancelFunc
	// stopping is closed when the services begin to stop.
	stopping <-chan struct{}
	// interrupt stops the instance because of a store error that a restart may fix. It cancels outage with that error.
	interrupt context.CancelCauseFunc
	outage    context.Context
}

// startInstance starts the NATS server and the services. Unless it fails, the caller must close the instance.
func startInstance(ctx context.Context, h *host) (*instance, error) {
	outage, interrupt := context.WithCancelCause(context.Background())
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(outage, stop)
	group, ctx := errgroup.WithContext(ctx)
	in := &instance{
		host:      h,
		pipes:     map[server.Name]*bufconn.Listener{},
		blobs:     bus.NewBlobCaches(),
		group:     group,
		stop:      stop,
		stopping:  ctx.Done(),
		interrupt: interrupt,
		outage:    outage,
	}
	if err := in.launch(ctx); err != nil {
		_ = in.close() // err is the cause of any error from close
		return nil, cmp.Or(in.storeError(), err)
	}
	return in, nil
}

// storeError returns the error that interrupted the instance, or nil.
func (in *instance) storeError() error { return context.Cause(in.outage) }

// close stops the services and waits for them. If a failure had already stopped them, it returns that failure.
func (in *instance) close() error {
	in.stop()
	err := in.group.Wait()
	in.cleanups.run()
	return err
}

func (in *instance) launch(ctx context.Context) error {
	natsServer, err := in.startNATS()
	if err != nil {
		return err
	}
	exporters, err := in.host.startTelemetry(ctx)
	if err != nil {
		return err
	}
	in.cleanups.push(exporters.Close)

	markStarted, allStarted := newCountdown(len(services))
	envs := map[server.Name]*server.Env{}
	for _, service := range services {
		in.pipes[service.name] = bufconn.Listen(pipeSize)
		env := in.newEnv(service.name, exporters, markStarted)
		env.Bus, err = in.openBus(ctx, natsServer, service.name, env)
		if err != nil {
			return err
		}
		envs[service.name] = env
	}
	if in.host.keepsStateOnDisk {
		if err := in.store.Confirm(); err != nil {
			return err
		}
		in.watchStore(ctx, envs[server.Scanner])
		in.pruneBlobCaches(ctx, envs[server.Scanner].Bus)
	}

	// The notifier serves the public API. It shares the HTTP port with the scanner, which receives webhooks.
	notifierEnv := envs[server.Notifier]
	notifierEnv.Listeners = append(notifierEnv.Listeners, in.host.newAPIListeners()...)
	if in.host.httpPort != nil {
		routes := in.serveHTTP(ctx, exporters, allStarted)
		envs[server.Scanner].Routes = routes
		notifierEnv.Routes = routes
	}
	for _, service := range services {
		in.group.Go(func() error { return in.runService(ctx, service.name, service.run, envs[service.name]) })
	}
	return nil
}

// newCountdown returns a function, and a channel that is closed when the function has been called n times.
func newCountdown(n int) (countDown func(), done <-chan struct{}) {
	finished := make(chan struct{})
	var remaining atomic.Int32
	remaining.Store(int32(n))
	return func() {
		if remaining.Add(-1) == 0 {
			close(finished)
		}
	}, finished
}

// newEnv returns a service's environment, without its bus.
func (in *instance) newEnv(name server.Name, exporters *telemetry.Process, markStarted func()) *server.Env {
	return &server.Env{
		Config:     in.host.config,
		Mode:       in.host.mode,
		Clock:      in.host.clock,
		Log:        in.host.log.With("service", name),
		Dial:       in.dial,
		Authorizer: in.host.authorizer,
		Dir:        filepath.Join(in.host.dataDir, string(name)),
		Listeners:  []net.Listener{in.pipes[name]},
		Telemetry:  exporters.For(string(name)),
		Outage:     in.outage,
		Started:    markStarted,
	}
}

// serveHTTP starts the HTTP server, and returns the mux to which the services add their routes.
func (in *instance) serveHTTP(
	ctx context.Context, exporters *telemetry.Process, allStarted <-chan struct{},
) *http.ServeMux {
	httpServer := server.HTTPServer{
		Authorizer: in.host.authorizer,
		Telemetry:  exporters,
		Routes:     http.NewServeMux(),
		Started:    allStarted,
		CheckReady: in.storeError,
	}
	in.group.Go(func() error { return httpServer.Serve(ctx, in.host.httpPort.newListener()) })
	return httpServer.Routes
}

// runService runs a service until it stops. An error that follows the cancellation of ctx is not a failure.
func (in *instance) runService(ctx context.Context, name server.Name, run server.Run, env *server.Env) error {
	// Close the listener, so that a call to a service that failed to start fails instead of waiting.
	defer func() { _ = in.pipes[name].Close() }()
	if err := run(ctx, *env); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// watchStore interrupts the instance when the disk stops accepting writes, or when the store turns out to be damaged.
func (in *instance) watchStore(ctx context.Context, scannerEnv *server.Env) {
	scannerEnv.Telemetry.Observe(telemetry.DiskFull, func(_ context.Context, report telemetry.Report) { report(0) })
	awaitDiskError := func(ctx context.Context) error { return diskspace.AwaitWriteError(ctx, in.host.dataDir) }
	for _, awaitError := range []func(context.Context) error{awaitDiskError, scannerEnv.Bus.MonitorStore} {
		in.group.Go(func() error {
			if err := awaitError(ctx); err != nil && ctx.Err() == nil {
				in.interrupt(err)
			}
			return nil
		})
	}
}

// pruneBlobCaches keeps the services' shared caches small. Any service's bus can do that for all of them.
func (in *instance) pruneBlobCaches(ctx context.Context, b *bus.Bus) {
	in.group.Go(func() error {
		if err := b.PruneCaches(ctx, clockwork.NewRealClock()); err != nil && ctx.Err() == nil {
			return err
		}
		return nil
	})
}

// openBus gives a service its own connection to the NATS server.
func (in *instance) openBus(
	ctx context.Context, natsServer *natsserver.Server, name server.Name, env *server.Env,
) (*bus.Bus, error) {
	logError := func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if ctx.Err() == nil {
			env.Log.Warn("the bus reports an error", "error", err)
		}
	}
	conn, err := nats.Connect("", nats.InProcessServer(natsServer), nats.ErrorHandler(logError))
	if err != nil {
		return nil, err
	}
	in.cleanups.push(conn.Close)

	options := env.BusOptions(name)
	options.Replicas = 1
	options.BlobCaches = in.blobs
	if in.host.keepsStateOnDisk {
		options.Durability = bus.PersistState
		options.AwaitsOwner = !options.IsOwner
		options.Damage = in.store.Damage
		options.WriteLog = in.store.WriteLog
	} else {
		options.Durability = bus.PersistNothing
		options.ShutdownGrace = 0
		options.IsOwner = false
	}
	return bus.Open(ctx, conn, options)
}

func (in *instance) dial(name server.Name) (*grpc.ClientConn, error) {
	return dialPipe(name, in.pipes[name])
}

func dialPipe(name server.Name, pipe *bufconn.Listener) (*grpc.ClientConn, error) {
	dialer := func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }
	return grpcclient.New("passthrough:///"+string(name), grpcclient.Login{}, grpc.WithContextDialer(dialer))
}

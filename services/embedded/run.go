package embedded

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"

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

// services starts with the scanner, which sets up the bus for the others.
var services = []struct {
	name server.Name
	run  server.Run
}{
	{server.Scanner, scanner.Run}, {server.PolicyEngine, policyengine.Run},
	{server.GitCommitter, gitcommitter.Run}, {server.Notifier, notifier.Run},
}

const pipeSize = 256 << 10

// run is the NATS server and the four services, from one start to the next stop.
type run struct {
	*setup
	cleanups
	pipes map[server.Name]*bufconn.Listener
	// store is nil for a single command.
	store *storefiles.Store
	group *errgroup.Group
	stop  context.CancelFunc
	// stopping is closed when the services begin to stop.
	stopping <-chan struct{}
	// outage ends when interrupt is called, with a fault of the store that another start may mend.
	outage    context.Context
	interrupt context.CancelCauseFunc
}

// startRun returns a run that has to be closed, unless there is an error.
func startRun(ctx context.Context, s *setup) (*run, error) {
	r := &run{setup: s, pipes: map[server.Name]*bufconn.Listener{}}
	r.outage, r.interrupt = context.WithCancelCause(context.Background())
	ctx, r.stop = context.WithCancel(ctx)
	context.AfterFunc(r.outage, r.stop)
	r.group, ctx = errgroup.WithContext(ctx)
	r.stopping = ctx.Done()
	if err := r.launch(ctx); err != nil {
		_ = r.close() // err is the cause
		return nil, cmp.Or(r.fault(), err)
	}
	return r, nil
}

// fault returns why the run was interrupted, or nil.
func (r *run) fault() error { return context.Cause(r.outage) }

// close stops the services and waits for them. It returns the failure that stopped them sooner, if one did.
func (r *run) close() error {
	r.stop()
	err := r.group.Wait()
	r.cleanUp()
	return err
}

func (r *run) launch(ctx context.Context) error {
	natsServer, err := r.startNATS()
	if err != nil {
		return err
	}
	exporters, err := r.startTelemetry(ctx)
	if err != nil {
		return err
	}
	r.onClose(exporters.Close)
	started := make(chan struct{})
	var starting atomic.Int32
	starting.Store(int32(len(services)))
	envs := map[server.Name]*server.Env{}
	for _, each := range services {
		name := each.name
		r.pipes[name] = bufconn.Listen(pipeSize)
		env := &server.Env{
			Config: r.settings, Mode: r.mode, Clock: r.clock, Log: r.options.Logger.With("service", name), Dial: r.dial, Gate: r.gate,
			Dir: filepath.Join(r.options.DataDir, string(name)), Listeners: []net.Listener{r.pipes[name]},
			Telemetry: exporters.For(string(name)), Outage: r.outage,
			Started: func() {
				if starting.Add(-1) == 0 {
					close(started)
				}
			},
		}
		env.Bus, err = r.openBus(ctx, natsServer, name, env)
		if err != nil {
			return err
		}
		envs[name] = env
	}
	if !r.options.Once {
		if err := r.store.Confirm(); err != nil {
			return err
		}
		r.watchStore(ctx, envs[server.Scanner])
	}
	front := envs[server.Notifier]
	front.Listeners = append(front.Listeners, r.lendAPIPorts()...)
	if r.http != nil {
		site := server.Site{Gate: r.gate, Telemetry: exporters, Routes: http.NewServeMux(), Started: started, Fault: r.fault}
		envs[server.Scanner].Routes = site.Routes
		front.Routes = site.Routes
		r.group.Go(func() error { return site.Serve(ctx, r.http.lend()) })
	}
	for _, each := range services {
		r.group.Go(func() error {
			// Closed so that a call to a service that failed to start fails too.
			defer func() { _ = r.pipes[each.name].Close() }()
			if err := each.run(ctx, *envs[each.name]); err != nil && ctx.Err() == nil {
				return fmt.Errorf("%s: %w", each.name, err)
			}
			return nil
		})
	}
	return nil
}

// watchStore interrupts the run when the disk takes no writes, or the store is found to be damaged.
func (r *run) watchStore(ctx context.Context, keeper *server.Env) {
	keeper.Telemetry.Observe(telemetry.DiskFull, func(_ context.Context, report telemetry.Report) { report(0) })
	awaitDiskFault := func(ctx context.Context) error { return diskspace.AwaitFault(ctx, r.options.DataDir) }
	for _, await := range []func(context.Context) error{awaitDiskFault, keeper.Bus.Guard} {
		r.group.Go(func() error {
			if err := await(ctx); err != nil && ctx.Err() == nil {
				r.interrupt(err)
			}
			return nil
		})
	}
}

func (r *run) openBus(ctx context.Context, on *natsserver.Server, name server.Name, env *server.Env) (*bus.Bus, error) {
	logError := func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if ctx.Err() == nil {
			env.Log.Warn("the bus reports an error", "error", err)
		}
	}
	conn, err := nats.Connect("", nats.InProcessServer(on), nats.ErrorHandler(logError))
	if err != nil {
		return nil, err
	}
	r.onClose(conn.Close)
	options := env.BusOptions(name)
	options.Replicas = 1
	if r.options.Once {
		options.Durability = bus.Nothing
		options.Grace = 0
		options.IsKeeper = false
	} else {
		options.Durability = bus.StateOnly
		options.AwaitsKeeper = !options.IsKeeper
		options.Damage = r.store.Damage
		options.WriteLog = r.store.WriteLog
	}
	return bus.Open(ctx, conn, options)
}

func (r *run) dial(name server.Name) (*grpc.ClientConn, error) { return dialPipe(name, r.pipes[name]) }

func dialPipe(name server.Name, pipe *bufconn.Listener) (*grpc.ClientConn, error) {
	dialer := func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }
	return grpcclient.New("passthrough:///"+string(name), grpcclient.Login{}, grpc.WithContextDialer(dialer))
}

// Package server is the frame that each of the four services runs in.
package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// Name is a service's name.
type Name string

// The four services.
const (
	Scanner      Name = "scanner"
	PolicyEngine Name = "policy-engine"
	GitCommitter Name = "git-committer"
	Notifier     Name = "notifier"
)

// Run is a service. It returns nil once ctx ends, or an error if it cannot go on.
type Run func(ctx context.Context, env Env) error

// Env is all that a service is given.
type Env struct {
	Config *config.Config
	// Mode is how the service is being run. Its DryRun includes that of the configuration file.
	Mode  runmode.Mode
	Bus   *bus.Bus
	Clock clockwork.Clock
	Log   *slog.Logger
	// Telemetry is its traces and metrics.
	Telemetry telemetry.Scope
	// Dir is the service's own directory. Only caches are kept there.
	Dir string
	// Gate guards its ports.
	Gate *auth.Gate
	// Listeners is where its API is served.
	Listeners []net.Listener
	// Routes is what --http serves. It is nil without that flag.
	Routes *http.ServeMux
	// Dial connects to a sibling's API.
	Dial func(Name) (*grpc.ClientConn, error)
	// Started is called once its routes are all there.
	Started func()
	// Outage, if not nil, ends once the store cannot be written, with the reason as its cause.
	Outage context.Context
}

// BusOptions is how a service opens the bus.
func (e Env) BusOptions(name Name) bus.Options {
	return bus.Options{
		Replicas: e.Config.Bus.Replicas, LeaseTTL: e.Config.Bus.LeaseTTL.Std(), Grace: e.Config.ShutdownGrace.Std(), IsKeeper: name == Scanner,
		Log: e.Log, Telemetry: e.Telemetry,
	}
}

// StoreMark is the id that commits and pull requests carry. A single command has no suspensions to lose, so
// it has no id, and marks only the commits with which it takes over from an installation.
func (e Env) StoreMark() string {
	if e.Mode.TakeOver {
		return claim.NoStore
	}
	if e.Mode.Once {
		return ""
	}
	return e.Bus.StoreID
}

// callGrace is how long the calls that are under way get, once a service is told to stop.
const callGrace = 2 * time.Second

// Serve runs a service's API and its loops until ctx ends or one of them fails.
func (e Env) Serve(ctx context.Context, server *grpc.Server, loops ...func(context.Context) error) error {
	describe(server)
	e.Started()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		<-running.Done()
		if !e.Mode.Once {
			// A watch never ends by itself, and its caller goes on with another replica.
			defer time.AfterFunc(callGrace, server.Stop).Stop()
			server.GracefulStop()
		}
		server.Stop()
		return nil
	})
	for _, listener := range e.Listeners {
		group.Go(func() error { return server.Serve(listener) })
	}
	for _, loop := range loops {
		group.Go(func() error { return loop(running) })
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

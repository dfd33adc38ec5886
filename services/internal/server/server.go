// Package server runs one of Pawl's four services.
//
// A service is a Run function that gets an Env: its configuration, the bus, its listeners and so on. Main builds that
// Env for a service that runs as a process of its own, and package embedded builds it for services that share a
// process. The service then calls Env.NewServer and Env.Serve to serve its gRPC API and run its loops.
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

// callGrace is how long the calls and HTTP requests in progress may continue after a service is told to stop.
const callGrace = 2 * time.Second

// Name is a service's name.
type Name string

// The four services.
const (
	Scanner      Name = "scanner"
	PolicyEngine Name = "policy-engine"
	GitCommitter Name = "git-committer"
	Notifier     Name = "notifier"
)

// program returns the name of the service's own binary.
func (n Name) program() string { return "pawl-" + string(n) }

// Run runs a service. It returns nil once ctx ends, or an error if the service cannot continue.
type Run func(ctx context.Context, env Env) error

// Env is everything that a service gets from the process that runs it.
type Env struct {
	Config *config.Config
	// Mode is how the service is being run. Its DryRun includes that of the configuration file.
	Mode      runmode.Mode
	Bus       *bus.Bus
	Clock     clockwork.Clock
	Log       *slog.Logger
	Telemetry telemetry.Scope
	// Dir is the service's own directory. Only caches are kept there.
	Dir string
	// Authorizer controls access to the service's ports.
	Authorizer *auth.Authorizer
	// Listeners are where the service's gRPC API is served.
	Listeners []net.Listener
	// Routes is where the service adds its HTTP handlers. It is nil without the --http flag.
	Routes *http.ServeMux
	// Dial connects to another service's API.
	Dial func(Name) (*grpc.ClientConn, error)
	// Started tells the process that the service has added all its routes. Serve calls it.
	Started func()
	// Outage, if not nil, is cancelled once the store cannot be written, with the reason as its cause.
	Outage context.Context
}

// BusOptions returns the options with which the named service opens the bus.
func (e Env) BusOptions(name Name) bus.Options {
	return bus.Options{
		Replicas:      e.Config.Bus.Replicas,
		LeaseTTL:      e.Config.Bus.LeaseTTL.Std(),
		ShutdownGrace: e.Config.ShutdownGrace.Std(),
		IsOwner:       name == Scanner,
		Log:           e.Log,
		Telemetry:     e.Telemetry,
	}
}

// StoreMark returns the store id that commits and pull requests carry, which later shows whether the store was lost.
// A single command has no suspensions to lose, so it has no id. It marks only the commits with which it takes over
// from an installation.
func (e Env) StoreMark() string {
	if e.Mode.TakeOver {
		return claim.NoStore
	}
	if e.Mode.Once {
		return ""
	}
	return e.Bus.StoreID
}

// Serve serves a service's API and runs its loops, until ctx ends or the API or a loop fails.
func (e Env) Serve(ctx context.Context, server *grpc.Server, loops ...func(context.Context) error) error {
	registerHealth(server)
	registerReflection(server)
	e.Started()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		<-groupCtx.Done()
		if !e.Mode.Once {
			drain(server)
		}
		server.Stop()
		return nil
	})
	for _, listener := range e.Listeners {
		group.Go(func() error { return server.Serve(listener) })
	}
	for _, loop := range loops {
		group.Go(func() error { return loop(groupCtx) })
	}
	err := group.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// drain waits up to callGrace for the calls in progress, and then cancels them. A watch never ends by itself, and its
// caller continues with another replica.
func drain(server *grpc.Server) {
	timer := time.AfterFunc(callGrace, server.Stop)
	defer timer.Stop()
	server.GracefulStop()
}

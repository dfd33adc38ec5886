// Package service is the frame that each of the four services runs in.
package service

import (
	"context"
	"log/slog"
	"net"
	"net/http"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/pawl-dev/pawl/services/internal/access"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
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
	Bus    *bus.Bus
	Clock  clockwork.Clock
	Log    *slog.Logger
	// Dir is the service's own directory. Only caches are kept there.
	Dir string
	// Gate guards its ports.
	Gate *access.Gate
	// Listeners is where its API is served.
	Listeners []net.Listener
	// Routes is what --http serves. It is nil without that flag.
	Routes *http.ServeMux
	// Dial connects to a sibling's API.
	Dial func(Name) (*grpc.ClientConn, error)
}

// NewServer returns the server for its API.
func (e Env) NewServer(options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(e.Gate.ServerOptions(), options...)...)
}

// Serve runs a service's API and its loops until ctx ends or one of them fails.
func (e Env) Serve(ctx context.Context, server *grpc.Server, loops ...func(context.Context) error) error {
	describe(server)
	group, running := errgroup.WithContext(ctx)
	defer context.AfterFunc(running, server.Stop)()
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

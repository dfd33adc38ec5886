// Package notifier is the service that faces people. It sends notifications, serves the dashboard, and is Pawl's
// one API address, from which calls are forwarded to the other services.
package notifier

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/notifier/internal/api"
	"github.com/pawl-dev/pawl/services/notifier/internal/dashboard"
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver"
)

// Run runs the service until ctx ends.
func Run(ctx context.Context, env server.Env) error {
	proxy, err := api.NewProxy(env)
	if err != nil {
		return err
	}
	defer proxy.Close()

	network := httpclient.New(env.Config.Network)
	defer network.Close()
	destinations, loops, err := deliver.Open(ctx, env, network)
	if err != nil {
		return err
	}
	if !env.Mode.Once {
		loops = append(loops, func(ctx context.Context) error { return deliver.PruneDaily(ctx, env) })
	}

	service := api.NewService(env.Bus, destinations)
	if env.Routes != nil {
		closeDashboard, err := dashboard.Mount(ctx, env, service)
		if err != nil {
			return err
		}
		defer closeDashboard()
	}
	return env.Serve(ctx, api.NewServer(env, service, proxy), loops...)
}

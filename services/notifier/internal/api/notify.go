// Package api starts the deliveries, and serves the API that people use.
package api

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/notifier/internal/dashboard"
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver"
)

// Run runs the notifier until ctx ends.
func Run(ctx context.Context, env server.Env) error {
	siblings, err := dialSiblings(env)
	if err != nil {
		return err
	}
	defer siblings.close()
	network := httpclient.New(env.Config.Network)
	defer network.Close()
	destinations, loops, err := deliver.Open(ctx, env, network)
	if err != nil {
		return err
	}
	if !env.Mode.Once {
		loops = append(loops, func(ctx context.Context) error { return deliver.Tidy(ctx, env) })
	}
	api := &api{bus: env.Bus, destinations: destinations}
	if env.Routes != nil {
		stop, err := dashboard.Mount(ctx, env, api)
		if err != nil {
			return err
		}
		defer stop()
	}
	server := env.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return siblings.forward(stream) }))
	pawlv1.RegisterNotifierServiceServer(server, api)
	grpc_health_v1.RegisterHealthServer(server, newFrontHealth(siblings))
	return env.Serve(ctx, server, loops...)
}

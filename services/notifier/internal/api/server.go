// Package api is the gRPC server that users call. It answers the notifier's own methods, and forwards every
// other call to the service that implements it.
package api

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// NewServer returns a gRPC server for service and for health checks. All other calls go through proxy.
func NewServer(env server.Env, service *Service, proxy *Proxy) *grpc.Server {
	grpcServer := env.NewServer(grpc.UnknownServiceHandler(proxy.forward))
	pawlv1.RegisterNotifierServiceServer(grpcServer, service)
	grpc_health_v1.RegisterHealthServer(grpcServer, newHealthServer(proxy))
	return grpcServer
}

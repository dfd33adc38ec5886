package api

import (
	"context"

	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// healthServer answers health checks for the notifier, and forwards a check that names another service's API.
type healthServer struct {
	*health.Server
	proxy *Proxy
}

func newHealthServer(proxy *Proxy) healthServer {
	local := health.NewServer()
	local.SetServingStatus(pawlv1.NotifierService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	return healthServer{Server: local, proxy: proxy}
}

// Check reports a service that cannot be reached as not serving.
func (h healthServer) Check(
	ctx context.Context, request *grpc_health_v1.HealthCheckRequest,
) (*grpc_health_v1.HealthCheckResponse, error) {
	target, isForwarded := h.proxy.backends["/"+request.GetService()]
	if !isForwarded {
		return h.Server.Check(ctx, request)
	}
	if response, err := grpc_health_v1.NewHealthClient(target.conn).Check(ctx, request); err == nil {
		return response, nil
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
}

package api

import (
	"context"

	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// frontHealth answers for the notifier, and asks a sibling when its API is named.
type frontHealth struct {
	*health.Server
	siblings siblings
}

func newFrontHealth(s siblings) frontHealth {
	own := health.NewServer()
	own.SetServingStatus(pawlv1.NotifierService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	return frontHealth{own, s}
}

func (h frontHealth) Check(ctx context.Context, request *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	to, isSibling := h.siblings["/"+request.GetService()]
	if !isSibling {
		return h.Server.Check(ctx, request)
	}
	if response, err := grpc_health_v1.NewHealthClient(to.conn).Check(ctx, request); err == nil {
		return response, nil
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
}

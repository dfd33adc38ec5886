package server

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// APIs maps the full name of each gRPC API to the service that implements it.
var APIs = map[string]Name{
	pawlv1.ScannerService_ServiceDesc.ServiceName:   Scanner,
	pawlv1.PolicyService_ServiceDesc.ServiceName:    PolicyEngine,
	pawlv1.CommitterService_ServiceDesc.ServiceName: GitCommitter,
	pawlv1.NotifierService_ServiceDesc.ServiceName:  Notifier,
}

// apiLister tells reflection which APIs a server answers. For the notifier, they include the APIs that it forwards.
type apiLister struct {
	server *grpc.Server
}

func (l apiLister) GetServiceInfo() map[string]grpc.ServiceInfo {
	apis := l.server.GetServiceInfo()
	if _, isNotifier := apis[pawlv1.NotifierService_ServiceDesc.ServiceName]; isNotifier {
		for api := range APIs {
			apis[api] = grpc.ServiceInfo{}
		}
	}
	return apis
}

// registerReflection adds both versions of gRPC reflection, because some clients know only v1alpha.
func registerReflection(server *grpc.Server) {
	options := reflection.ServerOptions{Services: apiLister{server: server}}
	grpc_reflection_v1.RegisterServerReflectionServer(server, reflection.NewServerV1(options))
	grpc_reflection_v1alpha.RegisterServerReflectionServer(server, reflection.NewServer(options))
}

// registerHealth adds a gRPC health API that reports all of the server's APIs as serving, unless the service has
// registered a health API of its own.
func registerHealth(server *grpc.Server) {
	apis := server.GetServiceInfo()
	if _, hasHealth := apis[grpc_health_v1.Health_ServiceDesc.ServiceName]; hasHealth {
		return
	}
	healthServer := health.NewServer()
	for api := range apis {
		healthServer.SetServingStatus(api, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	grpc_health_v1.RegisterHealthServer(server, healthServer)
}

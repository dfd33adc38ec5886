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

// APIs has the service that serves each API.
var APIs = map[string]Name{
	pawlv1.ScannerService_ServiceDesc.ServiceName:   Scanner,
	pawlv1.PolicyService_ServiceDesc.ServiceName:    PolicyEngine,
	pawlv1.CommitterService_ServiceDesc.ServiceName: GitCommitter,
	pawlv1.NotifierService_ServiceDesc.ServiceName:  Notifier,
}

// offered is what a server answers to. For the notifier that is also what it forwards.
type offered struct{ *grpc.Server }

func (o offered) GetServiceInfo() map[string]grpc.ServiceInfo {
	all := o.Server.GetServiceInfo()
	if _, isFront := all[pawlv1.NotifierService_ServiceDesc.ServiceName]; isFront {
		for api := range APIs {
			all[api] = grpc.ServiceInfo{}
		}
	}
	return all
}

// describe adds reflection, and health unless the service has its own.
func describe(server *grpc.Server) {
	own := server.GetServiceInfo()
	if _, hasOwn := own[grpc_health_v1.Health_ServiceDesc.ServiceName]; !hasOwn {
		healthy := health.NewServer()
		for api := range own {
			healthy.SetServingStatus(api, grpc_health_v1.HealthCheckResponse_SERVING)
		}
		grpc_health_v1.RegisterHealthServer(server, healthy)
	}
	options := reflection.ServerOptions{Services: offered{server}}
	grpc_reflection_v1.RegisterServerReflectionServer(server, reflection.NewServerV1(options))
	grpc_reflection_v1alpha.RegisterServerReflectionServer(server, reflection.NewServer(options)) // some clients know no other
}

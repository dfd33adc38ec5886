// Package interceptor lets one function intercept both the unary and the streaming calls of a gRPC server.
package interceptor

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// Func intercepts a call. method is the full name, as in "/pawl.v1.ScannerService/ListSources". The call proceeds
// only if Func calls handle, and runs with the context that handle is given.
type Func func(ctx context.Context, method string, handle func(context.Context) error) error

// With returns the server options that install an interceptor. The interceptors of earlier options run outside it.
func With(intercept Func) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(intercept.unary),
		grpc.ChainStreamInterceptor(intercept.stream),
	}
}

func (f Func) unary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	var response any
	err := f(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		response, err = handle(ctx, request)
		return err
	})
	return response, err
}

func (f Func) stream(
	server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	return f(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return handle(server, streamWithContext{ServerStream: stream, ctx: ctx})
	})
}

// streamWithContext is a stream whose context is replaced.
type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }

// MethodDescriptor returns the protobuf descriptor of a method, given its full name. It returns nil for a method that
// no proto file declares.
func MethodDescriptor(method string) protoreflect.MethodDescriptor {
	protoName := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(protoName))
	descriptor, _ := found.(protoreflect.MethodDescriptor)
	return descriptor
}

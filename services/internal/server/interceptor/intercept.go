// Package interceptor wraps every call to a gRPC server, streaming or not, in one function.
package interceptor

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// Wrapper runs around a call.
type Wrapper func(ctx context.Context, method string, handle func(context.Context) error) error

// With returns the options for it. The wrappers of earlier options run outside it.
func With(wrap Wrapper) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
			err = wrap(ctx, info.FullMethod, func(ctx context.Context) (err error) {
				reply, err = handle(ctx, request)
				return err
			})
			return reply, err
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return wrap(stream.Context(), info.FullMethod, func(ctx context.Context) error { return handle(server, wrapped{stream, ctx}) })
		}),
	}
}

type wrapped struct {
	grpc.ServerStream
	ctx context.Context
}

func (w wrapped) Context() context.Context { return w.ctx }

// Describe returns nil for a method that no proto has.
func Describe(method string) protoreflect.MethodDescriptor {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")))
	described, _ := found.(protoreflect.MethodDescriptor)
	return described
}

package server

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/logging"
	"github.com/pawl-dev/pawl/services/internal/server/interceptor"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// NewServer returns the gRPC server for a service's API.
func (e Env) NewServer(options ...grpc.ServerOption) *grpc.Server {
	// The first interceptor is the outermost. So every call is timed, but only an authorized call is traced.
	return grpc.NewServer(slices.Concat(
		interceptor.With(e.timeCall),
		e.Authorizer.ServerOptions(),
		interceptor.With(e.traceCall),
		interceptor.With(e.cancelOnOutage),
		interceptor.With(e.recoverPanic),
		options,
	)...)
}

// timeCall records a call's duration. Methods that do not exist share one label, because anyone can make them up.
func (e Env) timeCall(ctx context.Context, method string, handle func(context.Context) error) error {
	started := e.Clock.Now()
	name := "unknown"
	if descriptor := interceptor.MethodDescriptor(method); descriptor != nil {
		name = string(descriptor.Name())
	}
	err := handle(ctx)
	e.Telemetry.Time(ctx, telemetry.CallTime, e.Clock.Since(started),
		telemetry.Method.String(name), telemetry.Code.String(status.Code(err).String()))
	return err
}

// traceCall runs a call in a span. It skips health checks and reflection, and also watches, which never end.
func (e Env) traceCall(ctx context.Context, method string, handle func(context.Context) error) error {
	if !strings.HasPrefix(method, "/pawl.") || strings.Contains(method, "/Watch") {
		return handle(ctx)
	}
	parent := strings.Join(metadata.ValueFromIncomingContext(ctx, telemetry.Header), "")
	ctx, span := e.Telemetry.StartServerSpan(ctx, strings.TrimPrefix(method, "/"), parent)
	// A call that the notifier forwards to another service continues the trace.
	ctx = metadata.AppendToOutgoingContext(ctx, telemetry.Header, telemetry.TraceParent(ctx))
	err := handle(ctx)
	span.Finish(err)
	return err
}

// cancelOnOutage cancels a call once the store cannot be written, and gives the caller the reason.
func (e Env) cancelOnOutage(ctx context.Context, _ string, handle func(context.Context) error) error {
	if e.Outage == nil {
		return handle(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(e.Outage, cancel)
	defer stop()
	err := handle(ctx)
	if err != nil && e.Outage.Err() != nil {
		return status.Error(codes.Unavailable, context.Cause(e.Outage).Error())
	}
	return err
}

// recoverPanic makes a panic fail one call instead of the process. Some calls run much code on users' input, such as
// building and deciding a whole fleet.
func (e Env) recoverPanic(ctx context.Context, _ string, handle func(context.Context) error) error {
	return logging.CatchPanic(ctx, e.Log, handle)
}

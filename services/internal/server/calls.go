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

// NewServer returns the server for its API. Every call is timed, but only one that is let in can start or join a trace.
func (e Env) NewServer(options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(slices.Concat(
		interceptor.With(e.timeCall), e.Gate.ServerOptions(), interceptor.With(e.traceCall),
		interceptor.With(e.explainOutage), interceptor.With(e.guardCall), options,
	)...)
}

// explainOutage ends a call that is waiting for a store that cannot be written, and gives its caller the reason.
func (e Env) explainOutage(ctx context.Context, _ string, handle func(context.Context) error) error {
	if e.Outage == nil {
		return handle(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.Outage, cancel)()
	err := handle(ctx)
	if err != nil && e.Outage.Err() != nil {
		return status.Error(codes.Unavailable, context.Cause(e.Outage).Error())
	}
	return err
}

// guardCall has a panic cost one call. Some build and judge a whole fleet.
func (e Env) guardCall(ctx context.Context, _ string, handle func(context.Context) error) error {
	return logging.CatchPanic(ctx, e.Log, handle)
}

// timeCall takes no label from a method that does not exist, as anyone can make those up.
func (e Env) timeCall(ctx context.Context, method string, handle func(context.Context) error) error {
	started := e.Clock.Now()
	name := "unknown"
	if described := interceptor.Describe(method); described != nil {
		name = string(described.Name())
	}
	err := handle(ctx)
	e.Telemetry.Time(ctx, telemetry.CallTime, e.Clock.Since(started), telemetry.Method.String(name), telemetry.Code.String(status.Code(err).String()))
	return err
}

// traceCall leaves out health checks, and watches, which never end.
func (e Env) traceCall(ctx context.Context, method string, handle func(context.Context) error) error {
	if !strings.HasPrefix(method, "/pawl.") || strings.Contains(method, "/Watch") {
		return handle(ctx)
	}
	ctx, span := e.Telemetry.Answer(ctx, method[1:], strings.Join(metadata.ValueFromIncomingContext(ctx, telemetry.Header), ""))
	// For the notifier to pass on.
	err := handle(metadata.AppendToOutgoingContext(ctx, telemetry.Header, telemetry.Parent(ctx)))
	span.Finish(err)
	return err
}

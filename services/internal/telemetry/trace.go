package telemetry

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header is the name of the W3C header that carries a trace in a request or a message.
const Header = "traceparent"

// Span is an OpenTelemetry span that can also be ended with an error.
type Span struct{ trace.Span }

// Finish ends the span, and marks it as failed if err is not nil.
func (s Span) Finish(err error) {
	if err != nil {
		s.SetStatus(codes.Error, err.Error())
	}
	s.End()
}

// Start starts a child of the span in ctx, or a new trace if ctx has no span.
func (s Scope) Start(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, Span) {
	return s.start(ctx, name, trace.SpanKindInternal, attributes)
}

// StartServerSpan starts the span for an incoming request. parent is the request's traceparent header, and may be "".
func (s Scope) StartServerSpan(
	ctx context.Context, name, parent string, attributes ...attribute.KeyValue,
) (context.Context, Span) {
	return s.start(Resume(ctx, parent), name, trace.SpanKindServer, attributes)
}

// StartConsumerSpan starts the span for a message from the bus. parent is the message's traceparent header, and may
// be "".
func (s Scope) StartConsumerSpan(
	ctx context.Context, name, parent string, attributes ...attribute.KeyValue,
) (context.Context, Span) {
	return s.start(Resume(ctx, parent), name, trace.SpanKindConsumer, attributes)
}

func (s Scope) start(
	ctx context.Context, name string, kind trace.SpanKind, attributes []attribute.KeyValue,
) (context.Context, Span) {
	if s.tracer == nil {
		noOpSpan := trace.SpanFromContext(context.Background())
		return ctx, Span{Span: noOpSpan}
	}
	ctx, span := s.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	return ctx, Span{Span: span}
}

// SetAttributes adds attributes to the span in ctx.
func SetAttributes(ctx context.Context, attributes ...attribute.KeyValue) {
	trace.SpanFromContext(ctx).SetAttributes(attributes...)
}

// MarkFailed marks the span in ctx as failed. It is for a failure that is recorded rather than returned.
func MarkFailed(ctx context.Context, reason string) {
	trace.SpanFromContext(ctx).SetStatus(codes.Error, reason)
}

// TraceParent formats the span in ctx as a W3C traceparent for Resume. It returns "" if ctx has no span.
func TraceParent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Header]
}

// Resume returns a context that continues the trace of a traceparent, which may come from another process or from a
// stored record. If parent is invalid, it returns ctx.
func Resume(ctx context.Context, parent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Header: parent})
}

// TraceRequest calls send, and records it as a client span in the trace of the request's context. Of the URL, only the
// host is recorded, because a path or a query may hold a secret. The trace's id is not sent, because the servers
// belong to third parties.
func TraceRequest(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	ctx := request.Context()
	tracer := trace.SpanFromContext(ctx).TracerProvider().Tracer(instrumentationName)
	_, span := tracer.Start(ctx, request.Method, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("http.request.method", request.Method),
		attribute.String("server.address", request.URL.Hostname()),
	))
	defer span.End()
	response, err := send()
	if err == nil {
		span.SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
	}
	// A 401 is not a failure, because registries and git servers answer a first request with it.
	if err != nil || response.StatusCode > http.StatusUnauthorized {
		span.SetStatus(codes.Error, "")
	}
	return response, err
}

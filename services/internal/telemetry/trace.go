package telemetry

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header carries a trace in a request or a message.
const Header = "traceparent"

// Span is a step of a trace.
type Span struct{ trace.Span }

// Start begins a step within whichever ctx has, or else a trace.
func (s Scope) Start(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, Span) {
	return s.start(ctx, name, trace.SpanKindInternal, attributes)
}

// Answer begins the step that answers a request which came with parent, which may be "".
func (s Scope) Answer(ctx context.Context, name, parent string, attributes ...attribute.KeyValue) (context.Context, Span) {
	return s.start(Resume(ctx, parent), name, trace.SpanKindServer, attributes)
}

// Consume does the same for a message.
func (s Scope) Consume(ctx context.Context, name, parent string, attributes ...attribute.KeyValue) (context.Context, Span) {
	return s.start(Resume(ctx, parent), name, trace.SpanKindConsumer, attributes)
}

func (s Scope) start(ctx context.Context, name string, kind trace.SpanKind, attributes []attribute.KeyValue) (context.Context, Span) {
	if s.tracer == nil {
		return ctx, Span{trace.SpanFromContext(context.Background())}
	}
	ctx, span := s.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	return ctx, Span{span}
}

// Finish ends it, as failed if there is an error.
func (s Span) Finish(err error) {
	if err != nil {
		s.SetStatus(codes.Error, err.Error())
	}
	s.End()
}

// Note says more of the step in hand.
func Note(ctx context.Context, attributes ...attribute.KeyValue) {
	trace.SpanFromContext(ctx).SetAttributes(attributes...)
}

// Fail marks the step in hand as failed, where the failure is recorded rather than returned.
func Fail(ctx context.Context, reason string) {
	trace.SpanFromContext(ctx).SetStatus(codes.Error, reason)
}

// Parent spells the step in hand for Resume, or is "" if there is none.
func Parent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Header]
}

// Resume goes on from a step of another process, or of another time. An invalid parent changes nothing.
func Resume(ctx context.Context, parent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Header: parent})
}

// Send makes a request a step of the trace that it is made in. Only the host is recorded, as a path or
// a query may be a secret. The trace's id is not sent, as the servers are other people's.
func Send(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	_, span := trace.SpanFromContext(request.Context()).TracerProvider().Tracer(library).Start(request.Context(), request.Method, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("http.request.method", request.Method), attribute.String("server.address", request.URL.Hostname())))
	defer span.End()
	response, err := send()
	if err == nil {
		span.SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
	}
	// A 401 is how a registry or a git server first answers.
	if err != nil || response.StatusCode > http.StatusUnauthorized {
		span.SetStatus(codes.Error, "")
	}
	return response, err
}

package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// signal is spelled as in the variables' names.
type signal string

const (
	traces  signal = "TRACES"
	metrics signal = "METRICS"
)

type protocol string

const (
	notSent  protocol = ""
	overGRPC protocol = "grpc"
	overHTTP protocol = "http/protobuf"
)

func (s signal) setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+string(s)+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// protocol departs from the standard in one thing: with nothing set, nothing is sent to localhost.
func (s signal) protocol() (protocol, error) {
	variable := "OTEL_" + string(s) + "_EXPORTER"
	exporter := os.Getenv(variable)
	chosen := cmp.Or(protocol(s.setting("PROTOCOL")), overHTTP)
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "prometheus" && s == metrics,
		exporter == "" && s.setting("ENDPOINT") == "":
		return notSent, nil
	case exporter != "" && exporter != "otlp":
		return notSent, fmt.Errorf("%s is %q, and Pawl knows otlp and none", variable, exporter)
	case chosen != overGRPC && chosen != overHTTP:
		return notSent, fmt.Errorf("the OTLP protocol for %s is %q, and Pawl knows %s and %s", strings.ToLower(string(s)), chosen, overGRPC, overHTTP)
	}
	return chosen, nil
}

// IsWanted reports whether the environment asks for anything to be sent.
func IsWanted() bool {
	forTraces, _ := traces.protocol() // a single command is not stopped by settings that were meant for other programs
	forMetrics, _ := metrics.protocol()
	return forTraces != notSent || forMetrics != notSent
}

func spanExporter(ctx context.Context, log *slog.Logger) (sdktrace.SpanExporter, error) {
	var exporter sdktrace.SpanExporter
	chosen, err := traces.protocol()
	switch chosen {
	case notSent:
		return nil, err
	case overGRPC:
		exporter, err = otlptracegrpc.New(ctx)
	case overHTTP:
		exporter, err = otlptracehttp.New(ctx)
	}
	return loggedSpans{exporter, &failures{signal: traces, log: log}}, err
}

func metricExporter(ctx context.Context, log *slog.Logger) (sdkmetric.Exporter, error) {
	var exporter sdkmetric.Exporter
	chosen, err := metrics.protocol()
	switch chosen {
	case notSent:
		return nil, err
	case overGRPC:
		exporter, err = otlpmetricgrpc.New(ctx)
	case overHTTP:
		exporter, err = otlpmetrichttp.New(ctx)
	}
	return loggedMetrics{exporter, &failures{signal: metrics, log: log}}, err
}

// failures logs the first of each run. Left to the SDK, each would go to a global logger that is not structured.
type failures struct {
	signal    signal
	log       *slog.Logger
	isFailing atomic.Bool
}

func (f *failures) note(ctx context.Context, err error) {
	if wasFailing := f.isFailing.Swap(err != nil); err != nil && !wasFailing {
		f.log.WarnContext(ctx, "cannot send "+strings.ToLower(string(f.signal)), "error", err)
	}
}

type loggedSpans struct {
	sdktrace.SpanExporter
	*failures
}

func (l loggedSpans) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	l.note(ctx, l.SpanExporter.ExportSpans(ctx, spans))
	return nil
}

type loggedMetrics struct {
	sdkmetric.Exporter
	*failures
}

func (l loggedMetrics) Export(ctx context.Context, data *metricdata.ResourceMetrics) error {
	l.note(ctx, l.Exporter.Export(ctx, data))
	return nil
}

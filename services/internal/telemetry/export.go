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

// signal is a kind of telemetry, as it is written in the names of the OTEL_ environment variables.
type signal string

const (
	traces  signal = "TRACES"
	metrics signal = "METRICS"
)

// protocol is how a signal is exported over OTLP.
type protocol string

const (
	notExported protocol = ""
	overGRPC    protocol = "grpc"
	overHTTP    protocol = "http/protobuf"
)

// IsExportConfigured reports whether the environment asks for traces or metrics to be exported. It ignores
// invalid settings, so that a single command is not stopped by settings that were meant for other
// programs.
func IsExportConfigured() bool {
	forTraces, _ := traces.protocol()
	forMetrics, _ := metrics.protocol()
	return forTraces != notExported || forMetrics != notExported
}

// displayName returns the signal's name for use in messages.
func (s signal) displayName() string { return strings.ToLower(string(s)) }

// otlpSetting returns the signal's own OTEL_EXPORTER_OTLP_ variable of that name, or else the general variable.
func (s signal) otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+string(s)+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// protocol returns how the environment asks for the signal to be exported. It departs from the OpenTelemetry
// specification in one point: with nothing set, the signal is not exported, where the default would be localhost.
func (s signal) protocol() (protocol, error) {
	variable := "OTEL_" + string(s) + "_EXPORTER"
	exporter := os.Getenv(variable)
	isDisabled := strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none"
	isOnlyScraped := s == metrics && exporter == "prometheus"
	isUnconfigured := exporter == "" && s.otlpSetting("ENDPOINT") == ""
	if isDisabled || isOnlyScraped || isUnconfigured {
		return notExported, nil
	}
	if exporter != "" && exporter != "otlp" {
		return notExported, fmt.Errorf("%s is %q, and Pawl knows otlp and none", variable, exporter)
	}
	chosen := cmp.Or(protocol(s.otlpSetting("PROTOCOL")), overHTTP)
	if chosen != overGRPC && chosen != overHTTP {
		return notExported, fmt.Errorf("the OTLP protocol for %s is %q, and Pawl knows %s and %s",
			s.displayName(), chosen, overGRPC, overHTTP)
	}
	return chosen, nil
}

// newSpanExporter returns the OTLP exporter for traces, or nil if traces are not exported.
func newSpanExporter(ctx context.Context, log *slog.Logger) (sdktrace.SpanExporter, error) {
	chosen, err := traces.protocol()
	if err != nil || chosen == notExported {
		return nil, err
	}
	var exporter sdktrace.SpanExporter
	if chosen == overGRPC {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return nil, err
	}
	return loggingSpanExporter{SpanExporter: exporter, failures: &failureLog{signal: traces, log: log}}, nil
}

// newMetricExporter returns the OTLP exporter for metrics, or nil if metrics are not exported.
func newMetricExporter(ctx context.Context, log *slog.Logger) (sdkmetric.Exporter, error) {
	chosen, err := metrics.protocol()
	if err != nil || chosen == notExported {
		return nil, err
	}
	var exporter sdkmetric.Exporter
	if chosen == overGRPC {
		exporter, err = otlpmetricgrpc.New(ctx)
	} else {
		exporter, err = otlpmetrichttp.New(ctx)
	}
	if err != nil {
		return nil, err
	}
	return loggingMetricExporter{Exporter: exporter, failures: &failureLog{signal: metrics, log: log}}, nil
}

// failureLog logs the first of each series of failed exports. The SDK would send every failure to a global logger
// that is not structured.
type failureLog struct {
	signal    signal
	log       *slog.Logger
	isFailing atomic.Bool
}

// record takes the result of one export.
func (f *failureLog) record(ctx context.Context, err error) {
	wasFailing := f.isFailing.Swap(err != nil)
	if err != nil && !wasFailing {
		f.log.WarnContext(ctx, "cannot send "+f.signal.displayName(), "error", err)
	}
}

// loggingSpanExporter logs the errors of exports instead of returning them to the SDK.
type loggingSpanExporter struct {
	sdktrace.SpanExporter
	failures *failureLog
}

func (e loggingSpanExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	e.failures.record(ctx, e.SpanExporter.ExportSpans(ctx, spans))
	return nil
}

// loggingMetricExporter logs the errors of exports instead of returning them to the SDK.
type loggingMetricExporter struct {
	sdkmetric.Exporter
	failures *failureLog
}

func (e loggingMetricExporter) Export(ctx context.Context, data *metricdata.ResourceMetrics) error {
	e.failures.record(ctx, e.Exporter.Export(ctx, data))
	return nil
}

// Package telemetry records and exports a process's traces and metrics. It sets nothing global, because the four
// services, or a program that embeds them, may share the process. All metrics are declared in metrics.go.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/pawl-dev/pawl/internal/buildinfo"
)

const (
	instrumentationName = "github.com/pawl-dev/pawl"
	// flushTimeout keeps an unreachable collector from delaying the process's exit.
	flushTimeout = 2 * time.Second
)

// Process holds a process's exporters. A nil Process records nothing.
type Process struct {
	// spanProcessor is nil if traces are not exported. Spans are still created, to give the logs their trace ids.
	spanProcessor sdktrace.SpanProcessor
	meterProvider *sdkmetric.MeterProvider
	registry      *prometheus.Registry
}

// Scope records one service's traces and metrics. Its zero value records nothing.
type Scope struct {
	tracer trace.Tracer
	meter  metric.Meter
}

// Start sets up the metrics for Prometheus. It also exports traces and metrics over OTLP, if the standard OTEL_
// environment variables say where to.
func Start(ctx context.Context, programName string, log *slog.Logger) (*Process, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	prometheusReader, prometheusErr := otelprometheus.New(
		otelprometheus.WithRegisterer(registry),
		otelprometheus.WithoutScopeInfo(),
		otelprometheus.WithoutTargetInfo(),
		otelprometheus.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithSuffixes),
	)
	spanExporter, spansErr := newSpanExporter(ctx, log)
	metricExporter, metricsErr := newMetricExporter(ctx, log)
	if err := errors.Join(prometheusErr, spansErr, metricsErr); err != nil {
		return nil, fmt.Errorf("setting up telemetry: %w", err)
	}

	p := &Process{registry: registry}
	if spanExporter != nil {
		p.spanProcessor = sdktrace.NewBatchSpanProcessor(spanExporter)
	}
	options := []sdkmetric.Option{
		sdkmetric.WithResource(newResource(programName)),
		sdkmetric.WithReader(prometheusReader),
	}
	if metricExporter != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metricExporter)))
	}
	p.meterProvider = sdkmetric.NewMeterProvider(options...)
	return p, nil
}

// newResource describes the source of telemetry. OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES override its defaults.
func newResource(name string) *resource.Resource {
	host, _ := os.Hostname() // the instance id is only a default, and may lack the host
	defaults := resource.NewSchemaless(
		attribute.String("service.name", name),
		attribute.String("service.version", buildinfo.Version()),
		attribute.String("service.instance.id", fmt.Sprintf("%s/%d", host, os.Getpid())),
	)
	merged, _ := resource.Merge(defaults, resource.Environment()) // it fails only if both resources have a schema
	return merged
}

// For returns a service's scope. The scope's spans carry the service's name, even if the service shares the process.
func (p *Process) For(service string) Scope {
	if p == nil {
		return Scope{}
	}
	options := []sdktrace.TracerProviderOption{sdktrace.WithResource(newResource("pawl-" + service))}
	if p.spanProcessor != nil {
		options = append(options, sdktrace.WithSpanProcessor(p.spanProcessor))
	}
	scope := Scope{
		tracer: sdktrace.NewTracerProvider(options...).Tracer(instrumentationName),
		meter:  p.meterProvider.Meter(instrumentationName),
	}
	scope.Observe(serviceInfo, func(_ context.Context, report Report) {
		report(1, attribute.String("component", service), attribute.String("version", buildinfo.Version()))
	})
	return scope
}

// Handler serves the metrics to Prometheus.
func (p *Process) Handler() http.Handler {
	return promhttp.HandlerFor(p.registry, promhttp.HandlerOpts{})
}

// Close exports the remaining spans and metrics, and stops the exporters.
func (p *Process) Close() {
	if p == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	// The exporters log their own failures.
	if p.spanProcessor != nil {
		_ = p.spanProcessor.Shutdown(ctx)
	}
	_ = p.meterProvider.Shutdown(ctx)
}

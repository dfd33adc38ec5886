// Package telemetry is a process's traces and metrics. It sets nothing global, as
// four services, or a program that embeds them, may share the process.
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
	library = "github.com/pawl-dev/pawl"
	// flushTimeout keeps a collector that is away from holding up an exit.
	flushTimeout = 2 * time.Second
)

// Process holds the exporters. Nil records nothing.
type Process struct {
	// spans is nil if none are sent. They are still made, to give the logs their trace ids.
	spans    sdktrace.SpanProcessor
	meters   *sdkmetric.MeterProvider
	registry *prometheus.Registry
}

// Start sends traces and metrics if the standard OTEL_ variables say where. name is the program's.
func Start(ctx context.Context, name string, log *slog.Logger) (*Process, error) {
	p := &Process{registry: prometheus.NewRegistry()}
	p.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, scrapedErr := otelprometheus.New(otelprometheus.WithRegisterer(p.registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo(),
		otelprometheus.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithSuffixes))
	spans, spansErr := spanExporter(ctx, log)
	metrics, metricsErr := metricExporter(ctx, log)
	if err := errors.Join(scrapedErr, spansErr, metricsErr); err != nil {
		return nil, fmt.Errorf("setting up telemetry: %w", err)
	}
	if spans != nil {
		p.spans = sdktrace.NewBatchSpanProcessor(spans)
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(resourceOf(name)), sdkmetric.WithReader(scraped)}
	if metrics != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metrics)))
	}
	p.meters = sdkmetric.NewMeterProvider(options...)
	return p, nil
}

// resourceOf lets OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES have the last word.
func resourceOf(name string) *resource.Resource {
	host, _ := os.Hostname() // it is only a default
	own := resource.NewSchemaless(attribute.String("service.name", name), attribute.String("service.version", buildinfo.Version()),
		attribute.String("service.instance.id", fmt.Sprintf("%s/%d", host, os.Getpid())))
	merged, _ := resource.Merge(own, resource.Environment()) // it fails only on two schemas
	return merged
}

// Scope is one service's part. Its zero value records nothing.
type Scope struct {
	tracer trace.Tracer
	meter  metric.Meter
}

// For returns a service's scope. Its spans bear its name even if it shares the process.
func (p *Process) For(service string) Scope {
	if p == nil {
		return Scope{}
	}
	options := []sdktrace.TracerProviderOption{sdktrace.WithResource(resourceOf("pawl-" + service))}
	if p.spans != nil {
		options = append(options, sdktrace.WithSpanProcessor(p.spans))
	}
	scope := Scope{tracer: sdktrace.NewTracerProvider(options...).Tracer(library), meter: p.meters.Meter(library)}
	scope.Observe(serviceInfo, func(_ context.Context, report Report) {
		report(1, attribute.String("component", service), attribute.String("version", buildinfo.Version()))
	})
	return scope
}

// Handler serves the metrics to Prometheus.
func (p *Process) Handler() http.Handler {
	return promhttp.HandlerFor(p.registry, promhttp.HandlerOpts{})
}

// Close sends what is left.
func (p *Process) Close() {
	if p == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	// The exporters log their own failures.
	if p.spans != nil {
		_ = p.spans.Shutdown(ctx)
	}
	_ = p.meters.Shutdown(ctx)
}

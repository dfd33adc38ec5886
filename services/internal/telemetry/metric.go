package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

type instrument struct{ name, help string }

// Counter only rises. Prometheus gets its name with _total.
type Counter instrument

// Timer is a histogram. Prometheus gets its name with _seconds.
type Timer instrument

// Gauge is read when it is asked for.
type Gauge instrument

var bucketSeconds = []float64{0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600}

// The meter fails only on a malformed name, and then returns an instrument that does nothing. It keeps those that it has made.

// Add counts n more.
func (s Scope) Add(ctx context.Context, c Counter, n int, labels ...attribute.KeyValue) {
	if s.meter != nil {
		counter, _ := s.meter.Int64Counter(c.name, metric.WithDescription(c.help))
		counter.Add(ctx, int64(n), metric.WithAttributes(labels...))
	}
}

// Time records how long something took.
func (s Scope) Time(ctx context.Context, t Timer, took time.Duration, labels ...attribute.KeyValue) {
	if s.meter != nil {
		histogram, _ := s.meter.Float64Histogram(t.name, metric.WithDescription(t.help), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(bucketSeconds...))
		histogram.Record(ctx, took.Seconds(), metric.WithAttributes(labels...))
	}
}

// Report gives one value of a gauge.
type Report func(value int64, labels ...attribute.KeyValue)

// readTimeout keeps a bus that is away from failing the whole scrape.
const readTimeout = time.Second

// Observe has read called at each scrape. What it cannot tell, it leaves out.
func (s Scope) Observe(g Gauge, read func(context.Context, Report)) {
	if s.meter == nil {
		return
	}
	gauge, _ := s.meter.Int64ObservableGauge(g.name, metric.WithDescription(g.help))
	_, _ = s.meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		read(ctx, func(value int64, labels ...attribute.KeyValue) {
			observer.ObserveInt64(gauge, value, metric.WithAttributes(labels...))
		})
		return nil
	}, gauge)
}

// Bit is a condition as a gauge has it.
func Bit(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

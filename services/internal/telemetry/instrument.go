package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// The methods in this file ask the meter for an instrument at each use, as the meter caches its instruments. They
// ignore the meter's errors: it fails only on a malformed name, and then returns an instrument that does nothing.

// gaugeTimeout bounds the reading of one gauge, so that an unreachable bus does not fail the whole scrape.
const gaugeTimeout = time.Second

// timerBuckets are the upper bounds of a Timer's buckets, in seconds.
var timerBuckets = []float64{0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600}

// instrument declares a metric.
type instrument struct{ name, help string }

// Counter is a metric that only rises. In Prometheus its name has the suffix _total.
type Counter instrument

// Timer is a histogram of durations. In Prometheus its name has the suffix _seconds.
type Timer instrument

// Gauge is a metric whose value is read at each scrape or export.
type Gauge instrument

// Add adds n to a counter.
func (s Scope) Add(ctx context.Context, c Counter, n int, labels ...attribute.KeyValue) {
	if s.meter == nil {
		return
	}
	counter, _ := s.meter.Int64Counter(c.name, metric.WithDescription(c.help))
	counter.Add(ctx, int64(n), metric.WithAttributes(labels...))
}

// Time records a duration in a timer.
func (s Scope) Time(ctx context.Context, t Timer, duration time.Duration, labels ...attribute.KeyValue) {
	if s.meter == nil {
		return
	}
	histogram, _ := s.meter.Float64Histogram(t.name,
		metric.WithDescription(t.help),
		metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(timerBuckets...),
	)
	histogram.Record(ctx, duration.Seconds(), metric.WithAttributes(labels...))
}

// Report reports a gauge's value for one set of labels.
type Report func(value int64, labels ...attribute.KeyValue)

// Observe registers read to report a gauge's values at each scrape or export. If read cannot find out a value, it
// should not report that value.
func (s Scope) Observe(g Gauge, read func(context.Context, Report)) {
	if s.meter == nil {
		return
	}
	gauge, _ := s.meter.Int64ObservableGauge(g.name, metric.WithDescription(g.help))
	callback := func(ctx context.Context, observer metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, gaugeTimeout)
		defer cancel()
		read(ctx, func(value int64, labels ...attribute.KeyValue) {
			observer.ObserveInt64(gauge, value, metric.WithAttributes(labels...))
		})
		return nil
	}
	_, _ = s.meter.RegisterCallback(callback, gauge)
}

// BoolValue returns a condition as the value of a gauge: 1 for true, and 0 for false.
func BoolValue(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

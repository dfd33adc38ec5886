// Package cluster observes clusters. An Observer watches one cluster's API server and reports observations: what the
// cluster runs, and the inputs that only the cluster holds. A Recorder stores those observations on the bus.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

const (
	// debounce lets a burst of changes end, so that the burst makes one observation.
	debounce = 100 * time.Millisecond
	// firstRetry and maxRetry bound the back-off after a session fails.
	firstRetry = 500 * time.Millisecond
	maxRetry   = 10 * time.Second
	// pollInterval is how soon the observer tries again after a failed report, or while its watches are starting.
	pollInterval = time.Second
	// maxErrorLength limits the error message in an observation.
	maxErrorLength = 400
)

// ReportFunc delivers an observation, and returns how soon the next heartbeat is due.
type ReportFunc func(context.Context, *pawlv1.Observation) (time.Duration, error)

// Observer watches one cluster.
type Observer struct {
	Cluster      config.Cluster
	ValueOptions values.Options
	// Timeout is how long the API server may take to answer one request.
	Timeout time.Duration
	Clock   clockwork.Clock
	Log     *slog.Logger
	// Report is called with each new observation, and again with the current observation at each heartbeat.
	Report ReportFunc

	// lastReported is the last observation that was delivered. It is nil after a failed report.
	lastReported *pawlv1.Observation
	// reportError says why the last report failed, if it did.
	reportError string
	// failures counts the sessions that have failed since the cluster last answered.
	failures int
}

// Run reports until ctx ends. After any failure it reports the error, reads the credential again, and reconnects.
func (o *Observer) Run(ctx context.Context) {
	lastMessage := ""
	for {
		err := o.runSession(ctx)
		if ctx.Err() != nil {
			return
		}
		message := text.Cut(text.Line(err.Error()), maxErrorLength)
		o.failures++
		if message != lastMessage || o.failures == 1 {
			o.Log.WarnContext(ctx, "cannot read the cluster", "cluster", o.Cluster.Name, "error", message)
		}
		lastMessage = message
		o.report(ctx, &pawlv1.Observation{Error: message})
		if err := retry.Wait(ctx, o.Clock, retry.BackOff(o.failures, firstRetry, maxRetry)); err != nil {
			return
		}
	}
}

// report delivers an observation, and returns how soon to report again.
func (o *Observer) report(ctx context.Context, observed *pawlv1.Observation) time.Duration {
	heartbeat, err := o.Report(ctx, observed)
	if err == nil {
		o.lastReported = observed
		o.reportError = ""
		return max(heartbeat, debounce)
	}
	if err.Error() != o.reportError && ctx.Err() == nil {
		o.Log.WarnContext(ctx, "cannot report", "cluster", o.Cluster.Name, "error", err)
	}
	o.lastReported = nil
	o.reportError = err.Error()
	return pollInterval
}

// runSession connects to the cluster and reports, until a request or a watch fails or ctx ends.
func (o *Observer) runSession(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	s, err := newSession(o, fail)
	if err != nil {
		fail(err)
		return err
	}
	defer s.running.Wait()
	defer fail(nil)

	heartbeat := o.Clock.NewTimer(o.Cluster.Heartbeat())
	defer heartbeat.Stop()
	startTimeout := 3 * o.Timeout
	startDeadline := o.Clock.Now().Add(startTimeout)
	isHeartbeat := true
	for {
		observed, err := s.observe(ctx, isHeartbeat)
		switch {
		case err != nil || ctx.Err() != nil:
			return rootCause(ctx, err)
		case observed == nil && o.Clock.Now().After(startDeadline):
			return fmt.Errorf("its watches did not start within %s", startTimeout)
		case observed == nil:
			heartbeat.Reset(pollInterval)
		case isHeartbeat || !proto.Equal(observed, o.lastReported):
			if o.failures > 0 {
				o.Log.InfoContext(ctx, "the cluster answers again", "cluster", o.Cluster.Name)
			}
			next := o.report(ctx, observed)
			o.failures = 0
			startDeadline = o.Clock.Now().Add(next + startTimeout)
			heartbeat.Reset(next)
		}
		select {
		case <-s.changed:
			isHeartbeat = false
			_ = retry.Wait(ctx, clockwork.NewRealClock(), debounce) // the next pass sees if ctx has ended
		case <-heartbeat.Chan():
			isHeartbeat = true
		case <-ctx.Done():
		}
	}
}

// rootCause prefers the failure of a watch, which is the cause of ctx, to err from a request that it cut short.
func rootCause(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	hasWatchFailed := cause != nil && !errors.Is(cause, context.Canceled)
	if hasWatchFailed || err == nil {
		return cause
	}
	return err
}

// Package cluster watches one cluster, and says what it runs and what only it holds.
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
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

const (
	// settling lets a burst of changes end, so that it makes one observation.
	settling   = 100 * time.Millisecond
	firstRetry = 500 * time.Millisecond
	maxRetry   = 10 * time.Second
)

// Observer is for one cluster.
type Observer struct {
	values.Options
	Cluster config.Cluster
	// Timeout is how long the API server may take over one request.
	Timeout time.Duration
	Clock   clockwork.Clock
	Log     *slog.Logger
	// Report is called with each new observation, and with the last again as a heartbeat. It returns how soon that is due.
	Report func(context.Context, *pawlv1.Observation) (time.Duration, error)

	// reported is nil after a report that failed, and undelivered then says how.
	reported    *pawlv1.Observation
	undelivered string
	failures    int
}

// Run reports until ctx ends. After any fault it says so, and starts afresh from the credential.
func (o *Observer) Run(ctx context.Context) {
	for last := ""; ; {
		err := o.watch(ctx)
		if ctx.Err() != nil {
			return
		}
		message := text.Cut(text.Line(err.Error()), 400)
		o.failures++
		if message != last || o.failures == 1 {
			o.Log.WarnContext(ctx, "cannot read the cluster", "cluster", o.Cluster.Name, "error", message)
		}
		last = message
		o.report(ctx, &pawlv1.Observation{Error: message})
		if httpclient.Wait(ctx, o.Clock, httpclient.BackOff(o.failures, firstRetry, maxRetry)) != nil {
			return
		}
	}
}

func (o *Observer) report(ctx context.Context, observation *pawlv1.Observation) time.Duration {
	heartbeat, err := o.Report(ctx, observation)
	if err == nil {
		o.reported = observation
		o.undelivered = ""
		return max(heartbeat, settling)
	}
	if err.Error() != o.undelivered && ctx.Err() == nil {
		o.Log.WarnContext(ctx, "cannot report", "cluster", o.Cluster.Name, "error", err)
	}
	o.reported = nil
	o.undelivered = err.Error()
	return time.Second
}

// watch lasts as long as every one of its watches does.
func (o *Observer) watch(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	s, err := connect(o, fail)
	if err != nil {
		fail(err)
		return err
	}
	defer s.running.Wait()
	defer fail(nil)
	heartbeat := o.Clock.NewTimer(o.Cluster.Heartbeat())
	patience := o.Clock.Now().Add(3 * o.Timeout)
	defer heartbeat.Stop()
	for isDue := true; ; {
		observation, err := s.look(ctx, isDue)
		switch {
		case err != nil || ctx.Err() != nil:
			return firstCause(ctx, err)
		case observation == nil && o.Clock.Now().After(patience):
			return fmt.Errorf("its watches did not start within %s", 3*o.Timeout)
		case observation == nil:
			heartbeat.Reset(time.Second)
		case isDue || !proto.Equal(observation, o.reported):
			if o.failures > 0 {
				o.Log.InfoContext(ctx, "the cluster answers again", "cluster", o.Cluster.Name)
			}
			next := o.report(ctx, observation)
			o.failures, patience = 0, o.Clock.Now().Add(next+3*o.Timeout)
			heartbeat.Reset(next)
		}
		select {
		case <-s.changed:
			isDue = false
			_ = httpclient.Wait(ctx, clockwork.NewRealClock(), settling) // the next look sees if ctx has ended
		case <-heartbeat.Chan():
			isDue = true
		case <-ctx.Done():
		}
	}
}

// firstCause prefers the failure of a watch to those of the requests that it cut short.
func firstCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, context.Canceled) || err == nil {
		return cause
	}
	return err
}

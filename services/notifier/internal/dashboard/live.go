package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/pawl-dev/pawl/services/internal/auth"
)

// minLiveInterval is the least time between two messages to a page. A round writes to the bus many times, and
// should not cause a message for each write.
const minLiveInterval = time.Second

// heartbeatInterval is how long a page waits for its next message, after minLiveInterval, if nothing changes. It must
// leave time to build a snapshot before SILENCE_LIMIT_MS in live.js has passed.
const heartbeatInterval = 3 * time.Second

// serveLive streams the snapshot's stamp as server-sent events, so that live.js can reload a page that is out of
// date. The first message covers whatever the page missed while it was not connected. A message also comes after
// heartbeatInterval without a change, so that the page can tell a quiet fleet from a stalled connection. The stream
// ends when its credential is revoked.
func (d *dashboard) serveLive(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	if r.Method == http.MethodHead {
		return
	}
	ctx := r.Context()
	for {
		if auth.IsRevoked(r) {
			_, _ = fmt.Fprint(w, "data: {\"revoked\": true}\n\n")
			return
		}
		current, changed := d.readSnapshot(ctx)
		if err := writeLiveMessage(w, current); err != nil {
			return
		}
		if err := d.wait(ctx, minLiveInterval, nil); err != nil {
			return
		}
		if err := d.wait(ctx, heartbeatInterval, changed); err != nil {
			return
		}
	}
}

func writeLiveMessage(w http.ResponseWriter, s *snapshot) error {
	if _, err := fmt.Fprintf(w, "data: {\"stamp\": %q, \"judged\": %q}\n\n", s.Stamp, s.Freshness()); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

// wait returns after limit, or sooner if wake is closed. It returns an error if ctx has ended.
func (d *dashboard) wait(ctx context.Context, limit time.Duration, wake <-chan struct{}) error {
	timer := d.clock.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-wake:
	case <-timer.Chan():
	case <-ctx.Done():
	}
	return ctx.Err()
}

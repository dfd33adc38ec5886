package dashboard

import (
	"fmt"
	"net/http"
	"time"
)

// calm is the least time between two notices, as a round writes to the bus many times.
const calm = time.Second

// serveLive tells a page the stamp, so that it can fetch itself again. The first notice covers whatever it has
// missed while it was not connected, and one comes at least every maxAge, which keeps proxies from hanging up.
func (d *dashboard) serveLive(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	wait := func(limit time.Duration, early <-chan struct{}) bool {
		timer := d.clock.NewTimer(limit)
		defer timer.Stop()
		select {
		case <-early:
		case <-timer.Chan():
		case <-r.Context().Done():
		}
		return r.Context().Err() == nil
	}
	for r.Method != http.MethodHead {
		s, changed := d.read(r.Context())
		_, err := fmt.Fprintf(w, "data: {\"stamp\": %q, \"judged\": %q}\n\n", s.Stamp, s.Judged())
		if err != nil || http.NewResponseController(w).Flush() != nil || !wait(calm, nil) || !wait(maxAge, changed) {
			return
		}
	}
}

// Judged says how fresh the decisions are.
func (s *snapshot) Judged() string {
	if s.JudgedAt.IsZero() {
		return "No round yet"
	}
	return "Judged " + s.JudgedAt.UTC().Format("2 Jan 15:04:05 MST")
}

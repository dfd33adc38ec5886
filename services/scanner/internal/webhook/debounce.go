package webhook

import (
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
)

// quietPeriod is the least time between two scans for one subject.
const quietPeriod = 2 * time.Second

// scanFunc starts a scan of the subjects. trace is the trace context of the webhook that asked for the scan.
type scanFunc func(trace string, subjects []subject) error

// debouncer limits how often each subject is scanned. The first request starts a scan at once, and a quiet period.
// All requests during a quiet period share one scan at its end, which starts another quiet period.
type debouncer struct {
	clock clockwork.Clock
	done  <-chan struct{}
	scan  scanFunc

	mutex sync.Mutex
	// quiet holds the subjects that are in a quiet period. Subjects are repositories and sources that Pawl already
	// knows, so a sender cannot make the map grow without limit.
	quiet map[subject]quietState
}

// quietState is what has happened to a subject during its quiet period.
type quietState struct {
	// isScanDue is true if the period is to end with a scan.
	isScanDue bool
	// trace is the trace context of the last webhook that asked for a scan.
	trace string
}

func newDebouncer(clock clockwork.Clock, done <-chan struct{}, scan scanFunc) *debouncer {
	return &debouncer{clock: clock, done: done, scan: scan, quiet: map[subject]quietState{}}
}

// trigger requests a scan of the subjects. It returns the error of the scan that it starts at once, if any.
func (d *debouncer) trigger(trace string, subjects []subject) error {
	started := d.noteRequest(trace, subjects)
	if len(started) == 0 {
		return nil
	}
	err := d.scanOrKeepDue(trace, started)
	go d.runQuietPeriods(started)
	return err
}

// noteRequest marks a scan as due for the subjects that are in a quiet period. It starts a quiet period for the
// other subjects, and returns them.
func (d *debouncer) noteRequest(trace string, subjects []subject) (started []subject) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	seen := map[subject]bool{}
	for _, s := range subjects {
		if seen[s] {
			continue
		}
		seen[s] = true
		_, isQuiet := d.quiet[s]
		d.quiet[s] = quietState{isScanDue: isQuiet, trace: trace}
		if !isQuiet {
			started = append(started, s)
		}
	}
	return started
}

// scanOrKeepDue starts a scan. If that fails, the scan stays due, because most senders do not retry.
func (d *debouncer) scanOrKeepDue(trace string, subjects []subject) error {
	err := d.scan(trace, subjects)
	if err != nil {
		d.noteRequest(trace, subjects)
	}
	return err
}

// runQuietPeriods scans the subjects that are due at the end of each quiet period, until none is due.
func (d *debouncer) runQuietPeriods(subjects []subject) {
	for {
		select {
		case <-d.done:
			return
		case <-d.clock.After(quietPeriod):
		}
		due, trace := d.endQuietPeriod(subjects)
		if len(due) == 0 {
			return
		}
		_ = d.scanOrKeepDue(trace, due) // A failed scan is retried after the next period.
		subjects = due
	}
}

// endQuietPeriod returns the subjects whose scan is due, and starts another quiet period for them. It forgets the
// other subjects.
func (d *debouncer) endQuietPeriod(subjects []subject) (due []subject, trace string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, s := range subjects {
		state := d.quiet[s]
		if !state.isScanDue {
			delete(d.quiet, s)
			continue
		}
		d.quiet[s] = quietState{}
		due = append(due, s)
		trace = state.trace
	}
	return due, trace
}

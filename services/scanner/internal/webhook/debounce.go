package webhook

import (
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
)

// quietPeriod is the least time between two sweeps for one subject.
const quietPeriod = 2 * time.Second

// debouncer sweeps for a subject at once, and once more after each quiet period in which it came again.
type debouncer struct {
	clock clockwork.Clock
	done  <-chan struct{}
	sweep func(trace string, subjects []subject) error

	mutex sync.Mutex
	// owed has the subjects that are in a quiet period, and says whether a sweep is to end it.
	// Subjects are known things, so no sender can make it grow beyond them.
	owed map[subject]debt
}

type debt struct {
	isDue bool
	// trace is that of the last webhook that asked.
	trace string
}

func newDebouncer(clock clockwork.Clock, done <-chan struct{}, sweep func(trace string, subjects []subject) error) *debouncer {
	return &debouncer{clock: clock, done: done, sweep: sweep, owed: map[subject]debt{}}
}

func (d *debouncer) trigger(trace string, subjects []subject) error {
	fresh := d.admit(trace, subjects)
	if len(fresh) == 0 {
		return nil
	}
	err := d.attempt(trace, fresh)
	go d.trail(fresh)
	return err
}

// admit starts a quiet period for the subjects that are in none, and returns those.
func (d *debouncer) admit(trace string, subjects []subject) (fresh []subject) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	seen := map[subject]bool{}
	for _, s := range subjects {
		if seen[s] {
			continue
		}
		_, isQuiet := d.owed[s]
		seen[s] = true
		d.owed[s] = debt{isQuiet, trace}
		if !isQuiet {
			fresh = append(fresh, s)
		}
	}
	return fresh
}

// attempt leaves a failed sweep owed, as most senders do not repeat themselves.
func (d *debouncer) attempt(trace string, subjects []subject) error {
	err := d.sweep(trace, subjects)
	if err != nil {
		d.admit(trace, subjects)
	}
	return err
}

func (d *debouncer) trail(subjects []subject) {
	for {
		select {
		case <-d.done:
			return
		case <-d.clock.After(quietPeriod):
		}
		var trace string
		subjects, trace = d.collect(subjects)
		if len(subjects) == 0 {
			return
		}
		_ = d.attempt(trace, subjects) // it stays owed
	}
}

// collect returns the subjects that are owed a sweep, which start another quiet period, and forgets the rest.
func (d *debouncer) collect(subjects []subject) (due []subject, trace string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, s := range subjects {
		if owed := d.owed[s]; owed.isDue {
			d.owed[s] = debt{}
			due = append(due, s)
			trace = owed.trace
		} else {
			delete(d.owed, s)
		}
	}
	return due, trace
}

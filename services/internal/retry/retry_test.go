package retry_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/retry"
)

func TestBackOff(t *testing.T) {
	for _, test := range []struct {
		name        string
		failures    int
		first, want time.Duration
	}{
		{name: "no failure", failures: 0, first: time.Second, want: time.Second},
		{name: "one failure", failures: 1, first: time.Second, want: time.Second},
		{name: "doubles with each further failure", failures: 4, first: time.Second, want: 8 * time.Second},
		{name: "stops at the limit", failures: 7, first: time.Second, want: time.Minute},
		{name: "does not overflow", failures: math.MaxInt32, first: time.Second, want: time.Minute},
		{name: "a first delay above the limit", failures: 1, first: time.Hour, want: time.Minute},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := retry.BackOff(test.failures, test.first, time.Minute); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestWait(t *testing.T) {
	errStopped := errors.New("stopped")
	stopped, stop := context.WithCancelCause(t.Context())
	stop(errStopped)

	t.Run("returns once the clock has advanced", func(t *testing.T) {
		clock := clockwork.NewFakeClock()
		done := make(chan error, 1)
		go func() { done <- retry.Wait(t.Context(), clock, time.Hour) }()
		if err := clock.BlockUntilContext(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
		clock.Advance(time.Hour)
		if err := <-done; err != nil {
			t.Errorf("got %v", err)
		}
	})
	t.Run("returns the cause when the context ends", func(t *testing.T) {
		if err := retry.Wait(stopped, clockwork.NewFakeClock(), time.Hour); !errors.Is(err, errStopped) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("ignores the context without a delay", func(t *testing.T) {
		if err := retry.Wait(stopped, clockwork.NewFakeClock(), 0); err != nil {
			t.Errorf("got %v", err)
		}
	})
}

package webhook

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// expectAfter moves the clock, once all that waits on it is waiting.
func (f *fixture) expectAfter(t *testing.T, d time.Duration, want string) {
	t.Helper()
	synctest.Wait()
	f.clock.Advance(d)
	synctest.Wait()
	if got := f.swept(); got != want {
		t.Errorf("swept %q, want %q", got, want)
	}
}

func (f *fixture) pushImage(paths ...string) int {
	return f.send("registry", secret, "", notification("push", "1.1.0", paths...)).Code
}

func TestRepeatsShareOneTrailingSweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.pushImage("shop/api")
		f.expectAfter(t, 0, sweptAPI)
		for range 2 {
			for range 50 {
				f.pushImage("shop/api")
			}
			f.expectAfter(t, quietPeriod-time.Millisecond, "")
			f.expectAfter(t, time.Millisecond, sweptAPI)
		}
		f.expectAfter(t, quietPeriod, "")
		if left := f.handler.debouncer.owed; len(left) > 0 {
			t.Errorf("it still holds %v", left)
		}
		f.pushImage("shop/api")
		f.expectAfter(t, 0, sweptAPI)
	})
}

func TestUnrelatedThingsAreNotDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.pushImage("shop/api")
		f.expectAfter(t, 0, sweptAPI)
		// Redis is named twice in one event, which is no repeat.
		f.pushImage("shop/api", "library/redis", "hub/library/redis")
		f.expectAfter(t, 0, "[edge] [redis]")
		for _, event := range []string{"status", "push"} {
			f.send("github", secret, event, hubPayload("platform/edge", mainRef))
			f.expectAfter(t, 0, "[edge] []")
		}
		f.expectAfter(t, quietPeriod, sweptAPI)
	})
}

func TestFailedSweepIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		down := errors.New("the bus is down")
		f.failure <- down
		if code := f.pushImage("shop/api"); code != http.StatusServiceUnavailable {
			t.Errorf("answered %d", code)
		}
		f.failure <- down
		f.expectAfter(t, quietPeriod, "")
		f.expectAfter(t, quietPeriod, sweptAPI)
		f.expectAfter(t, quietPeriod, "")
	})
}

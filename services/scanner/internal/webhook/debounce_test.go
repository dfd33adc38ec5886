package webhook

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// expectAfter advances the clock once every goroutine is waiting, and checks which scans have started.
func (f *fixture) expectAfter(t *testing.T, d time.Duration, want string) {
	t.Helper()
	synctest.Wait()
	f.clock.Advance(d)
	synctest.Wait()
	if got := f.takeScans(); got != want {
		t.Errorf("scanned %q, want %q", got, want)
	}
}

func (f *fixture) pushImage(paths ...string) int {
	return f.send("registry", secret, "", registryPayload("push", "1.1.0", paths...)).Code
}

func TestRepeatsShareOneTrailingScan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.pushImage("shop/api")
		f.expectAfter(t, 0, scannedAPI)
		for range 2 {
			for range 50 {
				f.pushImage("shop/api")
			}
			f.expectAfter(t, quietPeriod-time.Millisecond, "")
			f.expectAfter(t, time.Millisecond, scannedAPI)
		}
		f.expectAfter(t, quietPeriod, "")
		if left := f.handler.debouncer.quiet; len(left) > 0 {
			t.Errorf("the debouncer still holds %v", left)
		}
		f.pushImage("shop/api")
		f.expectAfter(t, 0, scannedAPI)
	})
}

func TestUnrelatedThingsAreNotDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.pushImage("shop/api")
		f.expectAfter(t, 0, scannedAPI)
		// Redis is named twice in one event, which does not count as a repeat.
		f.pushImage("shop/api", "library/redis", "hub/library/redis")
		f.expectAfter(t, 0, "[edge] [redis]")
		for _, event := range []string{"status", "push"} {
			f.send("github", secret, event, hubPayload("platform/edge", mainRef))
			f.expectAfter(t, 0, "[edge] []")
		}
		f.expectAfter(t, quietPeriod, scannedAPI)
	})
}

func TestFailedScanIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		down := errors.New("the bus is down")
		f.failure <- down
		if code := f.pushImage("shop/api"); code != http.StatusServiceUnavailable {
			t.Errorf("answered %d", code)
		}
		f.failure <- down
		f.expectAfter(t, quietPeriod, "")
		f.expectAfter(t, quietPeriod, scannedAPI)
		f.expectAfter(t, quietPeriod, "")
	})
}

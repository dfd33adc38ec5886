package bus

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// redelivered is attemptJob's mayHaveFailed for a job that NATS has delivered before.
const redelivered = true

// awaitParked waits until one piece of work is parked, and returns its record.
func awaitParked(t *testing.T, view *View) *pawlv1.Trouble {
	t.Helper()
	must(t, view.Await(t.Context(), func() bool { return len(ParkedJobs(view)) == 1 }))
	return ParkedJobs(view)[0]
}

func TestAPoisonJobIsParkedAndBlocksNoOtherJob(t *testing.T) {
	b, view := openFastBus(t)
	var attempts atomic.Int32
	var isFixed atomic.Bool
	done := make(chan string)
	serveQueue(t, b, ReadRepository, func(_ context.Context, id string) error {
		if id == "poison" && !isFixed.Load() {
			panic(fmt.Sprint("attempt ", attempts.Add(1)))
		}
		done <- id
		return nil
	})
	must(t, b.Enqueue(t.Context(), ReadRepository, "poison"))
	lastError := fmt.Sprint("a bug in Pawl: attempt ", attemptsToPark)
	must(t, view.Await(t.Context(), func() bool {
		parked := ParkedJobs(view)
		return len(parked) == 1 && parked[0].GetError() == lastError
	}))

	must(t, b.Enqueue(t.Context(), ReadRepository, "other"))
	if id := <-done; id != "other" {
		t.Errorf("%s was done, want other", id)
	}
	if attempts.Load() != attemptsToPark || ParkedJobs(view)[0].GetWork() != "read.poison" {
		t.Errorf("after %d attempts, %v is parked", attempts.Load(), ParkedJobs(view))
	}

	isFixed.Store(true)
	must(t, b.Unpark(t.Context(), view))
	must(t, b.Enqueue(t.Context(), ReadRepository, "poison"))
	if id := <-done; id != "poison" {
		t.Errorf("%s was done, want poison", id)
	}
}

func TestAPostponedJobIsNotParked(t *testing.T) {
	b, _ := openFastBus(t)
	b.options.LeaseTTL = 50 * time.Millisecond
	failedAttempts := make(chan int32)
	serveQueue(t, b, WriteChange, func(ctx context.Context, _ string) error {
		failing, _ := FailingJobs.Get(ctx, b, "write.r")
		select {
		case failedAttempts <- failing.GetAttempts():
		case <-ctx.Done():
		case <-t.Context().Done():
		}
		return fmt.Errorf("%w: the cluster is yet to report", ErrPostponed)
	})
	must(t, b.Enqueue(t.Context(), WriteChange, "r"))
	for range attemptsToPark + 2 {
		if count := <-failedAttempts; count >= attemptsToPark {
			t.Fatalf("the job has %d failed attempts", count)
		}
	}
}

func TestAJobIsParkedWithoutItsSuffix(t *testing.T) {
	b, view := openFastBus(t)
	serveQueue(t, b, Preflight, func(context.Context, string) error { return errors.New("it is too large") })
	must(t, b.Enqueue(t.Context(), Preflight, "blob"+JobSuffixSeparator+"7"))
	if got := awaitParked(t, view).GetWork(); got != "preflight.blob" {
		t.Errorf("%s is parked", got)
	}
}

func TestAJobThatCrashesItsProcessIsParked(t *testing.T) {
	b, _ := openFastBus(t)
	b.options.LeaseTTL = time.Minute
	crashes := 0
	// Goexit stands in for a process that is killed: no statement after the work is run.
	crash := func(context.Context) error {
		crashes++
		runtime.Goexit()
		return nil
	}
	var lastErr error
	for range attemptsToPark + 2 {
		var process sync.WaitGroup
		process.Go(func() { lastErr = b.attemptJob(t.Context(), "read.huge", redelivered, crash) })
		process.Wait()
	}
	if crashes != attemptsToPark || !errors.Is(lastErr, errParked) {
		t.Errorf("got %d crashes, and then %v", crashes, lastErr)
	}
	if failing, _ := FailingJobs.Get(t.Context(), b, "read.huge"); failing.GetError() != errProcessDied.Error() {
		t.Errorf("the job's record is %v", failing)
	}
}

func TestALeaderThatKeepsFailingIsParked(t *testing.T) {
	b, view := openFastBus(t)
	go b.RunAsLeader(t.Context(), "decide.x", func(context.Context) error { return errors.New("a damaged blob") })
	if got := awaitParked(t, view); got.GetWork() != "decide.x" || got.GetError() != "a damaged blob" {
		t.Errorf("got %v", got)
	}
}

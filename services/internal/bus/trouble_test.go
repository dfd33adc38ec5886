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
)

// quick is a bus whose retries take milliseconds. Its view is the test's.
func quick(t *testing.T) (*Bus, *View) {
	t.Helper()
	t.Parallel()
	b, _ := twoReplicas(t)
	b.options.LeaseTTL = 200 * time.Millisecond
	b.options.Grace = time.Minute
	view, err := b.Watch(t.Context())
	must(t, err)
	return b, view
}

func serve(t *testing.T, b *Bus, queue Queue, handle Handler) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = b.Serve(ctx, queue, 2, handle) }) // it fails only once it is stopped
	t.Cleanup(running.Wait)
	return cancel
}

func TestAPoisonJobIsParkedAndStopsNoOther(t *testing.T) {
	b, view := quick(t)
	var attempts atomic.Int32
	var isMended atomic.Bool
	done := make(chan string)
	serve(t, b, ReadRepository, func(_ context.Context, id string) error {
		if id == "poison" && !isMended.Load() {
			panic(fmt.Sprint("attempt ", attempts.Add(1)))
		}
		done <- id
		return nil
	})
	must(t, b.Enqueue(t.Context(), ReadRepository, "poison"))
	must(t, view.Await(t.Context(), func() bool {
		return len(Parked(view)) == 1 && Parked(view)[0].GetError() == fmt.Sprint("a bug in Pawl: attempt ", attemptsToPark)
	}))
	must(t, b.Enqueue(t.Context(), ReadRepository, "other"))
	if id := <-done; id != "other" || attempts.Load() != attemptsToPark || Parked(view)[0].GetWork() != "read.poison" {
		t.Errorf("%s was done after %d attempts, with %v parked", id, attempts.Load(), Parked(view))
	}
	isMended.Store(true)
	must(t, errors.Join(b.Unpark(t.Context(), view), b.Enqueue(t.Context(), ReadRepository, "poison")))
	if id := <-done; id != "poison" {
		t.Errorf("%s was done", id)
	}
}

func TestAJobThatIsPutOffIsNotParked(t *testing.T) {
	b, _ := quick(t)
	b.options.LeaseTTL = 50 * time.Millisecond
	counts := make(chan int32)
	serve(t, b, WriteChange, func(ctx context.Context, _ string) error {
		trouble, _ := FailingJobs.Get(ctx, b, "write.r")
		select {
		case counts <- trouble.GetAttempts():
		case <-ctx.Done():
		case <-t.Context().Done():
		}
		return fmt.Errorf("%w: the cluster is yet to report", ErrLater)
	})
	must(t, b.Enqueue(t.Context(), WriteChange, "r"))
	for range attemptsToPark + 2 {
		if count := <-counts; count >= attemptsToPark {
			t.Fatalf("it has been counted %d times", count)
		}
	}
}

func TestTheTurnsOfAJobAreParkedTogether(t *testing.T) {
	b, view := quick(t)
	serve(t, b, Preflight, func(context.Context, string) error { return errors.New("it is too large") })
	must(t, b.Enqueue(t.Context(), Preflight, "blob"+Turn+"7"))
	must(t, view.Await(t.Context(), func() bool { return len(Parked(view)) == 1 }))
	if got := Parked(view)[0].GetWork(); got != "preflight.blob" {
		t.Errorf("%s is parked", got)
	}
}

// Goexit stands in for a process that is killed: nothing after the work is run.
func TestWorkThatKillsItsProcessIsParked(t *testing.T) {
	b, _ := quick(t)
	b.options.LeaseTTL = time.Minute
	var deaths int
	var last error
	for range attemptsToPark + 2 {
		var process sync.WaitGroup
		process.Go(func() {
			last = b.attempt(t.Context(), "read.huge", true, func(context.Context) error {
				deaths++
				runtime.Goexit()
				return nil
			})
		})
		process.Wait()
	}
	if trouble, _ := FailingJobs.Get(t.Context(), b, "read.huge"); deaths != attemptsToPark || !errors.Is(last, errParked) || trouble.GetError() != errDiedAtIt.Error() {
		t.Errorf("%d deaths, then %v and %v", deaths, last, trouble)
	}
}

func TestALeaderThatKeepsFailingIsParked(t *testing.T) {
	b, view := quick(t)
	go b.Lead(t.Context(), "decide.x", func(context.Context) error { return errors.New("a damaged blob") })
	must(t, view.Await(t.Context(), func() bool { return len(Parked(view)) == 1 }))
	if got := Parked(view)[0]; got.GetWork() != "decide.x" || got.GetError() != "a damaged blob" {
		t.Errorf("got %v", got)
	}
}

func TestAWriteOutlastsAStopAndAReadDoesNot(t *testing.T) {
	b, _ := quick(t)
	contexts := make(chan context.Context)
	release := make(chan struct{})
	defer close(release)
	begin := func(queue Queue) context.Context {
		stop := serve(t, b, queue, func(ctx context.Context, _ string) error {
			contexts <- ctx
			<-release
			return nil
		})
		defer stop()
		must(t, b.Enqueue(t.Context(), queue, "x"))
		return <-contexts
	}
	write := begin(WriteChange)
	read := begin(ReadRepository)
	<-read.Done()
	if write.Err() != nil {
		t.Error("the write was cut short")
	}
}

func TestTidyLeavesOnlyWhatIsInUse(t *testing.T) {
	b, view := quick(t)
	_, err := b.noteTrouble(t.Context(), "preflight.gone", errDiedAtIt, 1)
	must(t, err)
	must(t, errors.Join(FetchRequests.Delete(t.Context(), b, "ask-1", 0), view.Await(t.Context(), func() bool { return len(FailingJobs.IDs(view)) == 1 })))
	must(t, b.tidy(t.Context(), view, time.Now().Add(2*troubleLifetime)))
	entries, err := listEntries(t.Context(), b.state)
	must(t, err)
	if len(entries) != 1 || entries[0].Key() != "store.self" {
		t.Errorf("%d keys are left", len(entries))
	}
}

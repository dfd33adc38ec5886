package bus

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestEveryJobIsDoneAndAFailedJobIsRetried(t *testing.T) {
	const jobs = 200
	a, b := openTwoReplicas(t)
	var hasFailed atomic.Bool
	done := make(chan string, jobs)
	handle := func(_ context.Context, id string) error {
		if id == "7" && !hasFailed.Swap(true) {
			return errors.New("a transient error")
		}
		done <- id
		return nil
	}
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for _, replica := range []*Bus{a, b} {
		workers.Go(func() { _ = replica.Serve(ctx, ScanSource, 4, handle) })
	}
	for i := range jobs {
		must(t, a.Enqueue(ctx, ScanSource, strconv.Itoa(i)))
	}
	seen := map[string]bool{}
	for len(seen) < jobs {
		select {
		case id := <-done:
			seen[id] = true
		case <-time.After(time.Minute):
			t.Fatalf("only %d jobs were done", len(seen))
		}
	}
	stop()
	workers.Wait()
}

func TestStoppingCancelsAReadButNotAWrite(t *testing.T) {
	b, _ := openFastBus(t)
	contexts := make(chan context.Context)
	release := make(chan struct{})
	defer close(release)
	// startAndStop starts a job, stops its queue while the job runs, and returns the job's context.
	startAndStop := func(queue Queue) context.Context {
		stop := serveQueue(t, b, queue, func(ctx context.Context, _ string) error {
			contexts <- ctx
			<-release
			return nil
		})
		defer stop()
		must(t, b.Enqueue(t.Context(), queue, "x"))
		return <-contexts
	}
	writeCtx := startAndStop(WriteChange)
	readCtx := startAndStop(ReadRepository)
	<-readCtx.Done()
	if writeCtx.Err() != nil {
		t.Error("the write was cancelled")
	}
}

package bus

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startServer starts a NATS server, and returns a function that opens its bus over a new connection.
func startServer(t *testing.T) (open func() (*Bus, error)) {
	t.Helper()
	connect := natstest.Start(t)
	options := Options{Replicas: 1, LeaseTTL: 2 * time.Second, Log: slog.New(slog.DiscardHandler)}
	return func() (*Bus, error) { return Open(t.Context(), connect(), options) }
}

// openTwoReplicas returns two handles on one new store.
func openTwoReplicas(t *testing.T) (a, b *Bus) {
	t.Helper()
	open := startServer(t)
	a, err := open()
	must(t, err)
	b, err = open()
	must(t, err)
	return a, b
}

// openFastBus marks the test as parallel, and returns a bus whose retries take milliseconds, with a view of its state.
func openFastBus(t *testing.T) (*Bus, *View) {
	t.Helper()
	t.Parallel()
	b, err := startServer(t)()
	must(t, err)
	b.options.LeaseTTL = 200 * time.Millisecond
	b.options.ShutdownGrace = time.Minute
	view, err := b.Watch(t.Context())
	must(t, err)
	return b, view
}

// serveQueue serves a queue in the background, until stop is called or the test ends.
func serveQueue(t *testing.T, b *Bus, queue Queue, handle Handler) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = b.Serve(ctx, queue, 2, handle) }) // it fails only once it is stopped
	t.Cleanup(running.Wait)
	return cancel
}

// requestGeneration writes a scan generation to the RequestedScans record "r".
func requestGeneration(t *testing.T, b *Bus, generation uint64) error {
	t.Helper()
	_, err := RequestedScans.Update(t.Context(), b, "r", func(scans *pawlv1.RequestedScans) {
		scans.Sweep = generation
	})
	return err
}

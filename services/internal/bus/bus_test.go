package bus

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startServer returns a way to open replicas of one bus.
func startServer(t *testing.T) func() (*Bus, error) {
	t.Helper()
	connect := natstest.Start(t)
	return func() (*Bus, error) {
		return Open(t.Context(), connect(), Options{Replicas: 1, LeaseTTL: 2 * time.Second, Log: slog.New(slog.DiscardHandler)})
	}
}

func twoReplicas(t *testing.T) (a, b *Bus) {
	t.Helper()
	open := startServer(t)
	a, errA := open()
	b, errB := open()
	must(t, errors.Join(errA, errB))
	return a, b
}

func TestNewerFormatIsRefused(t *testing.T) {
	open := startServer(t)
	b, err := open()
	must(t, err)
	_, err = stores.Update(t.Context(), b, storeKey, func(store *pawlv1.Store) { store.Format = Format + 1 })
	must(t, err)
	if _, err := open(); err == nil || !strings.Contains(err.Error(), "run a newer Pawl") {
		t.Errorf("got %v", err)
	}
}

func TestUpdatesFromReplicasAreNotLost(t *testing.T) {
	a, b := twoReplicas(t)
	var writers sync.WaitGroup
	for _, replica := range []*Bus{a, b} {
		writers.Go(func() {
			for range 50 {
				if _, err := RequestedScans.Update(t.Context(), replica, "r", func(d *pawlv1.RequestedScans) { d.Sweep++ }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if demand, err := RequestedScans.Get(t.Context(), a, "r"); demand.GetSweep() != 100 {
		t.Errorf("got %v, %v", demand, err)
	}
}

func TestLeaseHasOneHolder(t *testing.T) {
	a, b := twoReplicas(t)
	idle := func(context.Context) error { return nil }
	must(t, a.withLease(t.Context(), "x", func(ctx context.Context) error {
		if err := b.withLease(ctx, "x", idle); !errors.Is(err, errLeaseHeld) {
			t.Errorf("a second holder got %v", err)
		}
		return nil
	}))
	must(t, b.withLease(t.Context(), "x", idle))
}

func TestWorkStopsWhenItsLeaseIsTaken(t *testing.T) {
	a, b := twoReplicas(t)
	err := a.withLease(t.Context(), "x", func(ctx context.Context) error {
		_, err := b.leases.Put(ctx, "x", nil)
		must(t, err)
		<-ctx.Done()
		return nil
	})
	if !errors.Is(err, errLeaseLost) {
		t.Errorf("got %v", err)
	}
}

func TestEveryJobIsDoneAndAFailedOneAgain(t *testing.T) {
	const jobs = 200
	a, b := twoReplicas(t)
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	var failedOnce atomic.Bool
	done := make(chan string, jobs)
	for _, replica := range []*Bus{a, b} {
		workers.Go(func() {
			_ = replica.Serve(ctx, ScanSource, 4, func(_ context.Context, id string) error {
				if id == "7" && !failedOnce.Swap(true) {
					return errors.New("a passing fault")
				}
				done <- id
				return nil
			})
		})
	}
	for i := range jobs {
		must(t, a.Enqueue(ctx, ScanSource, strconv.Itoa(i)))
	}
	for seen := map[string]bool{}; len(seen) < jobs; {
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

func TestBlobsOutgrowAMessageAndLastWhilePointedTo(t *testing.T) {
	a, b := twoReplicas(t)
	ctx := t.Context()
	large := &pawlv1.Inventory{PolicyFile: make([]byte, 3<<20)}
	kept, keptErr := a.PutBlob(ctx, large)
	loose, looseErr := a.PutBlob(ctx, &pawlv1.Inventory{PolicyFile: []byte("x")})
	_, err := Inventories.Swap(ctx, a, "r", &pawlv1.InventoryHead{InventoryBlob: kept}, 0)
	must(t, errors.Join(keptErr, looseErr, err))

	unused := map[string]time.Time{}
	later := time.Now().Add(2 * blobGrace)
	must(t, b.collect(ctx, unused, time.Now()))
	if !b.HasBlob(ctx, loose) {
		t.Error("a new blob was collected before its pointer could be stored")
	}
	must(t, b.collect(ctx, unused, later))
	if _, err := GetBlob[*pawlv1.Inventory](ctx, b, loose); !errors.Is(err, ErrNoBlob) {
		t.Errorf("the loose blob: %v", err)
	}
	if read, err := GetBlob[*pawlv1.Inventory](ctx, b, kept); len(read.GetPolicyFile()) != 3<<20 {
		t.Errorf("the kept blob has %d bytes, %v", len(read.GetPolicyFile()), err)
	}
	must(t, errors.Join(Inventories.Delete(ctx, a, "r", 0), b.collect(ctx, unused, later)))
	if !b.HasBlob(ctx, kept) {
		t.Error("an old blob was collected as soon as its pointer went")
	}
	must(t, b.collect(ctx, unused, later.Add(blobGrace)))
	if b.HasBlob(ctx, kept) {
		t.Error("it was never collected")
	}
}

func TestHistoryIsPagedAndHasNoRepeats(t *testing.T) {
	a, _ := twoReplicas(t)
	for _, id := range []string{"a", "b", "a", "c"} {
		must(t, a.Publish(t.Context(), &pawlv1.Event{Id: id, Repository: &pawlv1.Repository{Id: "r"}}))
	}
	got := ""
	for before := uint64(0); got == "" || before > 0; got += "|" {
		events, next, err := a.History(t.Context(), before, 2, func(*pawlv1.Event) bool { return true })
		must(t, err)
		for _, event := range events {
			got += event.GetId()
		}
		before = next
	}
	if got != "cb|a|" {
		t.Errorf("pages = %s", got)
	}
}

func TestALargeObservationIsSentOnceAndInParts(t *testing.T) {
	hub, agent := twoReplicas(t)
	conn := agent.js.Conn()
	taken := make(chan *pawlv1.Observation, 10)
	known := ""
	go func() {
		_ = hub.ServeReports(t.Context(), "prod", func(_ context.Context, digest string, o *pawlv1.Observation) *pawlv1.ObservationReceipt {
			if o != nil {
				known = digest
				taken <- o
			}
			return &pawlv1.ObservationReceipt{Resend: digest != known}
		})
	}()
	own, err := nats.Connect("", nats.InProcessServer(conn.Opts.InProcessServer), nats.CustomInboxPrefix(Inbox("prod")))
	must(t, err)
	defer own.Close()
	large := &pawlv1.Observation{Error: strings.Repeat("0123456789", 300_000)}
	for poll := time.Tick(5 * time.Millisecond); len(taken) == 0; <-poll {
		if _, err := Report(t.Context(), own, "prod", large); err != nil && !strings.Contains(err.Error(), "no scanner listens") {
			t.Fatal(err)
		}
	}

	// The hub answers with rights that the sender lacks, so it answers only to that cluster's inbox.
	elsewhere, err := own.SubscribeSync("elsewhere")
	must(t, errors.Join(err, own.PublishRequest(observationPrefix+"prod", "elsewhere", nil)))
	_, err = Report(t.Context(), own, "prod", large)
	must(t, err)
	if stray, _, _ := elsewhere.Pending(); len(taken) != 1 || (<-taken).GetError() != large.GetError() || stray != 0 {
		t.Errorf("it was not taken once and whole, or %d replies went elsewhere", stray)
	}
}

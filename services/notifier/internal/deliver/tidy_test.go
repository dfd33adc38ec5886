package deliver

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/services/internal/bus"
)

// stored lists what the bus has of a destination.
func (r *rig) stored(name string) (kinds []string) {
	ctx := r.t.Context()
	js, err := jetstream.New(r.conn)
	must(r.t, err)
	if _, err := js.Consumer(ctx, "PAWL_EVENTS", name); err == nil {
		kinds = append(kinds, "consumer")
	}
	if delivery, _ := bus.Deliveries.Get(ctx, r.Bus, name); delivery != nil {
		kinds = append(kinds, "delivery")
	}
	if threads, _ := bus.Threads.Get(ctx, r.Bus, name); threads != nil {
		kinds = append(kinds, "threads")
	}
	return kinds
}

func TestADestinationIsForgottenOnceNoReplicaHasHadItForAMonth(t *testing.T) {
	const day = 24 * time.Hour
	r := newRig(t, hook, bot)
	stop := r.start()
	r.publishRounds("shop")
	r.settle()
	stop()
	settings := *r.Config
	older := r.Env
	newer := r.Env
	settings.Notifications, newer.Config = settings.Notifications[:1], &settings
	expect := func(when, name string, want ...string) {
		t.Helper()
		if got := r.stored(name); !slices.Equal(got, want) {
			t.Fatalf("%s, the bus has %q of %s; want %q", when, got, name, want)
		}
	}

	must(t, tidy(t.Context(), newer))
	expect("before the replica that has it has said so", "bot", "consumer", "delivery", "threads")
	r.clock.Advance(40 * day)
	must(t, tidy(t.Context(), older))
	expect("after downtime", "bot", "consumer", "delivery", "threads")
	r.clock.Advance(29 * day)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	// A clock of its own, which has no timers left from the deliveries.
	clock := clockwork.NewFakeClockAt(r.clock.Now())
	newer.Clock = clock
	running.Go(func() { _ = Tidy(t.Context(), newer) }) // it ends only with ctx
	must(t, clock.BlockUntilContext(t.Context(), 1))
	expect("29 days after its last replica", "bot", "consumer", "delivery", "threads")
	clock.Advance(day)
	must(t, clock.BlockUntilContext(t.Context(), 1))
	expect("30 days after", "bot")
	expect("as it is still configured", "hook", "consumer", "delivery")
}

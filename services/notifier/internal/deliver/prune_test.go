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

// storedState lists the kinds of state that the bus has for a destination.
func (f *fixture) storedState(name string) (kinds []string) {
	ctx := f.t.Context()
	js, err := jetstream.New(f.conn)
	must(f.t, err)
	if _, err := js.Consumer(ctx, "PAWL_EVENTS", name); err == nil {
		kinds = append(kinds, "consumer")
	}
	if delivery, _ := bus.Deliveries.Get(ctx, f.env.Bus, name); delivery != nil {
		kinds = append(kinds, "delivery")
	}
	if threads, _ := bus.Threads.Get(ctx, f.env.Bus, name); threads != nil {
		kinds = append(kinds, "threads")
	}
	return kinds
}

func TestADestinationIsPrunedAMonthAfterItsRemoval(t *testing.T) {
	const day = 24 * time.Hour
	f := newFixture(t, hookDestination, botDestination)
	stop := f.start()
	f.publishRounds("shop")
	f.awaitDelivery()
	stop()
	// The older replica has both destinations. The newer replica's configuration lacks the bot.
	settings := *f.env.Config
	settings.Notifications = settings.Notifications[:1]
	older := f.env
	newer := f.env
	newer.Config = &settings
	expectStored := func(when, name string, want ...string) {
		t.Helper()
		if got := f.storedState(name); !slices.Equal(got, want) {
			t.Fatalf("%s, the bus has %q of %s; want %q", when, got, name, want)
		}
	}

	must(t, prune(t.Context(), newer))
	expectStored("before the older replica has marked it", "bot", "consumer", "delivery", "threads")
	f.clock.Advance(40 * day)
	must(t, prune(t.Context(), older))
	expectStored("after downtime", "bot", "consumer", "delivery", "threads")
	f.clock.Advance(29 * day)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	// A new clock has no timers left from the deliveries.
	clock := clockwork.NewFakeClockAt(f.clock.Now())
	newer.Clock = clock
	running.Go(func() { _ = PruneDaily(t.Context(), newer) }) // It ends only with the context.
	must(t, clock.BlockUntilContext(t.Context(), 1))
	expectStored("29 days after its last replica", "bot", "consumer", "delivery", "threads")
	clock.Advance(day)
	must(t, clock.BlockUntilContext(t.Context(), 1))
	expectStored("30 days after", "bot")
	expectStored("as it is still configured", "hook", "consumer", "delivery")
}

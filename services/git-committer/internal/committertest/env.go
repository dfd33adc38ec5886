package committertest

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// Clock is a fake clock that jumps to the end of each wait, so code that backs off never blocks a test.
type Clock struct{ *clockwork.FakeClock }

// NewClock returns a clock that starts at a fixed time.
func NewClock() Clock { return Clock{clockwork.NewFakeClockAt(time.Unix(1_800_000_000, 0))} }

// NewTimer returns a timer that has already fired.
func (c Clock) NewTimer(d time.Duration) clockwork.Timer {
	defer c.Advance(d)
	return c.FakeClock.NewTimer(d)
}

// NewEnv returns the environment of an installation, with a NATS server of its own.
func NewEnv(t *testing.T, settings *config.Config, clock clockwork.Clock) server.Env {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	options := bus.Options{Durability: bus.PersistNothing, Replicas: 1, LeaseTTL: time.Minute, Log: log}
	opened, err := bus.Open(t.Context(), natstest.Start(t)(), options)
	Must(t, err)
	return server.Env{Config: settings, Bus: opened, Clock: clock, Log: log}
}

// Get reads a record, and returns nil if there is none.
func Get[T proto.Message](t *testing.T, b *bus.Bus, table bus.Table[T], id string) T {
	t.Helper()
	record, err := table.Get(t.Context(), b, id)
	Must(t, err)
	return record
}

// Put stores a record in place of any earlier record.
func Put[T proto.Message](t *testing.T, b *bus.Bus, table bus.Table[T], id string, record T) {
	t.Helper()
	_, revision, err := table.GetRevision(t.Context(), b, id)
	Must(t, err)
	_, err = table.Swap(t.Context(), b, id, record, revision)
	Must(t, err)
}

// PutBlob stores a message and returns its id.
func PutBlob(t *testing.T, b *bus.Bus, message proto.Message) string {
	t.Helper()
	id, err := b.PutBlob(t.Context(), message)
	Must(t, err)
	return id
}

// Events returns the published events of one kind, oldest first.
func Events(t *testing.T, b *bus.Bus, kind pawlv1.EventKind) []*pawlv1.Event {
	t.Helper()
	isOfKind := func(event *pawlv1.Event) bool { return event.GetKind() == kind }
	events, _, err := b.ListEvents(t.Context(), 0, 100, isOfKind)
	Must(t, err)
	slices.Reverse(events)
	return events
}

// Equal fails the test if got differs from want.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

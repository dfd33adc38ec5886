// Package enginetest gives tests of the policy-engine a real bus and a fake clock, and plays the scanner's part on
// that bus. The fleet has one release, web/shop in the cluster prod, which is pinned to 1.4.2.
package enginetest

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// RepositoryID is the id of the fleet's repository.
const RepositoryID = "r1"

// Fixture is a bus with a view of it, and a clock that only the test moves.
type Fixture struct {
	Env   server.Env
	View  *bus.View
	Clock *clockwork.FakeClock

	t     *testing.T
	syncs uint64
}

// New returns a fixture with an empty bus.
func New(t *testing.T, mode runmode.Mode) *Fixture {
	t.Helper()
	clock := clockwork.NewFakeClockAt(time.Date(2025, 1, 6, 7, 0, 0, 0, time.UTC))
	log := slog.New(slog.DiscardHandler)
	options := bus.Options{Durability: bus.PersistNothing, Replicas: 1, LeaseTTL: time.Minute, Log: log}
	opened, err := bus.Open(t.Context(), natstest.Start(t)(), options)
	Must(t, err)
	view, err := opened.Watch(t.Context())
	Must(t, err)
	env := server.Env{Config: config.Default(), Mode: mode, Bus: opened, Clock: clock, Log: log, Dir: t.TempDir()}
	return &Fixture{Env: env, View: view, Clock: clock, t: t}
}

// Must ends the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Put replaces a record, and returns once the view shows it.
func Put[T proto.Message](f *Fixture, table bus.Table[T], id string, record T) {
	f.t.Helper()
	_, err := table.Update(f.t.Context(), f.Env.Bus, id, func(stored T) {
		proto.Reset(stored)
		proto.Merge(stored, record)
	})
	Must(f.t, err)
	f.Await(func() bool { return proto.Equal(table.FromView(f.View, id), record) })
}

// Await returns once a condition on the view holds. It fails the test after a minute.
func (f *Fixture) Await(condition func() bool) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	Must(f.t, f.View.Await(ctx, condition))
}

// Sync returns once the view shows every earlier write. A view sees writes in order, so Sync waits for a write of its
// own, to a record that the policy-engine does not read.
func (f *Fixture) Sync() {
	f.t.Helper()
	f.syncs++
	Put(f, bus.Sources, "sync", &pawlv1.SourceHead{Sweep: f.syncs})
}

// Blob stores a message and returns its id.
func (f *Fixture) Blob(message proto.Message) string {
	f.t.Helper()
	id, err := f.Env.Bus.PutBlob(f.t.Context(), message)
	Must(f.t, err)
	return id
}

// After returns the time that lies d ahead on the fake clock.
func (f *Fixture) After(d time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(f.Clock.Now().Add(d))
}

// Round returns the repository's published round, or nil.
func (f *Fixture) Round() *pawlv1.Round {
	f.t.Helper()
	round, err := bus.Rounds.Get(f.t.Context(), f.Env.Bus, RepositoryID)
	Must(f.t, err)
	return round
}

// Decision returns the published round's decision for the fleet's pin, or nil.
func (f *Fixture) Decision() *pawlv1.Decision {
	f.t.Helper()
	stored, err := bus.GetBlob[*pawlv1.RoundDecisions](f.t.Context(), f.Env.Bus, f.Round().GetJudgementBlob())
	Must(f.t, err)
	if len(stored.GetDecisions()) == 0 {
		return nil
	}
	return stored.GetDecisions()[0]
}

// Controls returns the stored record of the controls, or nil.
func (f *Fixture) Controls() *pawlv1.Controls {
	f.t.Helper()
	record, err := bus.Controls.Get(f.t.Context(), f.Env.Bus, bus.ControlsKey)
	Must(f.t, err)
	return record
}

// Events returns the published events of one kind, oldest first.
func (f *Fixture) Events(kind pawlv1.EventKind) []*pawlv1.Event {
	f.t.Helper()
	const limit = 100
	isOfKind := func(event *pawlv1.Event) bool { return event.GetKind() == kind }
	events, _, err := f.Env.Bus.ListEvents(f.t.Context(), 0, limit, isOfKind)
	Must(f.t, err)
	slices.Reverse(events)
	return events
}

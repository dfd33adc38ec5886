package controller

import (
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/enginetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// fixture drives the decider of one repository a step at a time.
type fixture struct {
	*enginetest.Fixture
	t       *testing.T
	decider *decider
}

// scenario is a named test that has a bus of its own.
type scenario struct {
	name string
	mode runmode.Mode
	run  func(f *fixture)
}

func runScenarios(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			f := &fixture{Fixture: enginetest.New(t, s.mode), t: t}
			f.restart()
			s.run(f)
		})
	}
}

// restart replaces the decider with that of a new process.
func (f *fixture) restart() {
	f.t.Helper()
	reader, err := inputs.NewReader(f.Env, f.View)
	enginetest.Must(f.t, err)
	c := New(f.Env, f.View, reader, dispatch.NewRunner(f.Env, f.View))
	f.decider = c.newDecider(enginetest.RepositoryID)
}

// step takes one step on the present inputs, and checks the state in which the round is left.
func (f *fixture) step(want state) {
	f.t.Helper()
	f.Sync()
	got, err := f.decider.step(f.t.Context(), f.decider.inputs.Snapshot(enginetest.RepositoryID))
	enginetest.Must(f.t, err)
	if got != want {
		f.t.Fatalf("the round is in the state %q, want %q", got, want)
	}
}

func (f *fixture) passRoundTimeout() { f.Clock.Advance(f.Env.Config.RoundTimeout.Std()) }

// suspendFor stores a suspension of a scope that expires after d.
func (f *fixture) suspendFor(scope *pawlv1.Scope, d time.Duration) {
	f.t.Helper()
	control := &pawlv1.Control{Id: "c1", Action: pawlv1.Action_ACTION_SUSPEND, Scope: scope, Expires: f.After(d)}
	record := &pawlv1.Controls{Revision: 1, Controls: []*pawlv1.Control{control}}
	enginetest.Put(f.Fixture, bus.Controls, bus.ControlsKey, record)
}

func (f *fixture) expectNoRound() {
	f.t.Helper()
	if round := f.Round(); round != nil {
		f.t.Fatalf("a round is published: %v", round)
	}
}

// expectRound checks the published round's scan generation, and its decision, written as "update 1.4.9".
func (f *fixture) expectRound(generation uint64, decision string) {
	f.t.Helper()
	got := strings.TrimSpace(text.Word(f.Decision().GetState(), "STATE_") + " " + f.Decision().GetTarget())
	if f.Round().GetSweep() != generation || got != decision {
		f.t.Fatalf("generation %d has %q (%s), want generation %d with %q",
			f.Round().GetSweep(), got, f.Decision().GetReason(), generation, decision)
	}
}

// expectChange checks whether the published round has a change for git-committer.
func (f *fixture) expectChange(want bool) {
	f.t.Helper()
	if got := f.Round().GetChangeBlob() != ""; got != want {
		f.t.Fatalf("the round has a change: %t, want %t", got, want)
	}
}

func (f *fixture) expectLateSources(want int32) {
	f.t.Helper()
	if got := f.Round().GetLateSources(); got != want {
		f.t.Fatalf("the round has %d late sources, want %d", got, want)
	}
}

func (f *fixture) expectEvents(kind pawlv1.EventKind, want int) []*pawlv1.Event {
	f.t.Helper()
	events := f.Events(kind)
	if len(events) != want {
		f.t.Fatalf("got %d events of the kind %s, want %d", len(events), kind, want)
	}
	return events
}

package controller

import (
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/enginetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// The states in which a step can leave a round, as whether the step reports that it waits.
const (
	awaitingInventory = false
	awaitingClusters  = false
	settled           = false
	awaitingScans     = true
	awaitingAnswers   = true
)

// restart replaces the decider with that of a new process.
func (f *fixture) restart() {
	e := &engine{Env: f.Env, view: f.View, defaults: policy.Settings{}, inherited: observation.Inherited{}}
	e.field = dispatch.New(f.Env, f.View)
	if !f.Env.Mode.Once {
		for _, name := range bus.Observations.IDs(f.View) {
			e.inherited[name] = bus.Observations.In(f.View, name)
		}
	}
	f.decider = newDecider(e, enginetest.RepositoryID)
}

func (f *fixture) step(want bool) {
	f.t.Helper()
	f.Sync()
	got, err := f.decider.step(f.t.Context())
	enginetest.Must(f.t, err)
	if got != want {
		f.t.Fatalf("the round waits: %t, want %t", got, want)
	}
}

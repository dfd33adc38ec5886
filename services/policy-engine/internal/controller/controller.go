// Package controller runs the rounds. For each repository, it decides again whenever the inputs have changed or the
// decisions have expired, and publishes the round for git-committer.
//
// A round is a state machine. state.go has the states and the transitions, and decider.go acts on each state.
package controller

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/headcheck"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// Controller runs a decider for each repository, and the chores that belong to no single repository.
type Controller struct {
	bus       *bus.Bus
	view      *bus.View
	clock     clockwork.Clock
	log       *slog.Logger
	telemetry telemetry.Scope
	inputs    *inputs.Reader
	controls  *controls.Store
	runner    *dispatch.Runner

	options      options
	roundTimeout time.Duration
	// others says which of other people's pull requests are checked.
	others headcheck.Others
	// dir is the service's cache directory.
	dir string
}

// New returns a Controller, which does nothing until its methods are called.
func New(env server.Env, view *bus.View, reader *inputs.Reader, runner *dispatch.Runner) *Controller {
	var others headcheck.Others
	if settings := env.Config.PullRequests; settings.ChecksOthers(env.Mode) {
		others = headcheck.Others{Branches: settings.CheckOthers, Forks: settings.CheckForks}
	}
	return &Controller{
		bus:          env.Bus,
		view:         view,
		clock:        env.Clock,
		log:          env.Log,
		telemetry:    env.Telemetry,
		inputs:       reader,
		controls:     controls.NewStore(env, view),
		runner:       runner,
		options:      optionsFor(env.Mode, env.Config.HasForge()),
		roundTimeout: env.Config.RoundTimeout.Std(),
		others:       others,
		dir:          env.Dir,
	}
}

// RunDeciders competes for the lease of each repository that the scanner publishes, and runs the repository's decider
// while it holds the lease. It returns when ctx ends.
func (c *Controller) RunDeciders(ctx context.Context) error {
	if !c.options.runsRounds {
		return nil
	}
	var deciders sync.WaitGroup
	defer deciders.Wait()
	running := map[string]context.CancelFunc{}
	for {
		viewChanged := c.view.Changed()
		ids := bus.Inventories.IDs(c.view)
		for _, id := range ids {
			if running[id] == nil {
				deciderCtx, stop := context.WithCancel(ctx) //nolint:gosec // called below, or ended with ctx
				running[id] = stop
				deciders.Go(func() { c.leadRepository(deciderCtx, id) })
			}
		}
		for id, stop := range running {
			if !slices.Contains(ids, id) {
				stop()
				delete(running, id)
			}
		}
		select {
		case <-viewChanged:
		case <-ctx.Done():
			return nil
		}
	}
}

// leadRepository starts a new decider and a new head checker each time that this replica gets the repository's lease.
func (c *Controller) leadRepository(ctx context.Context, repositoryID string) {
	c.bus.RunAsLeader(ctx, "decide."+repositoryID, func(ctx context.Context) error {
		checker := headcheck.NewChecker(repositoryID, c.bus, c.view, c.inputs, c.runner, c.others)
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return c.newDecider(repositoryID).run(ctx) })
		group.Go(func() error { return checker.Run(ctx) })
		return group.Wait()
	})
}

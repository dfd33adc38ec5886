// Package controller judges each repository whenever what it rests on has changed.
package controller

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pawl-dev/pawl/services/internal/observation"

	"github.com/jonboulle/clockwork"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

const collectEvery = 10 * time.Minute

type engine struct {
	server.Env
	view      *bus.View
	field     *dispatch.Field
	defaults  policy.Settings
	inherited observation.Inherited
}

// Run runs the policy-engine until ctx ends.
func Run(ctx context.Context, env server.Env) error {
	view, err := env.Bus.Watch(ctx)
	if err != nil {
		return err
	}
	e := &engine{Env: env, view: view, field: dispatch.New(env, view), defaults: policy.Settings{}, inherited: observation.Inherited{}}
	if !env.Mode.Once {
		for _, name := range bus.Observations.IDs(view) {
			e.inherited[name] = bus.Observations.In(view, name)
		}
	}
	if env.Config.Policy != "" {
		if err := e.defaults.Set(policy.KeyChart, string(env.Config.Policy), nil); err != nil {
			return err
		}
	}
	if err := e.suspendAfterDamage(ctx); err != nil {
		return err
	}
	e.offerGauges()
	server := env.NewServer()
	pawlv1.RegisterPolicyServiceServer(server, &api{engine: e})
	return env.Serve(ctx, server, e.supervise, e.field.Follow, e.field.Work, func(ctx context.Context) error {
		if !env.Mode.Once {
			env.Bus.Lead(ctx, "collect", e.collect)
		}
		return nil
	})
}

// supervise contends to be the decider of each repository that the scanner publishes.
func (e *engine) supervise(ctx context.Context) error {
	var deciders sync.WaitGroup
	defer deciders.Wait()
	running := map[string]context.CancelFunc{}
	for {
		changed := e.view.Changed()
		ids := bus.Inventories.IDs(e.view)
		for _, id := range ids {
			if running[id] == nil && !e.Mode.NoRounds {
				var own context.Context
				own, running[id] = context.WithCancel(ctx) //nolint:gosec // called below, or ended with ctx
				deciders.Go(func() {
					e.Bus.Lead(own, "decide."+id, func(ctx context.Context) error { return newDecider(e, id).run(ctx) })
				})
			}
		}
		for id, stop := range running {
			if !slices.Contains(ids, id) {
				stop()
				delete(running, id)
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// collect clears away the rounds of repositories that are gone.
func (e *engine) collect(ctx context.Context) error {
	var requests []string
	// Requests take real time, whatever time judging assumes.
	clock := clockwork.NewRealClock()
	for httpclient.Wait(ctx, clock, collectEvery) == nil {
		// The wants of a request that is still there after so long are those of a replica that died.
		for _, id := range requests {
			if bus.FetchRequests.In(e.view, id) == nil {
				continue
			}
			if err := bus.FetchRequests.Delete(ctx, e.Bus, id, 0); err != nil {
				return err
			}
		}
		requests = slices.DeleteFunc(bus.FetchRequests.IDs(e.view), func(id string) bool { return !strings.HasPrefix(id, askPrefix) })
		for _, id := range bus.Rounds.IDs(e.view) {
			if bus.Inventories.In(e.view, id) != nil {
				continue
			}
			if err := errors.Join(bus.FetchRequests.Delete(ctx, e.Bus, id, 0), bus.Announced.Delete(ctx, e.Bus, id, 0), bus.Rounds.Delete(ctx, e.Bus, id, 0)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Package writeback tells clusters of Pawl's decisions, and Flux of changed inputs, where that is turned on.
package writeback

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/cluster"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const (
	firstRetry = time.Second
	maxRetry   = 5 * time.Minute
)

// Run contends for each such cluster until ctx ends. A single command and a dry run write nothing back.
func Run(ctx context.Context, env server.Env) error {
	var running sync.WaitGroup
	defer running.Wait()
	watch := sync.OnceValues(func() (*bus.View, error) { return env.Bus.Watch(ctx) })
	for _, entry := range env.Config.Clusters {
		if write := entry.Value.Write; env.Mode.Once || env.Mode.DryRun || !write.Status && !write.Reconcile {
			continue
		}
		view, err := watch()
		if err != nil {
			return err
		}
		t := tender{Env: env, view: view, cluster: entry.Value}
		running.Go(func() { env.Bus.Lead(ctx, "writeback."+t.cluster.Name, t.run) })
	}
	return nil
}

// tender looks after one cluster.
type tender struct {
	server.Env
	view    *bus.View
	cluster config.Cluster
}

func (t tender) run(ctx context.Context) error {
	for done, failures := "", 0; ; {
		var head *pawlv1.ObservationHead
		var rounds []*pawlv1.Round
		var state string
		err := t.view.Await(ctx, func() bool {
			head = bus.Observations.In(t.view, t.cluster.Name)
			rounds = nil
			parts := []string{head.GetUpkeepBlob()}
			for _, id := range bus.Inventories.IDs(t.view) {
				round := bus.Rounds.In(t.view, id)
				rounds = append(rounds, round)
				parts = append(parts, round.GetJudgementBlob())
			}
			state = text.HashID(parts...)
			return state != done && observation.StaleReason(head, t.Clock.Now()) == ""
		})
		if err != nil {
			return err
		}
		if err := t.noteFault(ctx, t.tend(ctx, head, rounds)); err == nil {
			done = state
			failures = 0
		} else if failures++; ctx.Err() == nil {
			t.Log.WarnContext(ctx, "cannot write back", "cluster", t.cluster.Name, "error", err)
			_ = httpclient.Wait(ctx, t.Clock, httpclient.BackOff(failures, firstRetry, maxRetry)) // the next pass sees if ctx has ended
		} else {
			return err
		}
	}
}

// noteFault keeps it, or that there is none, for pawl status.
func (t tender) noteFault(ctx context.Context, fault error) error {
	message := ""
	if fault != nil {
		message = text.Cut(text.Line(fault.Error()), 400)
	}
	_, err := bus.WriteBacks.Update(ctx, t.Bus, t.cluster.Name, func(stored *pawlv1.WriteBacks) { stored.Error = message })
	return errors.Join(fault, err)
}

func (t tender) tend(ctx context.Context, head *pawlv1.ObservationHead, rounds []*pawlv1.Round) error {
	upkeep, err := bus.GetBlob[*pawlv1.WriteBackTargets](ctx, t.Bus, head.GetUpkeepBlob())
	if err != nil {
		return err
	}
	cluster, err := cluster.Connect(t.Config, t.cluster.Name)
	if err != nil {
		return err
	}
	if t.cluster.Write.Reconcile {
		err = t.requestReconciles(ctx, cluster, upkeep)
	}
	if t.cluster.Write.Status {
		err = errors.Join(err, t.reportDecisions(ctx, cluster, upkeep, rounds))
	}
	return err
}

// forEach goes on past a release that the server refuses, and returns the first fault. One that is gone is none.
func forEach(releases []*pawlv1.WriteBackTarget, write func(*pawlv1.WriteBackTarget, cluster.Ref) error) (first error) {
	for _, r := range releases {
		err := write(r, cluster.Ref{APIVersion: r.GetApiVersion(), Kind: "HelmRelease", Namespace: r.GetNamespace(), Name: r.GetName(), UID: r.GetUid()})
		if err == nil || apierrors.IsNotFound(err) {
			continue
		}
		if _, isAnswer := errors.AsType[*apierrors.StatusError](err); !isAnswer {
			return err
		}
		if first == nil {
			first = err
		}
	}
	return first
}

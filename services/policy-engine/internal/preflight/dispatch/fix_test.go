package dispatch

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

const endlessLoop = `{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}`

// replica is a running Runner with one worker, on a bus of its own.
type replica struct {
	t *testing.T
	*Scheduler
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startReplica(t *testing.T, dir string, cpuPerRender time.Duration) replica {
	t.Helper()
	env := server.Env{Config: config.Default(), Clock: clockwork.NewFakeClock(), Dir: dir}
	env.Log = slog.New(slog.DiscardHandler)
	env.Config.Preflight.Workers = 1
	env.Config.Preflight.CPU = config.Duration(cpuPerRender)
	options := bus.Options{Durability: bus.PersistNothing, Replicas: 1, LeaseTTL: time.Minute, Log: env.Log}
	var err error
	env.Bus, err = bus.Open(t.Context(), natstest.Start(t)(), options)
	must(t, err)
	view, err := env.Bus.Watch(t.Context())
	must(t, err)
	runner := NewRunner(env, view)
	var running sync.WaitGroup
	for _, run := range []func(context.Context) error{runner.FollowVerdicts, runner.ServeJobs} {
		running.Go(func() { _ = run(t.Context()) }) // Each ends with the test.
	}
	t.Cleanup(running.Wait)
	return replica{t: t, Scheduler: runner.NewScheduler("fleet")}
}

// check returns a check of an upgrade from a chart that reads the key old to a chart with another template.
func (r replica) check(template string, work pawlv1.FixWork) assess.Check {
	archive := func(template string) *pawlv1.ArchiveRequest {
		content, err := helm.Files{
			"Chart.yaml":       []byte("{apiVersion: v2, name: shop, version: 1.0.0}"),
			"templates/a.yaml": []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: " + template),
		}.Pack()
		must(r.t, err)
		blob, err := r.bus.PutBlob(r.t.Context(), &pawlv1.Archive{Content: content})
		must(r.t, err)
		return &pawlv1.ArchiveRequest{Id: blob, Digest: blob, ArchiveBlob: blob}
	}
	input := &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: []byte(`{"old": "mine"}`)}
	detail, err := proto.Marshal(&pawlv1.ReleaseDetail{RenderInput: input})
	must(r.t, err)
	release := &pawlv1.Release{Detail: detail}
	from := archive("{{ .Values.old }}")
	return assess.Check{Before: release, After: release, From: from, To: archive(template), FixWork: work}
}

// await makes passes over some checks until the last of them has its answer.
func (r replica) await(checks ...assess.Check) assess.Answer {
	for {
		r.Begin(&pawlv1.InventoryHead{})
		var answer assess.Answer
		for _, check := range checks {
			answer = r.Ask(check)
			must(r.t, r.send(r.t.Context(), nil, ""))
		}
		if !answer.IsPending() {
			return answer
		}
		must(r.t, r.Await(r.t.Context(), func() bool { return false }))
	}
}

func TestASearchIsCachedApartFromThePreflight(t *testing.T) {
	dir := t.TempDir()
	r := startReplica(t, dir, time.Minute)
	const renamed = "{{ .Values.new }}"
	if answer := r.await(r.check(renamed, pawlv1.FixWork_FIX_WORK_UNSPECIFIED)); !isBlocking(answer.Verdict) {
		t.Fatalf("the preflight gave %v", answer)
	}
	found := r.await(r.check(renamed, pawlv1.FixWork_FIX_WORK_SEARCH))
	if found.Verdict.GetFixSearch().GetStatus() != pawlv1.FixStatus_FIX_STATUS_PROVED {
		t.Fatalf("the search gave %v", found)
	}

	restarted := startReplica(t, dir, time.Minute)
	restarted.Begin(&pawlv1.InventoryHead{})
	cached := restarted.Ask(restarted.check(renamed, pawlv1.FixWork_FIX_WORK_SEARCH))
	if !proto.Equal(cached.Verdict, found.Verdict) {
		t.Errorf("after a restart, the disk gave %v", cached)
	}
}

func TestAnEndlessSearchDelaysNoPreflight(t *testing.T) {
	r := startReplica(t, t.TempDir(), time.Hour)
	search := r.check(endlessLoop, pawlv1.FixWork_FIX_WORK_SEARCH)
	answer := r.await(search, r.check("{{ .Values.old }} ", pawlv1.FixWork_FIX_WORK_UNSPECIFIED))
	if !hasPassed(answer.Verdict) || len(r.awaitingFix) != 1 {
		t.Errorf("the preflight gave %v, with %d searches pending", answer, len(r.awaitingFix))
	}
}

func TestAKilledSearchIsOutOfBudget(t *testing.T) {
	r := startReplica(t, t.TempDir(), 200*time.Millisecond)
	answer := r.await(r.check("{{ if .Values.new }}"+endlessLoop+"{{ end }}x", pawlv1.FixWork_FIX_WORK_SEARCH))
	result := answer.Verdict.GetFixSearch()
	if result.GetStatus() != pawlv1.FixStatus_FIX_STATUS_OUT_OF_BUDGET || !strings.Contains(result.GetReason(), "CPU") {
		t.Errorf("the search gave %v", answer)
	}
}

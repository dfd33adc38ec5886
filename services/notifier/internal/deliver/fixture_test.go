package deliver

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/testutil/fakeslack"
	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const (
	hooked = fakeslack.WebhookChannel
	hook   = "{name: hook, slack: {webhook: $HOOK}}"
	bot    = "{name: bot, slack: {$BOT, channel: ops}}"
)

var (
	fleet = &pawlv1.Repository{Id: "r1", Name: "fleet", Url: "git@git.example:platform/fleet.git"}
	// monday is 08:00 in Berlin.
	monday = time.Date(2025, 1, 6, 7, 0, 0, 0, time.UTC)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a bus, a Slack, and any replicas of the deliveries, on a clock that only the test moves.
type rig struct {
	server.Env
	t     *testing.T
	clock *clockwork.FakeClock
	conn  *nats.Conn
	slack *fakeslack.Workspace
	// front, if set, gets each request instead of Slack.
	front     atomic.Pointer[http.HandlerFunc]
	published int
	// destinations are the latest replica's.
	destinations []*Destination

	mutex sync.Mutex
	log   bytes.Buffer
}

// newRig takes entries of notifications, in which $HOOK, $BOT and $SERVER stand for Slack's.
func newRig(t *testing.T, destinations ...string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, clock: clockwork.NewFakeClockAt(monday)}
	r.slack = fakeslack.New(r.clock)
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if front := r.front.Load(); front != nil {
			(*front)(w, request)
		} else {
			r.slack.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(peer.Close)
	file := filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(file, []byte(strings.NewReplacer(
		"$HOOK", peer.URL+fakeslack.WebhookPath, "$BOT", fmt.Sprintf("token: %s, api: %s", fakeslack.Token, peer.URL+fakeslack.APIPath), "$SERVER", peer.URL,
	).Replace("dashboard: {url: https://pawl.example}\nnotifications:\n- "+strings.Join(destinations, "\n- "))), 0o600))
	r.conn = natstest.Start(t)()
	r.Clock, r.Log = r.clock, slog.New(slog.NewTextHandler(r, nil))
	var err error
	r.Config, err = config.Load(file)
	must(t, err)
	r.Bus, err = bus.Open(t.Context(), r.conn, bus.Options{Durability: bus.Nothing, Replicas: 1, LeaseTTL: 3 * time.Second, Log: r.Log})
	must(t, err)
	return r
}

func (r *rig) Write(data []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.log.Write(data)
}

func (r *rig) logged() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.log.String()
}

// start starts a replica, after alter has had its destinations.
func (r *rig) start(alter ...func(*Destination)) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	network := httpclient.New(r.Config.Network)
	destinations, loops, err := Open(ctx, r.Env, network)
	must(r.t, err)
	var running sync.WaitGroup
	for i, loop := range loops {
		for _, change := range alter {
			change(destinations[i])
		}
		running.Go(func() { _ = loop(ctx) }) // it ends only with ctx
	}
	r.destinations = destinations
	stop = func() { cancel(); running.Wait(); network.Close() }
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) intercept(front http.HandlerFunc) {
	if front == nil {
		r.front.Store(nil)
	} else {
		r.front.Store(&front)
	}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
}

// awaitWhile polls, letting step pass on the clock each time.
func (r *rig) awaitWhile(step time.Duration, what string, condition func() bool) {
	r.t.Helper()
	poll := time.Tick(2 * time.Millisecond)
	for giveUp := time.Now().Add(30 * time.Second); !condition(); <-poll {
		r.clock.Advance(step)
		if time.Now().After(giveUp) {
			r.t.Fatalf("gave up waiting until %s\n%s", what, r.logged())
		}
	}
}

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	r.awaitWhile(250*time.Millisecond, what, condition)
}

func (r *rig) status(name string) *pawlv1.Destination {
	status, err := r.destinations[slices.IndexFunc(r.destinations, func(d *Destination) bool { return d.Name() == name })].Status(r.t.Context(), false)
	must(r.t, err)
	return status
}

// settle waits until those destinations, or else all, have nothing left to send.
func (r *rig) settle(names ...string) {
	r.t.Helper()
	if names == nil {
		names = lists.Map(r.destinations, (*Destination).Name)
	}
	for _, name := range names {
		r.await(name+" has caught up", func() bool { return r.status(name).GetPending() == 0 })
	}
}

func (r *rig) shown(channel string) string {
	return strings.Join(lists.Map(r.slack.In(channel), func(m fakeslack.Message) string { return m.Shown }), "\n")
}

// expect checks that a channel has just those messages, each by a part of what String gives.
func (r *rig) expect(channel string, parts ...string) {
	r.t.Helper()
	got := lists.Map(r.slack.In(channel), fakeslack.Message.String)
	if !slices.EqualFunc(got, parts, strings.Contains) {
		r.t.Errorf("%s has:\n%s\n\nwant %q", channel, strings.Join(got, "\n\n"), parts)
	}
}

func (r *rig) expectNoRefusal() {
	r.t.Helper()
	if refusals := r.slack.Refusals(); refusals != nil {
		r.t.Errorf("Slack has refused: %q", refusals)
	}
}

// labelled gives each cluster the label env: the first word of its name.
func labelled(clusters ...string) []*pawlv1.Cluster {
	return lists.Map(clusters, func(name string) *pawlv1.Cluster {
		env, _, _ := strings.Cut(name, "-")
		return &pawlv1.Cluster{Name: name, Labels: map[string]string{"env": env}}
	})
}

func (r *rig) publish(events ...*pawlv1.Event) {
	for _, event := range events {
		r.published++
		event.Id = fmt.Sprint("event-", r.published)
		event.Time = timestamppb.New(r.clock.Now())
		event.Repository = fleet
		event.Clusters = labelled(affected.Clusters(affected.In(event))...)
		must(r.t, r.Bus.Publish(r.t.Context(), event))
	}
}

// releases is those of a chart in the clusters. They are in the namespace web, unless the chart is db.
func releases(chart string, clusters ...string) []*pawlv1.ReleaseRef {
	return lists.Map(clusters, func(cluster string) *pawlv1.ReleaseRef {
		release := &pawlv1.ReleaseRef{Cluster: cluster, Namespace: "web", Name: chart}
		if chart == "db" {
			release.Namespace = "data"
		}
		return release
	})
}

func reaches(chart string, clusters ...string) []*pawlv1.Reach {
	return []*pawlv1.Reach{{Name: chart, From: "1.4.2", To: "1.4.9", Releases: releases(chart, clusters...)}}
}

func commit(chart string, clusters ...string) *pawlv1.Commit {
	return &pawlv1.Commit{
		Hash: strings.Repeat(text.HashID(append([]string{chart}, clusters...)...), 2), Name: chart, From: []string{"1.4.2"}, To: "1.4.9", Clusters: clusters, Reaches: reaches(chart, clusters...),
	}
}

func committed(commits ...*pawlv1.Commit) *pawlv1.Event {
	return &pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_COMMITTED, RoundId: "round", Commits: commits}
}

func patched(chart, cluster string) *pawlv1.Event {
	patch := commit(chart, cluster)
	patch.Hash = ""
	patch.Direct = true
	return &pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_PATCHED, RoundId: "round", Commits: []*pawlv1.Commit{patch}}
}

func stalled(kind pawlv1.EventKind, chart, reason string, clusters ...string) *pawlv1.Event {
	return &pawlv1.Event{Kind: kind, Blocked: []*pawlv1.BlockedUpdate{{Name: chart, To: "1.4.9", Clusters: clusters, Reason: reason, Reaches: reaches(chart, clusters...)}}}
}

func opened(title, address string) *pawlv1.Event {
	return &pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_PULL_REQUEST, Deeds: []*pawlv1.Deed{{Kind: pawlv1.DeedKind_DEED_KIND_OPENED, Request: &pawlv1.PullRequest{Title: title, Url: address}}}}
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%03d", prefix, i)
	}
	return names
}

// isWaiting reports whether something has a timer on the clock.
func (r *rig) isWaiting() bool {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Millisecond)
	defer cancel()
	return r.clock.BlockUntilContext(ctx, 1) == nil
}

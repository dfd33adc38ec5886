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
	webhookChannel = fakeslack.WebhookChannel
	// hookDestination and botDestination are entries for newFixture.
	hookDestination = "{name: hook, slack: {webhook: $HOOK}}"
	botDestination  = "{name: bot, slack: {$BOT, channel: ops}}"
)

var (
	testRepository = &pawlv1.Repository{Id: "r1", Name: "fleet", Url: "git@git.example:platform/fleet.git"}
	// monday is 08:00 in Berlin.
	monday = time.Date(2025, 1, 6, 7, 0, 0, 0, time.UTC)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a bus, a fake Slack and any number of notifier replicas, on a clock that only the test moves.
type fixture struct {
	env   server.Env
	t     *testing.T
	clock *clockwork.FakeClock
	conn  *nats.Conn
	slack *fakeslack.Workspace
	// interceptor, if set, gets each request instead of Slack.
	interceptor atomic.Pointer[http.HandlerFunc]
	published   int
	// destinations are those of the replica that was started last.
	destinations []*Destination

	mutex sync.Mutex
	log   bytes.Buffer
}

// newFixture configures the destinations, which are entries of "notifications" in YAML. In an entry, $HOOK is the fake
// Slack's webhook URL, $BOT is its bot's settings, and $SERVER is its base URL.
func newFixture(t *testing.T, destinations ...string) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{t: t, clock: clockwork.NewFakeClockAt(monday)}
	f.slack = fakeslack.New(f.clock)
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if interceptor := f.interceptor.Load(); interceptor != nil {
			(*interceptor)(w, request)
		} else {
			f.slack.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(peer.Close)
	placeholders := strings.NewReplacer(
		"$HOOK", peer.URL+fakeslack.WebhookPath,
		"$BOT", fmt.Sprintf("token: %s, api: %s", fakeslack.Token, peer.URL+fakeslack.APIPath),
		"$SERVER", peer.URL,
	)
	settings := "dashboard: {url: https://pawl.example}\nnotifications:\n- " + strings.Join(destinations, "\n- ")
	file := filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(file, []byte(placeholders.Replace(settings)), 0o600))

	f.conn = natstest.Start(t)()
	f.env.Clock = f.clock
	f.env.Log = slog.New(slog.NewTextHandler(f, nil))
	var err error
	f.env.Config, err = config.Load(file)
	must(t, err)
	options := bus.Options{Durability: bus.PersistNothing, Replicas: 1, LeaseTTL: 3 * time.Second, Log: f.env.Log}
	f.env.Bus, err = bus.Open(t.Context(), f.conn, options)
	must(t, err)
	return f
}

// Write collects the log.
func (f *fixture) Write(data []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.log.Write(data)
}

func (f *fixture) logged() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.log.String()
}

// start starts a replica. Each alter function may change a destination before it starts to deliver.
func (f *fixture) start(alter ...func(*Destination)) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	network := httpclient.New(f.env.Config.Network)
	destinations, loops, err := Open(ctx, f.env, network)
	must(f.t, err)
	var running sync.WaitGroup
	for i, loop := range loops {
		for _, change := range alter {
			change(destinations[i])
		}
		running.Go(func() { _ = loop(ctx) }) // A loop ends only with ctx.
	}
	f.destinations = destinations
	stop = func() {
		cancel()
		running.Wait()
		network.Close()
	}
	f.t.Cleanup(stop)
	return stop
}

// intercept has handler answer in place of Slack. A nil handler lets Slack answer again.
func (f *fixture) intercept(handler http.HandlerFunc) {
	if handler == nil {
		f.interceptor.Store(nil)
	} else {
		f.interceptor.Store(&handler)
	}
}

func respondWith(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
}

// awaitWithStep polls until condition holds, and advances the fake clock by step after each poll.
func (f *fixture) awaitWithStep(step time.Duration, what string, condition func() bool) {
	f.t.Helper()
	poll := time.Tick(2 * time.Millisecond)
	giveUp := time.Now().Add(30 * time.Second)
	for !condition() {
		f.clock.Advance(step)
		if time.Now().After(giveUp) {
			f.t.Fatalf("gave up waiting until %s\n%s", what, f.logged())
		}
		<-poll
	}
}

func (f *fixture) await(what string, condition func() bool) {
	f.t.Helper()
	f.awaitWithStep(250*time.Millisecond, what, condition)
}

func (f *fixture) status(name string) *pawlv1.Destination {
	i := slices.IndexFunc(f.destinations, func(d *Destination) bool { return d.Name() == name })
	status, err := f.destinations[i].Status(f.t.Context())
	must(f.t, err)
	return status
}

// awaitDelivery waits until the named destinations, or with no names all of them, have nothing left to send.
func (f *fixture) awaitDelivery(names ...string) {
	f.t.Helper()
	if names == nil {
		names = lists.Map(f.destinations, (*Destination).Name)
	}
	for _, name := range names {
		f.await(name+" has caught up", func() bool { return f.status(name).GetPending() == 0 })
	}
}

// shown returns the text that people see in a channel.
func (f *fixture) shown(channel string) string {
	texts := lists.Map(f.slack.MessagesIn(channel), func(m fakeslack.Message) string { return m.Shown })
	return strings.Join(texts, "\n")
}

// expectMessages checks that a channel has one message for each part, in order, and that each contains its part.
func (f *fixture) expectMessages(channel string, parts ...string) {
	f.t.Helper()
	got := lists.Map(f.slack.MessagesIn(channel), fakeslack.Message.String)
	if !slices.EqualFunc(got, parts, strings.Contains) {
		f.t.Errorf("%s has:\n%s\n\nwant %q", channel, strings.Join(got, "\n\n"), parts)
	}
}

func (f *fixture) expectNoRefusal() {
	f.t.Helper()
	if refusals := f.slack.Refusals(); refusals != nil {
		f.t.Errorf("Slack has refused: %q", refusals)
	}
}

// labelledClusters gives each cluster the label "env", with the first word of its name as the value.
func labelledClusters(clusters ...string) []*pawlv1.Cluster {
	return lists.Map(clusters, func(name string) *pawlv1.Cluster {
		env, _, _ := strings.Cut(name, "-")
		return &pawlv1.Cluster{Name: name, Labels: map[string]string{"env": env}}
	})
}

func (f *fixture) publish(events ...*pawlv1.Event) {
	for _, event := range events {
		f.published++
		event.Id = fmt.Sprint("event-", f.published)
		event.Time = timestamppb.New(f.clock.Now())
		event.Repository = testRepository
		event.Clusters = labelledClusters(affected.Clusters(affected.InEvent(event))...)
		must(f.t, f.env.Bus.Publish(f.t.Context(), event))
	}
}

// releaseRefs returns a chart's release in each cluster. The namespace is "data" for the chart "db", else "web".
func releaseRefs(chart string, clusters ...string) []*pawlv1.ReleaseRef {
	return lists.Map(clusters, func(cluster string) *pawlv1.ReleaseRef {
		release := &pawlv1.ReleaseRef{Cluster: cluster, Namespace: "web", Name: chart}
		if chart == "db" {
			release.Namespace = "data"
		}
		return release
	})
}

func releaseGroups(chart string, clusters ...string) []*pawlv1.Reach {
	return []*pawlv1.Reach{{Name: chart, From: "1.4.2", To: "1.4.9", Releases: releaseRefs(chart, clusters...)}}
}

func newCommit(chart string, clusters ...string) *pawlv1.Commit {
	id := text.HashID(append([]string{chart}, clusters...)...)
	return &pawlv1.Commit{
		Hash:     id + id,
		Name:     chart,
		From:     []string{"1.4.2"},
		To:       "1.4.9",
		Clusters: clusters,
		Reaches:  releaseGroups(chart, clusters...),
	}
}

func commitEvent(commits ...*pawlv1.Commit) *pawlv1.Event {
	return &pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_COMMITTED, RoundId: "round", Commits: commits}
}

func patchEvent(chart, cluster string) *pawlv1.Event {
	patch := newCommit(chart, cluster)
	patch.Hash = ""
	patch.Direct = true
	return &pawlv1.Event{
		Kind:    pawlv1.EventKind_EVENT_KIND_PATCHED,
		RoundId: "round",
		Commits: []*pawlv1.Commit{patch},
	}
}

func blockedEvent(kind pawlv1.EventKind, chart, reason string, clusters ...string) *pawlv1.Event {
	update := &pawlv1.BlockedUpdate{
		Name:     chart,
		To:       "1.4.9",
		Clusters: clusters,
		Reason:   reason,
		Reaches:  releaseGroups(chart, clusters...),
	}
	return &pawlv1.Event{Kind: kind, Blocked: []*pawlv1.BlockedUpdate{update}}
}

func pullRequestEvent(title, address string) *pawlv1.Event {
	opened := &pawlv1.Deed{
		Kind:    pawlv1.DeedKind_DEED_KIND_OPENED,
		Request: &pawlv1.PullRequest{Title: title, Url: address},
	}
	return &pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_PULL_REQUEST, Deeds: []*pawlv1.Deed{opened}}
}

func numberedNames(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%03d", prefix, i)
	}
	return names
}

// hasTimer reports whether any goroutine is waiting on the fake clock.
func (f *fixture) hasTimer() bool {
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Millisecond)
	defer cancel()
	return f.clock.BlockUntilContext(ctx, 1) == nil
}

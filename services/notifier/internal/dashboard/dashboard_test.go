package dashboard

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// saturday is within the window that newRepository gives a repository.
var saturday = time.Date(2027, 1, 9, 3, 0, 0, 0, time.UTC)

// unreachableEngine returns a client of a policy-engine whose every connection fails with "it is gone".
func unreachableEngine(tb testing.TB) pawlv1.PolicyServiceClient {
	tb.Helper()
	conn, err := grpc.NewClient("passthrough:///policy-engine",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			return nil, errors.New("it is gone")
		}))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = conn.Close() })
	return pawlv1.NewPolicyServiceClient(conn)
}

// fakeNotifier has one page of events, and no destinations.
type fakeNotifier struct {
	events []*pawlv1.Event
}

func (n fakeNotifier) ListEvents(context.Context, *pawlv1.ListEventsRequest) (*pawlv1.ListEventsResponse, error) {
	return &pawlv1.ListEventsResponse{Events: n.events}, nil
}

func (fakeNotifier) ListDestinations(
	context.Context, *pawlv1.ListDestinationsRequest,
) (*pawlv1.ListDestinationsResponse, error) {
	return &pawlv1.ListDestinationsResponse{}, nil
}

func waitingDecision(cluster, name, reason string) *pawlv1.Decision {
	return &pawlv1.Decision{
		Kind:     pawlv1.PinKind_PIN_KIND_CHART,
		Name:     name,
		State:    pawlv1.State_STATE_WAITING,
		Current:  "1.4.2",
		Target:   "1.4.9",
		Reason:   reason,
		Releases: []*pawlv1.ReleaseRef{{Cluster: cluster, Namespace: "web", Name: name, Chart: name, Lineage: name}},
	}
}

func commitEvent(name, cluster string) *pawlv1.Event {
	commit := &pawlv1.Commit{Subject: "Update " + name + " in " + cluster, Name: name, Clusters: []string{cluster}}
	return &pawlv1.Event{Id: name + cluster, Commits: []*pawlv1.Commit{commit}}
}

func newRepository(name string, decisions ...*pawlv1.Decision) *repository {
	layout := &pawlv1.Layout{Windows: []*pawlv1.WindowLayout{
		{Name: "weekend", Cron: "0 2 * * SAT", Duration: "4h", Margin: "15m", Zone: "Europe/Berlin"},
	}}
	return &repository{
		Repository: &pawlv1.Repository{Id: name, Name: name},
		Round:      &pawlv1.Round{JudgementBlob: name},
		Decisions:  &pawlv1.RoundDecisions{Layout: layout},
		Matrix:     matrix.New(name, layout, decisions),
	}
}

// newDashboard returns a dashboard that always shows the snapshot and the events, and its routes.
func newDashboard(tb testing.TB, s *snapshot, events ...*pawlv1.Event) (*dashboard, *http.ServeMux) {
	tb.Helper()
	s.finish()
	d := &dashboard{
		readSnapshot:  func(context.Context) (*snapshot, <-chan struct{}) { return s, nil },
		policy:        unreachableEngine(tb),
		notifier:      fakeNotifier{events: events},
		engineQueries: semaphore.NewWeighted(1),
		clock:         clockwork.NewFakeClockAt(saturday),
		log:           slog.Default(),
	}
	routes := http.NewServeMux()
	d.addRoutes(routes)
	return d, routes
}

func request(routes http.Handler, method, target string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	routes.ServeHTTP(reply, httptest.NewRequest(method, target, nil))
	return reply
}

func TestAReleasePageTakesTheNameThatTheMatrixShows(t *testing.T) {
	var decisions []*pawlv1.Decision
	for _, cluster := range []string{"prod", "staging"} {
		decision := waitingDecision(cluster, "shop", "too young")
		decision.Releases[0].Name = "shop-" + cluster
		decision.Releases[0].CommonName = "shop"
		decisions = append(decisions, decision)
	}
	_, routes := newDashboard(t, &snapshot{Repositories: []*repository{newRepository("fleet", decisions...)}})
	if reply := request(routes, http.MethodGet, "/releases/web/shop"); reply.Code != http.StatusOK {
		t.Errorf("the status is %d", reply.Code)
	}
}

func TestPages(t *testing.T) {
	unhealthy := waitingDecision("edge-1", "cart", "not yet")
	unhealthy.Releases[0].Running = "1.4.1"
	unhealthy.Releases[0].Health = pawlv1.Health_HEALTH_FAILED
	unhealthy.PullRequests = []*pawlv1.PullRequestRef{{Number: 7}}
	installation := &snapshot{
		Repositories: []*repository{
			newRepository("fleet", waitingDecision("prod", "shop", "too young")),
			newRepository("edge", unhealthy),
			{Repository: &pawlv1.Repository{Name: "new"}, Matrix: matrix.New("new", nil, nil)},
		},
		Sources:  []*pawlv1.SourceHead{{Source: &pawlv1.Source{Address: "charts.example"}, Error: "503"}},
		Clusters: []*pawlv1.ObservationHead{{Cluster: "edge-1", WriteError: "forbidden"}},
		Destinations: []*pawlv1.Destination{
			{Name: "slack", Pending: 2, Error: "429", PassedOver: 1, PassedOverReason: "the digest: invalid_blocks"},
		},
	}
	_, routes := newDashboard(t, installation,
		commitEvent("shop", "prod"), commitEvent("shop", "elsewhere"), commitEvent("cart", "prod"))
	for _, test := range []struct {
		target     string
		code       int
		has, lacks string
	}{
		{"/", 200, "runs 1.4.1 · failed · PR #7", ""},
		{"/", 200, "Waiting for the first round of new", ""},
		{"/", 200, "3 failing", ""},
		{"/?repo=edge", 200, "releases/web/cart", "releases/web/shop"},
		{"/?state=unhealthy&by=wave", 200, "×1", "releases/web/shop"},
		{"/?state=blokced", 400, "did you mean", ""},
		{"/?q=nothing", 200, "No release fits", ""},
		{"/releases/web/shop", 200, "too young", "Update cart"},
		{"/releases/web/shop", 200, "Update shop in prod", "elsewhere"},
		{"/releases/web/shop?cluster=gone", 200, "it is gone", ""},
		{"/releases/web/nonesuch", 404, `href="./../../?q=nonesuch"`, ""},
		{"/history?q=cart", 200, "Update cart", "Update shop"},
		{"/schedule", 200, "open; closes in 1h45m", ""},
		{"/schedule", 200, "Sat 16 Jan 2027 02:00 CET to 05:45 CET", ""},
		{"/system", 200, "Notifications to slack (2 messages waiting)", ""},
		{"/system", 200, "The last was the digest: invalid_blocks", ""},
		{"/assets/nonesuch.js", 404, "", ""},
	} {
		t.Run(test.target, func(t *testing.T) {
			reply := request(routes, http.MethodGet, test.target)
			body := reply.Body.String()
			if reply.Code != test.code || !strings.Contains(body, test.has) {
				t.Errorf("want %d with %q, got %d:\n%s", test.code, test.has, reply.Code, body)
			}
			if test.lacks != "" && strings.Contains(body, test.lacks) {
				t.Errorf("the page has %q:\n%s", test.lacks, body)
			}
			if !strings.HasPrefix(reply.Header().Get("Content-Security-Policy"), "default-src 'none'") {
				t.Error("the page has no content security policy")
			}
			if code := request(routes, http.MethodPost, test.target).Code; code != http.StatusMethodNotAllowed {
				t.Errorf("a POST got %d", code)
			}
		})
	}
}

func TestTextStaysText(t *testing.T) {
	const hostile = "\"'><blink x=\x1b[31m\u202e"
	d := waitingDecision(hostile, "shop", hostile)
	d.Current = hostile
	d.Target = hostile + "2"
	d.Releases[0].Running = hostile + "3"
	d.PullRequests = []*pawlv1.PullRequestRef{{Url: "javascript:alert(1)"}}
	d.Findings = []*pawlv1.Finding{{Message: hostile, Path: hostile}}
	d.Fix = &pawlv1.Fix{
		Version:     hostile,
		Reason:      hostile,
		Diff:        "+" + hostile + "\n",
		Edits:       []*pawlv1.FixEdit{{Path: hostile, Location: &pawlv1.Location{File: hostile}}},
		Remaining:   d.GetFindings(),
		Notes:       []string{hostile},
		ManualSteps: []string{hostile},
		PullRequest: d.GetPullRequests()[0],
	}
	installation := &snapshot{
		Repositories: []*repository{newRepository(hostile, d, waitingDecision("prod", hostile, ""))},
		Controls:     []string{hostile},
	}
	commit := &pawlv1.Commit{Name: "shop", Subject: hostile, PullRequest: "javascript:alert(1)"}
	_, routes := newDashboard(t, installation, &pawlv1.Event{Commits: []*pawlv1.Commit{commit}})
	for _, target := range []string{
		"/", "/?by=wave", "/?q=%22%3E%3Cblink", "/releases/web/shop", "/releases/web/%3Cblink%3E",
		"/schedule", "/history", "/system",
	} {
		t.Run(target, func(t *testing.T) {
			body := request(routes, http.MethodGet, target).Body.String()
			if !strings.Contains(body, "&lt;blink") {
				t.Errorf("the page lacks the escaped text:\n%s", body)
			}
			for _, unsafe := range []string{"<blink", "javascript:", "\x1b", "\u202e"} {
				if strings.Contains(body, unsafe) {
					t.Errorf("the page has %q:\n%s", unsafe, body)
				}
			}
		})
	}
}

func TestTheStampChangesOnlyWithTheContent(t *testing.T) {
	stampOf := func(round *pawlv1.Round) string {
		s := &snapshot{Repositories: []*repository{newRepository("fleet")}}
		s.Repositories[0].Round = round
		s.finish()
		return s.Stamp
	}
	before := stampOf(&pawlv1.Round{JudgementBlob: "same"})
	for _, test := range []struct {
		name       string
		round      *pawlv1.Round
		wantChange bool
	}{
		{"a later round", &pawlv1.Round{JudgementBlob: "same", Sweep: 2, JudgedAt: timestamppb.New(saturday)}, false},
		{"other decisions", &pawlv1.Round{JudgementBlob: "other"}, true},
		{"an error", &pawlv1.Round{JudgementBlob: "same", Error: "gone"}, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			if changed := stampOf(test.round) != before; changed != test.wantChange {
				t.Errorf("the stamp changed: %t, want %t", changed, test.wantChange)
			}
		})
	}
}

func TestLiveReportsAChangeAfterTheMinimumInterval(t *testing.T) {
	d, routes := newDashboard(t, &snapshot{})
	clock := clockwork.NewFakeClock()
	changed := make(chan struct{})
	var reads atomic.Int32
	d.clock = clock
	d.readSnapshot = func(context.Context) (*snapshot, <-chan struct{}) {
		return &snapshot{Stamp: fmt.Sprint("stamp-", reads.Add(1))}, changed
	}
	close(changed)
	server := httptest.NewServer(routes)
	defer server.Close()
	response, err := server.Client().Get(server.URL + "/live")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	messages := bufio.NewReader(response.Body)
	for want := int32(1); want <= 2; want++ {
		message, _ := messages.ReadString('}')
		if err := clock.BlockUntilContext(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(message, fmt.Sprint("stamp-", want)) || reads.Load() != want {
			t.Fatalf("after %d reads, got %q", reads.Load(), message)
		}
		clock.Advance(minLiveInterval)
	}
}

func BenchmarkFleetOf4500(b *testing.B) {
	var decisions []*pawlv1.Decision
	for i := range 4500 {
		cluster := fmt.Sprint("prod-", i/30)
		name := fmt.Sprint("app-", i%30)
		decisions = append(decisions, waitingDecision(cluster, name, "1.4.9 waits for the window weekend to open"))
	}
	b.Run("matrix", func(b *testing.B) {
		for b.Loop() {
			matrix.New("fleet", nil, decisions)
		}
	})
	_, routes := newDashboard(b, &snapshot{Repositories: []*repository{newRepository("fleet", decisions...)}})
	b.Run("page", func(b *testing.B) {
		for b.Loop() {
			request(routes, http.MethodGet, "/")
		}
	})
}

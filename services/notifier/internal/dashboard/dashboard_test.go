package dashboard

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// saturday is within the window of the repositories here.
var saturday = time.Date(2027, 1, 9, 3, 0, 0, 0, time.UTC)

// goneEngine is a policy-engine that does not answer.
type goneEngine struct{ pawlv1.PolicyServiceClient }

func (goneEngine) Explain(context.Context, *pawlv1.ExplainRequest, ...grpc.CallOption) (grpc.ServerStreamingClient[pawlv1.ExplainResponse], error) {
	return nil, status.Error(codes.Unavailable, "it is gone")
}

func (goneEngine) Diff(context.Context, *pawlv1.DiffRequest, ...grpc.CallOption) (grpc.ServerStreamingClient[pawlv1.DiffResponse], error) {
	return nil, status.Error(codes.Unavailable, "it is gone")
}

type events struct {
	Notifier
	all []*pawlv1.Event
}

func (e events) ListEvents(context.Context, *pawlv1.ListEventsRequest) (*pawlv1.ListEventsResponse, error) {
	return &pawlv1.ListEventsResponse{Events: e.all}, nil
}

func waiting(cluster, name, reason string) *pawlv1.Decision {
	return &pawlv1.Decision{
		Kind: pawlv1.PinKind_PIN_KIND_CHART, Name: name, State: pawlv1.State_STATE_WAITING, Current: "1.4.2", Target: "1.4.9", Reason: reason,
		Releases: []*pawlv1.ReleaseRef{{Cluster: cluster, Namespace: "web", Name: name, Chart: name, Lineage: name}},
	}
}

func repositoryOf(name string, decisions ...*pawlv1.Decision) *repository {
	layout := &pawlv1.Layout{Windows: []*pawlv1.WindowLayout{{Name: "weekend", Cron: "0 2 * * SAT", Duration: "4h", Margin: "15m", Zone: "Europe/Berlin"}}}
	return &repository{
		Repository: &pawlv1.Repository{Id: name, Name: name}, Round: &pawlv1.Round{JudgementBlob: name},
		Judgement: &pawlv1.RoundDecisions{Layout: layout}, Matrix: matrix.New(name, layout, decisions),
	}
}

func serve(s *snapshot, history ...*pawlv1.Event) (*dashboard, *http.ServeMux) {
	s.finish()
	d := &dashboard{
		read:   func(context.Context) (*snapshot, <-chan struct{}) { return s, nil },
		policy: goneEngine{}, notifier: events{all: history}, questions: semaphore.NewWeighted(1), clock: clockwork.NewFakeClockAt(saturday), log: slog.Default(),
	}
	routes := http.NewServeMux()
	d.mount(routes)
	return d, routes
}

func ask(routes http.Handler, method, target string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	routes.ServeHTTP(reply, httptest.NewRequest(method, target, nil))
	return reply
}

func TestPages(t *testing.T) {
	sick := waiting("edge-1", "cart", "not yet")
	sick.Releases[0].Running, sick.Releases[0].Health, sick.PullRequests = "1.4.1", pawlv1.Health_HEALTH_FAILED, []*pawlv1.PullRequestRef{{Number: 7}}
	commit := func(name, cluster string) *pawlv1.Event {
		return &pawlv1.Event{Id: name + cluster, Commits: []*pawlv1.Commit{{Subject: "Update " + name + " in " + cluster, Name: name, Clusters: []string{cluster}}}}
	}
	_, routes := serve(&snapshot{
		Repositories: []*repository{
			repositoryOf("fleet", waiting("prod", "shop", "too young")), repositoryOf("edge", sick),
			{Repository: &pawlv1.Repository{Name: "new"}, Matrix: matrix.New("new", nil, nil)},
		},
		Sources:      []*pawlv1.SourceHead{{Source: &pawlv1.Source{Address: "charts.example"}, Error: "503"}},
		Clusters:     []*pawlv1.ObservationHead{{Cluster: "edge-1", WriteError: "forbidden"}},
		Destinations: []*pawlv1.Destination{{Name: "slack", Pending: 2, Error: "429", PassedOver: 1, PassedOverReason: "the digest: invalid_blocks"}},
	}, commit("shop", "prod"), commit("shop", "elsewhere"), commit("cart", "prod"))
	for _, c := range []struct {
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
		reply := ask(routes, http.MethodGet, c.target)
		if body := reply.Body.String(); reply.Code != c.code || !strings.Contains(body, c.has) || c.lacks != "" && strings.Contains(body, c.lacks) {
			t.Errorf("%+v: got %d:\n%s", c, reply.Code, body)
		}
		if !strings.HasPrefix(reply.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s has no policy", c.target)
		}
		if code := ask(routes, http.MethodPost, c.target).Code; code != http.StatusMethodNotAllowed {
			t.Errorf("POST %s: %d", c.target, code)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const hostile = "\"'><blink x=\x1b[31m\u202e"
	d := waiting(hostile, "shop", hostile)
	d.Current = hostile
	d.Target = hostile + "2"
	d.Releases[0].Running = hostile + "3"
	d.PullRequests = []*pawlv1.PullRequestRef{{Url: "javascript:alert(1)"}}
	d.Findings = []*pawlv1.Finding{{Message: hostile, Path: hostile}}
	_, routes := serve(&snapshot{Repositories: []*repository{repositoryOf(hostile, d, waiting("prod", hostile, ""))}, Controls: []string{hostile}},
		&pawlv1.Event{Commits: []*pawlv1.Commit{{Name: "shop", Subject: hostile, PullRequest: "javascript:alert(1)"}}})
	for _, target := range []string{"/", "/?by=wave", "/?q=%22%3E%3Cblink", "/releases/web/shop", "/releases/web/%3Cblink%3E", "/schedule", "/history", "/system"} {
		body := ask(routes, http.MethodGet, target).Body.String()
		if !strings.Contains(body, "&lt;blink") || strings.Contains(body, "<blink") || strings.Contains(body, "javascript:") || strings.ContainsAny(body, "\x1b\u202e") {
			t.Errorf("%s:\n%s", target, body)
		}
	}
}

func TestARoundThatDecidesNothingNewKeepsTheStamp(t *testing.T) {
	stamp := func(change func(*pawlv1.Round)) string {
		s := &snapshot{Repositories: []*repository{repositoryOf("fleet")}}
		change(s.Repositories[0].Round)
		s.finish()
		return s.Stamp
	}
	plain := stamp(func(*pawlv1.Round) {})
	if stamp(func(r *pawlv1.Round) {
		r.Sweep = 2
		r.JudgedAt = timestamppb.New(saturday)
	}) != plain {
		t.Error("every round has pages fetched again")
	}
	if stamp(func(r *pawlv1.Round) { r.JudgementBlob = "other" }) == plain || stamp(func(r *pawlv1.Round) { r.Error = "gone" }) == plain {
		t.Error("a change goes unnoticed")
	}
}

func TestLiveTellsOfAChangeOnceItIsCalm(t *testing.T) {
	d, routes := serve(&snapshot{})
	clock := clockwork.NewFakeClock()
	changed := make(chan struct{})
	var reads atomic.Int32
	d.clock = clock
	d.read = func(context.Context) (*snapshot, <-chan struct{}) {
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
	notices := bufio.NewReader(response.Body)
	for want := int32(1); want <= 2; want++ {
		notice, _ := notices.ReadString('}')
		if err := clock.BlockUntilContext(t.Context(), 1); err != nil || !strings.Contains(notice, fmt.Sprint("stamp-", want)) || reads.Load() != want {
			t.Fatalf("after %d reads: %q, %v", reads.Load(), notice, err)
		}
		clock.Advance(calm)
	}
}

func BenchmarkFleetOf4500(b *testing.B) {
	var decisions []*pawlv1.Decision
	for i := range 4500 {
		decisions = append(decisions, waiting(fmt.Sprint("prod-", i/30), fmt.Sprint("app-", i%30), "1.4.9 waits for the window weekend to open"))
	}
	b.Run("matrix", func(b *testing.B) {
		for b.Loop() {
			matrix.New("fleet", nil, decisions)
		}
	})
	_, routes := serve(&snapshot{Repositories: []*repository{repositoryOf("fleet", decisions...)}})
	b.Run("page", func(b *testing.B) {
		for b.Loop() {
			ask(routes, http.MethodGet, "/")
		}
	})
}

package embedded

import (
	"fmt"
	"net/http"
	"net/http/cgi" //nolint:gosec // git's own server, on loopback
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

var onCall = &pawlv1.Author{Name: "on-call", Reason: "Incident"}

// gated has shop at 1.0.0, 1.1.0 known, and no scheduled scans. Git is served over HTTP, and beforeRequest may hold it up.
func gated(t *testing.T, rules string, beforeRequest func(*http.Request)) *installation {
	t.Helper()
	shop := newPeer(t, index("shop", "1.1.0"))
	i := newInstallation(t, clockwork.NewFakeClockAt(installed), map[string]string{"shop.yaml": fmt.Sprintf(manifests, "shop", shop.URL), "pawl.yaml": rules}, "interval: 1000h")
	git, err := exec.LookPath("git")
	must(t, err)
	i.git("config", "http.receivepack", "true")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + filepath.Dir(i.bare)}}
	i.shop = shop
	i.options.Repositories = []string{newPeer(t, func(w http.ResponseWriter, r *http.Request) {
		beforeRequest(r)
		backend.ServeHTTP(w, r)
	}).URL + "/.git"}
	return i.launch()
}

func (i *installation) reason() string {
	response, err := i.ListDecisions(i.t.Context(), &pawlv1.ListDecisionsRequest{RepositoryId: i.id})
	must(i.t, err)
	return response.GetDecisions()[0].GetReason()
}

const afternoon = "rules: [{window: '0 13 * * * for 5m'}]"

func TestAWindowWakesItWithoutAScan(t *testing.T) {
	t.Parallel()
	i := gated(t, afternoon, func(*http.Request) {})
	i.clock.Advance(time.Hour - time.Second)
	i.rest(0)
	i.expectCommits()
	i.clock.Advance(time.Second)
	i.rest(0)
	i.expectCommits("Update shop chart to 1.1.0")
	if i.shop.requests.Load() != 1 {
		t.Errorf("%d scans", i.shop.requests.Load())
	}
}

func TestGatesAreCheckedAgainBeforeThePush(t *testing.T) {
	t.Parallel()
	for want, meanwhile := range map[string]func(*installation){
		"to open on Tue 2025-01-07 13:00 UTC": func(i *installation) { i.clock.Advance(5 * time.Minute) },
		"suspended by on-call": func(i *installation) {
			_, err := i.Suspend(i.t.Context(), &pawlv1.SuspendRequest{Author: onCall})
			must(i.t, err)
		},
	} {
		var slow sync.Mutex
		arrived := make(chan struct{}, 100)
		i := gated(t, afternoon, func(*http.Request) {
			if !slow.TryLock() {
				arrived <- struct{}{}
				slow.Lock()
			}
			slow.Unlock()
		})
		slow.Lock()
		i.clock.Advance(time.Hour)
		<-arrived // only git-committer has reason to ask
		meanwhile(i)
		slow.Unlock()
		i.await("the change is dropped", func() bool {
			response, err := i.GetOutcome(t.Context(), &pawlv1.GetOutcomeRequest{RepositoryId: i.id})
			must(t, err)
			return response.GetOutcome() != nil
		})
		i.expectCommits()
		i.await(want, func() bool { return strings.Contains(i.reason(), want) })
	}
}

func TestASuspensionEndsByItself(t *testing.T) {
	t.Parallel()
	i := gated(t, "rules: [{minAge: 1h}]", func(*http.Request) {})
	_, err := i.Suspend(t.Context(), &pawlv1.SuspendRequest{Scope: &pawlv1.Scope{Cluster: "default"}, Author: onCall, Expires: timestamppb.New(installed.Add(2 * time.Hour))})
	must(t, err)
	i.await("it is held", func() bool { return i.reason() == "suspended by on-call until Mon 2025-01-06 14:00 UTC: Incident" })
	i.clock.Advance(2*time.Hour - time.Second)
	i.rest(0)
	i.expectCommits()
	i.clock.Advance(time.Second)
	i.rest(0)
	i.expectCommits("Update shop chart to 1.1.0")
}

func TestWatchHasOnlyWhatComesLater(t *testing.T) {
	t.Parallel()
	i := install(t)
	_, err := i.Suspend(t.Context(), &pawlv1.SuspendRequest{Author: onCall})
	must(t, err)
	stream, err := i.WatchEvents(t.Context(), &pawlv1.WatchEventsRequest{RepositoryId: i.id})
	must(t, err)
	_, err = stream.Recv()
	must(t, err)
	_, err = i.Resume(t.Context(), &pawlv1.ResumeRequest{Author: onCall})
	must(t, err)
	if next, err := stream.Recv(); next.GetEvent().GetControl().GetAction() != pawlv1.Action_ACTION_RESUME {
		t.Errorf("got %v, %v", next, err)
	}
}

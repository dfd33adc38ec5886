package embedded

import (
	"net/http"
	"net/http/cgi" //nolint:gosec // git's own server, on loopback
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

var onCall = &pawlv1.Author{Name: "on-call", Reason: "Incident"}

// launchWithPolicy returns a running installation with shop at 1.0.0, version 1.1.0 published, and no scheduled scans.
// Its repository is served over HTTP. beforeGitRequest is called before each request to it, and may block.
func launchWithPolicy(t *testing.T, policy string, beforeGitRequest func()) *installation {
	t.Helper()
	shop := newMockServer(t, serveIndex("shop", "1.1.0"))
	files := map[string]string{"shop.yaml": releaseManifests("shop", shop), "pawl.yaml": policy}
	i := newInstallation(t, startTime, files, "interval: 1000h")
	i.shop = shop

	git, err := exec.LookPath("git")
	must(t, err)
	i.git("config", "http.receivepack", "true")
	backend := &cgi.Handler{
		Path: git,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + filepath.Dir(i.gitDir)},
	}
	gitServer := newMockServer(t, func(w http.ResponseWriter, r *http.Request) {
		beforeGitRequest()
		backend.ServeHTTP(w, r)
	})
	i.options.Repositories = []string{gitServer.URL + "/.git"}
	i.launch()
	return i
}

// windowPolicy has a window of five minutes, which opens an hour after startTime.
const windowPolicy = "rules: [{window: '0 13 * * * for 5m'}]"

func TestUpdateIsMadeWhenAWindowOpensWithoutAScan(t *testing.T) {
	t.Parallel()
	i := launchWithPolicy(t, windowPolicy, func() {})
	i.clock.Advance(time.Hour - time.Second)
	i.awaitIdle(anyGeneration)
	i.expectCommits()
	i.clock.Advance(time.Second)
	i.awaitIdle(anyGeneration)
	i.expectCommits("Update shop chart to 1.1.0")
	if i.shop.requests.Load() != 1 {
		t.Errorf("the source was scanned %d times, want 1", i.shop.requests.Load())
	}
}

func TestGatesAreCheckedAgainBeforeThePush(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name string
		// closeGate is called after the update has been decided, and before it is pushed.
		closeGate  func(*installation)
		wantReason string
	}{
		{
			name:       "the window closes",
			closeGate:  func(i *installation) { i.clock.Advance(5 * time.Minute) },
			wantReason: "to open on Tue 2025-01-07 13:00 UTC",
		},
		{
			name: "someone suspends updates",
			closeGate: func(i *installation) {
				_, err := i.Suspend(i.t.Context(), &pawlv1.SuspendRequest{Author: onCall})
				must(i.t, err)
			},
			wantReason: "suspended by on-call",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			// While the test holds gitPaused, each git request reports on requestWaiting and then blocks.
			var gitPaused sync.Mutex
			requestWaiting := make(chan struct{}, 100)
			i := launchWithPolicy(t, windowPolicy, func() {
				if !gitPaused.TryLock() {
					requestWaiting <- struct{}{}
					gitPaused.Lock()
				}
				gitPaused.Unlock()
			})
			gitPaused.Lock()
			i.clock.Advance(time.Hour)
			<-requestWaiting // no scan is due, so the request comes from git-committer
			test.closeGate(i)
			gitPaused.Unlock()

			i.await("the change is dropped", func() bool {
				response, err := i.GetOutcome(t.Context(), &pawlv1.GetOutcomeRequest{RepositoryId: i.repositoryID})
				must(t, err)
				return response.GetOutcome() != nil
			})
			i.expectCommits()
			i.await(test.wantReason, func() bool { return strings.Contains(i.firstReason(), test.wantReason) })
		})
	}
}

func TestASuspensionEndsByItself(t *testing.T) {
	t.Parallel()
	i := launchWithPolicy(t, "rules: [{minAge: 1h}]", func() {})
	_, err := i.Suspend(t.Context(), &pawlv1.SuspendRequest{
		Scope:   &pawlv1.Scope{Cluster: "default"},
		Author:  onCall,
		Expires: timestamppb.New(startTime.Add(2 * time.Hour)),
	})
	must(t, err)
	i.await("the pin is held", func() bool {
		return i.firstReason() == "suspended by on-call until Mon 2025-01-06 14:00 UTC: Incident"
	})
	i.clock.Advance(2*time.Hour - time.Second)
	i.awaitIdle(anyGeneration)
	i.expectCommits()
	i.clock.Advance(time.Second)
	i.awaitIdle(anyGeneration)
	i.expectCommits("Update shop chart to 1.1.0")
}

func TestWatchEventsSkipsEarlierEvents(t *testing.T) {
	t.Parallel()
	i := launchShopAndCart(t)
	_, err := i.Suspend(t.Context(), &pawlv1.SuspendRequest{Author: onCall})
	must(t, err)
	stream, err := i.WatchEvents(t.Context(), &pawlv1.WatchEventsRequest{RepositoryId: i.repositoryID})
	must(t, err)
	_, err = stream.Recv() // the first response confirms the subscription
	must(t, err)
	_, err = i.Resume(t.Context(), &pawlv1.ResumeRequest{Author: onCall})
	must(t, err)
	if next, err := stream.Recv(); next.GetEvent().GetControl().GetAction() != pawlv1.Action_ACTION_RESUME {
		t.Errorf("got %v, %v", next, err)
	}
}

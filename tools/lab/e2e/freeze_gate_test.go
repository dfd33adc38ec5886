//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const heldPolicy = "rules: [{delivery: pull-request, autoMerge: true, hold: Incident}]\n"

// refuseCalls returns an interceptor that answers 403 to the calls with a method whose path has a part.
func refuseCalls(method, part string) world.Interceptor {
	return func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if request.Method == method && strings.Contains(request.URL.Path, part) {
			http.Error(w, `{"message": "Refused"}`, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, request)
	}
}

// openPersonsPull opens a pull request that adds a file, and returns its number.
func (f *forgeFixture) openPersonsPull(branch string) int {
	f.CommitTo(branch, "Add a note", world.Files{branch + ".txt": "by a person"})
	return f.OpenPullRequest(branch, branch)
}

// expectQueue checks the merge queue, given as "NUMBER STATUS, …".
func (f *forgeFixture) expectQueue(forge *world.FakeForge, want string) {
	f.t.Helper()
	var entries []string
	for _, entry := range forge.Queue() {
		entries = append(entries, strings.TrimSpace(fmt.Sprint(entry.Number, " ", entry.Checks["pawl"].State)))
	}
	if got := strings.Join(entries, ", "); got != want {
		f.t.Fatalf("the queue is %q, want %q; Pawl printed:\n%s", got, want, f.output())
	}
}

func (f *forgeFixture) expectApplyToPrint(want string) {
	f.t.Helper()
	if !strings.Contains(f.apply(0), want) {
		f.t.Fatalf("Pawl printed:\n%s\nwant: %s", f.output(), want)
	}
}

func TestASuspensionFailsTheStatusWhateverItsReason(t *testing.T) {
	f, _ := newGitHubFixture(t, pullRequestPolicy, "interval: 100h")
	_, pawl := f.up()
	f.awaitSummary("open 1.4.9 success")
	f.rescan()
	for _, reason := range []string{"🔥 Incident", "Incident \xe9" + strings.Repeat("é", 150)} {
		pawl("suspend", "-m", reason)
		f.expectSummary("open 1.4.9 failure")
		if description := f.latest().Checks["pawl"].Description; !strings.Contains(description, "Incident") {
			t.Errorf("the description is %q", description)
		}
		pawl("resume")
		f.expectSummary("open 1.4.9 success")
	}
}

func TestASuspensionReportsWhatItCouldNotDo(t *testing.T) {
	tests := map[string]struct{ method, part, summary string }{
		"the status is refused": {http.MethodPost, "/statuses/", "open 1.4.9 success"},
		"the list is refused":   {http.MethodGet, "/pulls", "open 1.4.9 failure"},
		"git is refused":        {http.MethodGet, "/info/refs", "open 1.4.9 success"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f, github := newGitHubFixture(t, pullRequestPolicy, "interval: 100h")
			up, _ := f.up()
			f.awaitSummary("open 1.4.9 success")
			f.rescan()
			github.Intercept(refuseCalls(test.method, test.part))
			address := up.Address(t, "api")
			runClient(t, address, "scan", "--wait")
			got := runClient(t, address, "suspend")
			if got.Code != 1 || !strings.Contains(got.Stderr, "may still have a passing status") {
				t.Errorf("pawl suspend exited %d:\n%s%s", got.Code, got.Stdout, got.Stderr)
			}
			f.expectSummary(test.summary)
			if got := runClient(t, address, "status"); !strings.Contains(got.Stdout, "Refused") {
				t.Errorf("pawl status printed:\n%s", got.Stdout)
			}
		})
	}
}

func TestAFreezeHoldsInEachNewGitLabPipeline(t *testing.T) {
	t.Parallel()
	f, gitlab := newForgeFixture(t, world.NewGitLab, pullRequestPolicy, "interval: 100h")
	f.ProtectMain(world.Protection{Checks: []string{"pawl"}})
	f.publish("1.4.9")
	_, pawl := f.up()
	f.awaitSummary("open 1.4.9 success")
	f.rescan()
	pawl("suspend")
	kinds := []world.PipelineKind{
		world.BranchPipeline, world.MergeRequestPipeline, world.MergeRequestPipeline,
		world.MergedResultsPipeline, world.MergedResultsPipeline,
	}
	for _, kind := range kinds {
		gitlab.RunPipeline(1, kind)
		before := gitlab.MergeStatus(1)
		f.rescan()
		if after := gitlab.MergeStatus(1); before != "mergeable" || after != "ci_must_pass" {
			t.Fatalf("with a new %s pipeline the merge request is %s, and after a scan %s", kind, before, after)
		}
	}
	pawl("resume")
	if got := gitlab.MergeStatus(1); got != "mergeable" {
		t.Errorf("after the freeze the merge request is %s", got)
	}
	gitlab.Intercept(refuseCalls(http.MethodPost, "/statuses/"))
	f.rescan() // fails if the status is written again
}

func TestOtherPeoplesPullRequestsGetARequiredStatus(t *testing.T) {
	check := func(f *forgeFixture, rules world.Protection) {
		f.openPersonsPull("topic")
		f.apply(0)
		f.expectSummary("open topic ")
		f.ProtectMain(rules)
		f.apply(0)
		f.expectSummary("open topic success")
		f.up()
		f.rescan()
		f.openPersonsPull("later")
		f.awaitSummary("open topic success, open later success")
	}
	required := []string{"build", "pawl"}
	for name, rules := range map[string]world.Protection{
		"GitHub's protection": {Checks: required},
		"GitHub's rulesets":   {Checks: required, ByRuleset: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, _ := newForgeFixture(t, world.NewGitHub, pullRequestPolicy)
			check(f, rules)
		})
	}
	t.Run("Gitea", func(t *testing.T) {
		t.Parallel()
		f, _ := newForgeFixture(t, world.NewGitea, pullRequestPolicy)
		check(f, world.Protection{Checks: required})
	})
}

func TestAutoMergeJoinsTheMergeQueue(t *testing.T) {
	f, github := newGitHubFixture(t, autoMergePolicy)
	f.ProtectMain(world.Protection{Checks: []string{"pawl"}, Queue: true})
	f.apply(0)
	f.SetCheck(1, "build", world.Success)
	github.Enqueue(f.openPersonsPull("first"))
	f.expectApplyToPrint("it is in the merge queue")
	f.expectQueue(github.FakeForge, "2 success, 1 success")

	github.Enqueue(f.openPersonsPull("last"))
	f.CommitTo("main", "Hold it", world.Files{"pawl.yaml": heldPolicy})
	f.apply(0)
	f.expectQueue(github.FakeForge, "2 success, 3 success")

	f.CommitTo("main", "Go on", world.Files{"pawl.yaml": autoMergePolicy})
	f.apply(0)
	f.expectQueue(github.FakeForge, "2 success, 3 success, 1 success")

	github.FailInQueue(1)
	f.expectApplyToPrint("taken out of the merge queue (failed checks)")
	f.expectQueue(github.FakeForge, "2 success, 3 success")
}

func TestAutoMergeJoinsTheMergeTrain(t *testing.T) {
	t.Parallel()
	f, gitlab := newForgeFixture(t, world.NewGitLab, autoMergePolicy)
	f.ProtectMain(world.Protection{Checks: []string{"pawl"}, Queue: true})
	f.publish("1.4.9")
	f.apply(0)
	gitlab.RunPipeline(1, world.MergedResultsPipeline)
	f.expectApplyToPrint("it is in the merge queue")
	f.expectQueue(gitlab.FakeForge, "1")

	f.CommitTo("main", "Hold it", world.Files{"pawl.yaml": heldPolicy})
	f.apply(0)
	f.expectQueue(gitlab.FakeForge, "")
	if got := gitlab.MergeStatus(1); got != "ci_must_pass" {
		t.Errorf("the merge request is %s", got)
	}

	f.CommitTo("main", "Go on", world.Files{"pawl.yaml": autoMergePolicy})
	f.expectApplyToPrint("run a new pipeline")
	gitlab.RunPipeline(1, world.MergedResultsPipeline)
	f.apply(0)
	gitlab.MergeFirstInQueue()
	f.expectApplyToPrint("1.4.9")
	if f.latest().State != world.Merged {
		t.Errorf("the merge requests are %s", f.summary())
	}
}

func TestAutoMergeWaitsForAWorkflowWithoutCheckRuns(t *testing.T) {
	f, github := newGitHubFixture(t, autoMergePolicy, "pullRequests: {awaitChecks: 1ns}")
	f.apply(0)
	github.SetWorkflow(1, "in_progress", "")
	f.expectApplyToPrint("checks are running: a workflow (in progress)")
	github.SetWorkflow(1, "completed", "startup_failure")
	f.expectApplyToPrint("checks have failed: a workflow (startup failure)")
	github.SetWorkflow(1, "completed", "success")
	f.apply(0)
	f.expectSummary("merged 1.4.9 success")
}

// The proxy stands in for thousands of closed pull requests: Gitea's list of them never reaches Pawl's own.
func TestGiteaFindsAnOldDeclineWithoutListingClosedPullRequests(t *testing.T) {
	t.Parallel()
	f, gitea := newForgeFixture(t, world.NewGitea, pullRequestPolicy)
	target, err := url.Parse(gitea.URL)
	world.Must(t, err)
	proxy := world.NewServer(t, httputil.NewSingleHostReverseProxy(target))
	var pages atomic.Int32
	proxy.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if !strings.HasSuffix(request.URL.Path, "/pulls") || request.URL.Query().Get("state") != "closed" {
			next.ServeHTTP(w, request)
			return
		}
		pages.Add(1)
		w.Header().Set("X-Total-Count", "3000")
		_, _ = fmt.Fprint(w, "["+strings.Repeat("{},", 49)+"{}]")
	})
	f.writeConfig(strings.TrimSuffix(gitea.ConfigEntry(), "}") + fmt.Sprintf(", api: %q}", proxy.URL+"/api/v1"))
	applyAndExpect := func(summary string) {
		t.Helper()
		pages.Store(0)
		f.apply(0)
		f.expectSummary(summary)
		if pages.Load() >= 60 {
			t.Errorf("Pawl read %d pages of closed pull requests", pages.Load())
		}
	}
	f.publish("1.4.8")
	applyAndExpect("open 1.4.8 success")
	f.Merge(1, world.BySquash)
	f.publish("1.4.9")
	applyAndExpect("merged 1.4.8 success, open 1.4.9 success")
	f.Close(f.PullRequests()[1].Number) // the tracking issue has taken a number too
	applyAndExpect("merged 1.4.8 success, closed 1.4.9 success")
}

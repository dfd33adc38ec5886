//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestAGroupKeepsItsPullRequestWhenAMemberIsNoLongerDue(t *testing.T) {
	f, github := newGitHubFixture(t, "rules: [{delivery: pull-request, group: web}]")
	f.charts.Publish("cart", "2.0.0", "2.0.1")
	f.CommitTo("main", "Add the cart", world.Files{
		"clusters/prod/cart.yaml": world.HelmRelease("cart", "2.0.0", "chart=patch"),
	})
	f.apply(0)
	f.expectSummary("open Update web group to 1.4.9, 2.0.1 success")
	f.CommitTo("main", "Update the cart by hand", world.Files{
		"clusters/prod/cart.yaml": world.HelmRelease("cart", "2.0.1", "chart=patch"),
	})
	pushes := github.Count(world.PushSuffix)
	f.apply(0)
	f.expectSummary("open Update web group to 1.4.9 success")
	if github.Count(world.PushSuffix) != pushes+1 {
		t.Errorf("%d pushes, want 1", github.Count(world.PushSuffix)-pushes)
	}
}

func TestAFailedCreateGivesExactlyOnePullRequest(t *testing.T) {
	for name, isCarriedOut := range map[string]bool{"lost on the way there": false, "lost on the way back": true} {
		t.Run(name, func(t *testing.T) {
			f, github := newGitHubFixture(t, pullRequestPolicy)
			github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
				if request.Method != http.MethodPost || !strings.HasSuffix(request.URL.Path, "/pulls") {
					next.ServeHTTP(w, request)
					return
				}
				if isCarriedOut {
					next.ServeHTTP(httptest.NewRecorder(), request)
				}
				w.WriteHeader(http.StatusBadGateway)
			})
			if out := f.apply(1); !strings.Contains(out, "502") {
				t.Errorf("Pawl printed:\n%s", out)
			}
			github.Intercept(nil)
			f.apply(0)
			f.expectSummary("open 1.4.9 success")
		})
	}
}

func TestAnOutageLeavesThePullRequestUntouched(t *testing.T) {
	f, github := newGitHubFixture(t, pullRequestPolicy)
	f.apply(0)
	before := f.latest()
	f.charts.Intercept(world.Answer(http.StatusNotFound, ""))
	f.apply(1)
	f.charts.Intercept(nil)
	github.RateLimitUntil(time.Now().Add(time.Hour))
	if out := f.apply(1); !strings.Contains(out, "asked for no more requests until") {
		t.Errorf("Pawl printed:\n%s", out)
	}
	github.RateLimitUntil(time.Time{})
	f.CommitTo("main", "Break it", world.Files{
		"clusters/prod/shop.yaml":    "{HelmRelease",
		"clusters/staging/shop.yaml": "{HelmRelease",
	})
	f.apply(1)
	if !reflect.DeepEqual(f.latest(), before) || github.Count(world.PushSuffix) != 1 {
		t.Errorf("the pull request has become %+v", f.latest())
	}
}

func TestAPersonsWorkOnTheBranchSurvives(t *testing.T) {
	for name, editBranch := range map[string]func(*forgeFixture, *world.GitHub, string){
		"an amend that keeps the message": func(f *forgeFixture, _ *world.GitHub, branch string) {
			message := f.Git("log", "-1", "--format=%B", branch)
			amended := f.Git("commit-tree", "main^{tree}", "-p", "main", "-m", message)
			f.Git("update-ref", "refs/heads/"+branch, amended)
		},
		"a commit during Pawl's push": func(f *forgeFixture, github *world.GitHub, branch string) {
			github.BeforePush(func(int) { f.CommitTo(branch, "Mend the values", world.Files{"NOTES": "by a person"}) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, github := newGitHubFixture(t, pullRequestPolicy)
			f.apply(0)
			editBranch(f, github, f.latest().Head)
			f.publish("1.4.10")
			f.apply(0)
			f.apply(0)
			f.expectSummary("open 1.4.9 success")
			pull := f.latest()
			if f.Git("log", "-1", "--format=%cn", pull.Head) != "Platform team" || len(pull.Comments) != 1 {
				t.Errorf("the comments are %q, and the branch has:\n%s", pull.Comments, f.Git("log", pull.Head))
			}
		})
	}
}

func TestACommitForcedOffTheBaseIsNotBroughtBack(t *testing.T) {
	f, _ := newGitHubFixture(t, pullRequestPolicy)
	f.CommitTo("main", "Add a password", world.Files{"NOTES": "oops"})
	f.apply(0)
	f.Git("update-ref", "refs/heads/main", "main~")
	f.apply(0)
	if got := f.Git("log", "--format=%s", "main.."+f.latest().Head); got != "Update shop chart to 1.4.9" {
		t.Errorf("a merge would bring:\n%s", got)
	}
}

func TestDeclinesAndForksAmongManyPullRequests(t *testing.T) {
	check := func(t *testing.T, f *forgeFixture, forge *world.FakeForge) {
		t.Helper()
		f.publish("1.4.8")
		f.apply(0)
		first := f.latest()
		f.Close(first.Number)
		forge.AddUnrelatedPullRequests(350, world.Closed)
		forge.AddForkPullRequest(first.Head, first.Title, first.Body)
		count := len(f.PullRequests())
		f.apply(0)
		if len(f.PullRequests()) != count {
			t.Fatalf("the declined version is proposed again:\n%s", f.output())
		}
		f.publish("1.4.9")
		f.apply(0)
		forge.AddUnrelatedPullRequests(150, world.Open)
		out := f.apply(0)
		if !strings.Contains(out, fmt.Sprintf("waits for pull request %d ", f.PullRequests()[count].Number)) {
			t.Errorf("Pawl printed:\n%s", out)
		}
	}
	t.Run("GitHub", func(t *testing.T) {
		t.Parallel()
		f, github := newForgeFixture(t, world.NewGitHub, pullRequestPolicy)
		check(t, f, github.FakeForge)
	})
	t.Run("GitLab", func(t *testing.T) {
		t.Parallel()
		f, gitlab := newForgeFixture(t, world.NewGitLab, pullRequestPolicy)
		check(t, f, gitlab.FakeForge)
	})
}

func TestABranchThatCannotBeUpdatedFailsItsStatus(t *testing.T) {
	f, github := newGitHubFixture(t, pullRequestPolicy)
	f.apply(0)
	f.CommitTo("main", "Hold prod", world.Files{
		"pawl.yaml": "rules: [{delivery: pull-request}, {match: {cluster: prod}, hold: Incident}]",
	})
	github.Protect("no forced pushes")
	f.apply(1)
	f.expectSummary("open 1.4.9 failure")
	github.Protect("")
	f.apply(0)
	f.expectSummary("open 1.4.9 success")
}

func TestGitRetriesWithoutARejectedForgeToken(t *testing.T) {
	f, github := newGitHubFixture(t, "")
	f.writeConfig(strings.Replace(github.ConfigEntry(), github.Token, "expired", 1))
	if out := f.apply(1); !strings.Contains(out, "with the token of the forge") {
		t.Errorf("Pawl printed:\n%s", out)
	}
	// From here on the repository accepts a request with no login, and still refuses the expired token.
	github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if _, _, hasLogin := request.BasicAuth(); !hasLogin {
			request.SetBasicAuth("anybody", github.Token)
		}
		next.ServeHTTP(w, request)
	})
	f.apply(0)
	if len(f.Subjects()) != 2 {
		t.Errorf("the commits are %q", f.Subjects())
	}
}

// A squash merge drops Pawl's trailers, so git alone does not show that an earlier store existed.
func TestALostStoreIsDetectedFromPullRequests(t *testing.T) {
	f, _ := newGitHubFixture(t, autoMergePolicy, "interval: 100h")
	first, pawl := f.up()
	f.awaitSummary("open 1.4.9 success")
	f.Merge(1, world.BySquash)
	pawl("suspend")
	first.Stop()
	f.publish("1.4.10")
	_, pawl = f.up()
	f.rescan()
	if !strings.Contains(f.output(), "suspensions may be lost") {
		t.Fatalf("Pawl printed:\n%s", f.output())
	}
	f.expectSummary("merged 1.4.9 success")
	pawl("resume")
	f.expectSummary("merged 1.4.9 success, open 1.4.10 success")
}

func TestScanWaitsForAPullRequestThatACommitOutdates(t *testing.T) {
	f, _ := newGitHubFixture(t, "rules: [{match: {cluster: prod}, delivery: pull-request}]", "interval: 100h")
	f.up()
	f.awaitSummary("open 1.4.9 success")
	f.publish("1.4.10")
	f.rescan()
	if !containsAll(f.output(), "Pushed 1 commit", "/pull/1  Update shop chart to 1.4.10") {
		t.Errorf("Pawl printed:\n%s", f.output())
	}
}

func TestEachWaveHasItsPullRequestAndARevertHolds(t *testing.T) {
	f, _ := newGitHubFixture(t, pullRequestPolicy+"waves: [{name: staging, match: {cluster: staging}}, {name: prod}]")
	f.apply(0)
	f.expectSummary("open 1.4.9 in staging success")
	f.Merge(1, world.BySquash)
	f.apply(0)
	f.expectSummary("merged 1.4.9 in staging success, open 1.4.9 in prod success")
	f.CommitTo("main", "Go back", world.Files{
		"clusters/staging/shop.yaml": world.HelmRelease("shop", "1.4.2", "chart=~1.4"),
	})
	f.apply(0)
	f.expectSummary("merged 1.4.9 in staging success, open 1.4.9 in prod failure")
	if !strings.Contains(f.latest().Checks["pawl"].Description, "1.4.9 is quarantined") {
		t.Errorf("the status is %v", f.latest().Checks)
	}
}

func TestARollbackIsDeliveredByPullRequest(t *testing.T) {
	f, _ := newGitHubFixture(t, pullRequestPolicy, "interval: 100h")
	_, pawl := f.up()
	f.awaitSummary("open 1.4.9 success")
	// A control command waits only for the pull requests that a scan has listed.
	f.rescan()
	pawl("suspend")
	f.expectSummary("open 1.4.9 failure")
	pawl("resume")
	f.expectSummary("open 1.4.9 success")
	f.Merge(1, world.ByRebase)
	f.awaitOutput("current  shop  1.4.9")
	pawl("rollback", "shop")
	f.expectSummary("merged 1.4.9 success, open Roll back shop chart to 1.4.2 success")
	if !strings.Contains(f.output(), "/pull/2") {
		t.Errorf("Pawl printed:\n%s", f.output())
	}
	f.Merge(2, world.BySquash)
	f.awaitOutput("1.4.9 is quarantined")
}

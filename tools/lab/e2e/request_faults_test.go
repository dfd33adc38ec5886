//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// onGitHub has 1.4.9 published.
func onGitHub(t *testing.T, policy string, settings ...string) (*review, *world.GitHub) {
	t.Helper()
	t.Parallel()
	r, github := newReview(t, world.NewGitHub, policy, settings...)
	r.publish("1.4.9")
	return r, github
}

func (r *review) has(summary string) {
	r.t.Helper()
	if got := r.summary(); got != summary {
		r.t.Fatalf("the requests are %q, want %q; Pawl said:\n%s", got, summary, r.output())
	}
}

// up has each nudge go to an installation with an empty store, and returns that with its admin client.
func (r *review) up() (*world.Process, func(args ...string)) {
	t := r.t
	up := world.Start(t, world.Env(t.TempDir()), filepath.Join(bin, "pawl"), "up", "--config", r.config, "--listen", "127.0.0.1:0")
	pawl := func(args ...string) {
		result := world.Run(t, bin, filepath.Join(bin, "pawl"), append(args, "--server", up.Address(t, "api"))...)
		r.output = func() string { return result.Stdout + result.Stderr }
		if result.Code != 0 {
			t.Fatalf("pawl %s:\n%s", args, r.output())
		}
	}
	r.nudge = func() { pawl("scan", "--wait") }
	return up, pawl
}

func TestAGroupWithAMemberThatIsNoLongerDueKeepsItsRequest(t *testing.T) {
	r, github := onGitHub(t, "rules: [{delivery: pull-request, group: web}]")
	r.charts.Publish("cart", "2.0.0", "2.0.1")
	r.CommitTo("main", "Add the cart", world.Files{"clusters/prod/cart.yaml": world.HelmRelease("cart", "2.0.0", "chart=patch")})
	r.apply(0)
	r.has("open Update web group to 1.4.9, 2.0.1 success")
	r.CommitTo("main", "Update the cart by hand", world.Files{"clusters/prod/cart.yaml": world.HelmRelease("cart", "2.0.1", "chart=patch")})
	pushes := github.Count(world.PushSuffix)
	r.apply(0)
	r.has("open Update web group to 1.4.9 success")
	if github.Count(world.PushSuffix) != pushes+1 {
		t.Errorf("%d pushes, want 1", github.Count(world.PushSuffix)-pushes)
	}
}

func TestAFailedCreateGivesExactlyOneRequest(t *testing.T) {
	for name, isCarriedOut := range map[string]bool{"lost on the way there": false, "lost on the way back": true} {
		t.Run(name, func(t *testing.T) {
			r, github := onGitHub(t, byRequest)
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
			if out := r.apply(1); !strings.Contains(out, "502") {
				t.Errorf("it said:\n%s", out)
			}
			github.Intercept(nil)
			r.apply(0)
			r.has("open 1.4.9 success")
		})
	}
}

func TestAnOutageLeavesTheRequestUntouched(t *testing.T) {
	r, github := onGitHub(t, byRequest)
	r.apply(0)
	before := r.last()
	r.charts.Intercept(world.Answer(http.StatusNotFound, ""))
	r.apply(1)
	r.charts.Intercept(nil)
	github.LimitUntil(time.Now().Add(time.Hour))
	if out := r.apply(1); !strings.Contains(out, "asked for no more requests until") {
		t.Errorf("it said:\n%s", out)
	}
	github.LimitUntil(time.Time{})
	r.CommitTo("main", "Break it", world.Files{"clusters/prod/shop.yaml": "{HelmRelease", "clusters/staging/shop.yaml": "{HelmRelease"})
	r.apply(1)
	if !reflect.DeepEqual(r.last(), before) || github.Count(world.PushSuffix) != 1 {
		t.Errorf("it has become %+v", r.last())
	}
}

func TestAPersonsWorkOnTheBranchSurvives(t *testing.T) {
	for name, meddle := range map[string]func(*review, *world.GitHub, string){
		"an amend that keeps the message": func(r *review, _ *world.GitHub, branch string) {
			amended := r.Git("commit-tree", "main^{tree}", "-p", "main", "-m", r.Git("log", "-1", "--format=%B", branch))
			r.Git("update-ref", "refs/heads/"+branch, amended)
		},
		"a commit during Pawl's push": func(r *review, github *world.GitHub, branch string) {
			github.BeforePush(func(int) { r.CommitTo(branch, "Mend the values", world.Files{"NOTES": "by a person"}) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, github := onGitHub(t, byRequest)
			r.apply(0)
			meddle(r, github, r.last().Head)
			r.publish("1.4.10")
			r.apply(0)
			r.apply(0)
			r.has("open 1.4.9 success")
			if r.Git("log", "-1", "--format=%cn", r.last().Head) != "Platform team" || len(r.last().Comments) != 1 {
				t.Errorf("the comments are %q, and the branch has:\n%s", r.last().Comments, r.Git("log", r.last().Head))
			}
		})
	}
}

func TestAForcedBaseIsNotBroughtBack(t *testing.T) {
	r, _ := onGitHub(t, byRequest)
	r.CommitTo("main", "Add a password", world.Files{"NOTES": "oops"})
	r.apply(0)
	r.Git("update-ref", "refs/heads/main", "main~")
	r.apply(0)
	if got := r.Git("log", "--format=%s", "main.."+r.last().Head); got != "Update shop chart to 1.4.9" {
		t.Errorf("a merge would bring:\n%s", got)
	}
}

func TestDeclinesAndForksInACrowd(t *testing.T) {
	check := func(t *testing.T, r *review, forge *world.StandIn) {
		t.Helper()
		r.publish("1.4.8")
		r.apply(0)
		first := r.last()
		r.Close(first.Number)
		forge.Crowd(350, world.Closed)
		forge.Fork(first.Head, first.Title, first.Body)
		count := len(r.Requests())
		r.apply(0)
		if len(r.Requests()) != count {
			t.Fatalf("the declined version is proposed again:\n%s", r.output())
		}
		r.publish("1.4.9")
		r.apply(0)
		forge.Crowd(150, world.Open)
		if out := r.apply(0); !strings.Contains(out, fmt.Sprintf("waits for pull request %d ", r.Requests()[count].Number)) {
			t.Errorf("it said:\n%s", out)
		}
	}
	t.Run("GitHub", func(t *testing.T) {
		t.Parallel()
		r, github := newReview(t, world.NewGitHub, byRequest)
		check(t, r, github.StandIn)
	})
	t.Run("GitLab", func(t *testing.T) {
		t.Parallel()
		r, gitlab := newReview(t, world.NewGitLab, byRequest)
		check(t, r, gitlab.StandIn)
	})
}

const automatic = "rules: [{delivery: pull-request, autoMerge: true}]\n"

func TestAutoMergeNeedsItsWindow(t *testing.T) {
	closed := fmt.Sprintf("rules: [{delivery: pull-request, autoMerge: true, window: 0 %d * * * for 1h}]", (time.Now().UTC().Hour()+12)%24)
	r, _ := onGitHub(t, closed, "pullRequests: {awaitChecks: 1ns}")
	r.apply(0)
	r.apply(0)
	r.has("open 1.4.9 failure")
	if !strings.HasPrefix(r.last().Checks["pawl"].Description, "Waits for the window") {
		t.Errorf("the status is %v", r.last().Checks)
	}
	r.CommitTo("main", "Drop the window", world.Files{"pawl.yaml": automatic})
	r.apply(0)
	r.has("merged 1.4.9 success")
}

func TestAutoMergeAwaitsChecksAndProtection(t *testing.T) {
	r, _ := onGitHub(t, automatic)
	r.ProtectMain(world.Protection{Checks: []string{"pawl", "build"}, UpToDate: true})
	for _, step := range []struct {
		do   func()
		says string
	}{
		{func() {}, "opened"},
		{func() {}, "it has no checks yet"},
		{func() { r.SetCheck(1, "lint", world.Success) }, "the forge will not merge it"},
		{func() { r.SetCheck(1, "build", world.Pending) }, "checks are running: build"},
		{func() {
			r.SetCheck(1, "build", world.Success)
			r.CommitTo("main", "Add a note", world.Files{"NOTES": "unrelated"})
		}, "it was rebuilt on the tip"},
		{func() { r.SetCheck(1, "build", world.Success) }, "merged  "},
	} {
		step.do()
		if !strings.Contains(r.apply(0), step.says) {
			t.Fatalf("it said:\n%s\nwant: %s", r.output(), step.says)
		}
	}
	if branches := r.Git("branch", "--format=%(refname:short)"); branches != "main" {
		t.Errorf("the branches are %q", branches)
	}
}

func TestAutoMergeNeedsFreshGrounds(t *testing.T) {
	r, github := onGitHub(t, automatic)
	r.apply(0)
	r.SetCheck(1, "build", world.Success)
	var once sync.Once
	github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/check-runs") {
			once.Do(func() {
				r.CommitTo("main", "Hold it", world.Files{"pawl.yaml": "rules: [{delivery: pull-request, autoMerge: true, hold: Incident}]"})
			})
		}
		next.ServeHTTP(w, request)
	})
	r.apply(0)
	r.has("open 1.4.9 failure")
}

func TestAJobNamedLikePawlsStatusCounts(t *testing.T) {
	r, _ := onGitHub(t, automatic)
	r.apply(0)
	r.SetCheck(1, "build", world.Success)
	r.SetCheck(1, "pawl", world.Failure)
	if out := r.apply(0); r.last().State != world.Open || !strings.Contains(out, "checks have failed: pawl") {
		t.Errorf("it said:\n%s", out)
	}
}

// The seal needs no key, so anybody who may push a branch can make one.
func TestASealDoesNotGetOtherFilesMerged(t *testing.T) {
	r, _ := onGitHub(t, automatic, "pullRequests: {awaitChecks: 1ns}")
	r.apply(0)
	branch := r.last().Head
	message, seal, _ := strings.Cut(r.Git("log", "-1", "--format=%B", branch), "Pawl-Seal: ")
	r.CommitTo(branch, "Add a file", world.Files{"EXTRA": "not reviewed"})
	tree := r.tipOf(branch + "^{tree}")
	edits := strings.Fields(seal)[0]
	sum := sha256.Sum256([]byte(strings.Join([]string{r.tipOf("main"), tree, message, edits}, "\x00")))
	r.Git("update-ref", "refs/heads/"+branch, r.Git("commit-tree", tree, "-p", "main", "-m", fmt.Sprintf("%sPawl-Seal: %s %x", message, edits, sum[:10])))
	r.expect("merged 1.4.9 success")
	if files := r.Git("ls-tree", "--name-only", "main"); strings.Contains(files, "EXTRA") {
		t.Errorf("main has:\n%s", files)
	}
}

func TestARetargetedRequestIsNotMerged(t *testing.T) {
	r, github := onGitHub(t, automatic, "interval: 100h")
	r.CommitTo("release", "Branch off", world.Files{"NOTES": "another branch"})
	before := r.tipOf("release")
	r.up()
	r.expect("open 1.4.9 success")
	github.Retarget(1, "release")
	r.SetCheck(1, "build", world.Success)
	r.nudge()
	if r.tipOf("release") != before {
		t.Fatalf("it was merged into release:\n%s", r.output())
	}
	r.expect("open 1.4.9 .*, .* 1.4.9 success")
}

func TestABranchThatCannotBeUpdatedFailsItsStatus(t *testing.T) {
	r, github := onGitHub(t, byRequest)
	r.apply(0)
	r.CommitTo("main", "Hold prod", world.Files{"pawl.yaml": "rules: [{delivery: pull-request}, {match: {cluster: prod}, hold: Incident}]"})
	github.Protect("no forced pushes")
	r.apply(1)
	r.has("open 1.4.9 failure")
	github.Protect("")
	r.apply(0)
	r.has("open 1.4.9 success")
}

func TestGitLogsInWithoutAForgeTokenThatDoesNotServe(t *testing.T) {
	r, github := onGitHub(t, "")
	r.configure(strings.Replace(github.Entry(), github.Token, "expired", 1))
	if out := r.apply(1); !strings.Contains(out, "with the token of the forge") {
		t.Errorf("it said:\n%s", out)
	}
	// Now the repository is open to all but that token.
	github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if _, _, hasLogin := request.BasicAuth(); !hasLogin {
			request.SetBasicAuth("anybody", github.Token)
		}
		next.ServeHTTP(w, request)
	})
	r.apply(0)
	if len(r.Subjects()) != 2 || github.Spent() != 0 {
		t.Errorf("the commits are %q, after %d calls of the API", r.Subjects(), github.Spent())
	}
}

// A squash keeps no trailer, so git alone does not tell of the earlier store.
func TestALostStoreIsFoundOutFromRequests(t *testing.T) {
	r, _ := onGitHub(t, automatic, "interval: 100h")
	first, pawl := r.up()
	r.expect("open 1.4.9 success")
	r.Merge(1, world.BySquash)
	pawl("suspend")
	first.Stop()
	r.publish("1.4.10")
	_, pawl = r.up()
	r.nudge()
	if !strings.Contains(r.output(), "suspensions may be lost") {
		t.Fatalf("it said:\n%s", r.output())
	}
	r.has("merged 1.4.9 success")
	pawl("resume")
	r.has("merged 1.4.9 success, open 1.4.10 success")
}

func TestScanWaitsForARequestThatACommitOutdates(t *testing.T) {
	r, _ := onGitHub(t, "rules: [{match: {cluster: prod}, delivery: pull-request}]", "interval: 100h")
	r.up()
	r.expect("open 1.4.9 success")
	r.publish("1.4.10")
	r.nudge()
	if !strings.Contains(r.output(), "Pushed 1 commit") || !strings.Contains(r.output(), "/pull/1  Update shop chart to 1.4.10") {
		t.Errorf("it said:\n%s", r.output())
	}
}

func TestEachWaveHasItsRequestAndARevertHolds(t *testing.T) {
	r, _ := onGitHub(t, byRequest+"waves: [{name: staging, match: {cluster: staging}}, {name: prod}]")
	r.apply(0)
	r.has("open 1.4.9 in staging success")
	r.Merge(1, world.BySquash)
	r.apply(0)
	r.has("merged 1.4.9 in staging success, open 1.4.9 in prod success")
	r.CommitTo("main", "Go back", world.Files{"clusters/staging/shop.yaml": world.HelmRelease("shop", "1.4.2", "chart=~1.4")})
	r.apply(0)
	r.has("merged 1.4.9 in staging success, open 1.4.9 in prod failure")
	if !strings.Contains(r.last().Checks["pawl"].Description, "1.4.9 is quarantined") {
		t.Errorf("the status is %v", r.last().Checks)
	}
}

func TestARollbackGoesByRequest(t *testing.T) {
	r, _ := onGitHub(t, byRequest, "interval: 100h")
	_, pawl := r.up()
	r.expect("open 1.4.9 success")
	// A control waits only for the requests that a scan has listed.
	r.nudge()
	pawl("suspend")
	r.has("open 1.4.9 failure")
	pawl("resume")
	r.has("open 1.4.9 success")
	r.Merge(1, world.ByRebase)
	r.says("current  shop  1.4.9")
	pawl("rollback", "shop")
	r.has("merged 1.4.9 success, open Roll back shop chart to 1.4.2 success")
	if !strings.Contains(r.output(), "/pull/2") {
		t.Errorf("it said:\n%s", r.output())
	}
	r.Merge(2, world.BySquash)
	r.says("1.4.9 is quarantined")
}

//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const autoMergePolicy = "rules: [{delivery: pull-request, autoMerge: true}]\n"

func TestAutoMergeNeedsItsWindow(t *testing.T) {
	distantHour := (time.Now().UTC().Hour() + 12) % 24
	policy := fmt.Sprintf("rules: [{delivery: pull-request, autoMerge: true, window: 0 %d * * * for 1h}]", distantHour)
	f, _ := newGitHubFixture(t, policy, "pullRequests: {awaitChecks: 1ns}")
	f.apply(0)
	f.apply(0)
	f.expectSummary("open 1.4.9 failure")
	if !strings.HasPrefix(f.latest().Checks["pawl"].Description, "Waits for the window") {
		t.Errorf("the status is %v", f.latest().Checks)
	}
	f.CommitTo("main", "Drop the window", world.Files{"pawl.yaml": autoMergePolicy})
	f.apply(0)
	f.expectSummary("merged 1.4.9 success")
}

func TestAutoMergeAwaitsChecksAndProtection(t *testing.T) {
	f, _ := newGitHubFixture(t, autoMergePolicy)
	f.ProtectMain(world.Protection{Checks: []string{"pawl", "build"}, UpToDate: true})
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() {}, "opened"},
		{func() {}, "it has no checks yet"},
		{func() { f.SetCheck(1, "lint", world.Success) }, "the forge will not merge it"},
		{func() { f.SetCheck(1, "build", world.Pending) }, "checks are running: build"},
		{func() {
			f.SetCheck(1, "build", world.Success)
			f.CommitTo("main", "Add a note", world.Files{"NOTES": "unrelated"})
		}, "its branch was rebuilt on the tip"},
		{func() { f.SetCheck(1, "build", world.Success) }, "merged  "},
	} {
		step.do()
		if !strings.Contains(f.apply(0), step.want) {
			t.Fatalf("Pawl printed:\n%s\nwant: %s", f.output(), step.want)
		}
	}
	if branches := f.Git("branch", "--format=%(refname:short)"); branches != "main" {
		t.Errorf("the branches are %q", branches)
	}
}

func TestAutoMergeRechecksPreconditions(t *testing.T) {
	f, github := newGitHubFixture(t, autoMergePolicy)
	f.apply(0)
	f.SetCheck(1, "build", world.Success)
	var once sync.Once
	github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/check-runs") {
			once.Do(func() {
				f.CommitTo("main", "Hold it", world.Files{
					"pawl.yaml": "rules: [{delivery: pull-request, autoMerge: true, hold: Incident}]",
				})
			})
		}
		next.ServeHTTP(w, request)
	})
	f.apply(0)
	f.expectSummary("open 1.4.9 failure")
}

func TestAJobNamedLikePawlsStatusCounts(t *testing.T) {
	f, _ := newGitHubFixture(t, autoMergePolicy)
	f.apply(0)
	f.SetCheck(1, "build", world.Success)
	f.SetCheck(1, "pawl", world.Failure)
	if out := f.apply(0); f.latest().State != world.Open || !strings.Contains(out, "checks have failed: pawl") {
		t.Errorf("Pawl printed:\n%s", out)
	}
}

// The Pawl-Seal trailer is a hash with no key, so anybody who may push to the branch can forge a valid seal.
func TestASealDoesNotGetOtherFilesMerged(t *testing.T) {
	f, _ := newGitHubFixture(t, autoMergePolicy, "pullRequests: {awaitChecks: 1ns}")
	f.apply(0)
	branch := f.latest().Head
	message, seal, _ := strings.Cut(f.Git("log", "-1", "--format=%B", branch), "Pawl-Seal: ")
	f.CommitTo(branch, "Add a file", world.Files{"EXTRA": "not reviewed"})
	tree := f.tipOf(branch + "^{tree}")
	edits := strings.Fields(seal)[0]
	sum := sha256.Sum256([]byte(strings.Join([]string{f.tipOf("main"), tree, message, edits}, "\x00")))
	sealedMessage := fmt.Sprintf("%sPawl-Seal: %s %x", message, edits, sum[:10])
	forged := f.Git("commit-tree", tree, "-p", "main", "-m", sealedMessage)
	f.Git("update-ref", "refs/heads/"+branch, forged)
	f.awaitSummary("merged 1.4.9 success")
	if files := f.Git("ls-tree", "--name-only", "main"); strings.Contains(files, "EXTRA") {
		t.Errorf("main has:\n%s", files)
	}
}

func TestARetargetedPullRequestIsNotMerged(t *testing.T) {
	f, github := newGitHubFixture(t, autoMergePolicy, "interval: 100h")
	f.CommitTo("release", "Branch off", world.Files{"NOTES": "another branch"})
	before := f.tipOf("release")
	f.up()
	f.awaitSummary("open 1.4.9 success")
	github.Retarget(1, "release")
	f.SetCheck(1, "build", world.Success)
	f.rescan()
	if f.tipOf("release") != before {
		t.Fatalf("the pull request was merged into release:\n%s", f.output())
	}
	f.awaitSummary("open 1.4.9 .*, .* 1.4.9 success")
}

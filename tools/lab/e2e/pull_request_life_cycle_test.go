//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const labelAndReviewerSettings = "pullRequests: {labels: [dependencies], reviewers: [" + world.ForgeReviewer + "]}"

// testLifeCycle takes pull requests through opening, updating, merging, declining, editing by a person and merging
// automatically. publish must publish a version of shop, and notify Pawl of the version if rescan does not scan.
func (f *forgeFixture) testLifeCycle(publish func(version string)) {
	t := f.t
	f.ProtectMain(world.Protection{})
	publish("1.4.3")
	f.awaitSummary("open 1.4.3 success")
	f.await("the pull request has its label and its reviewer", func() bool {
		pull := f.latest()
		return slices.Equal(pull.Labels, []string{"dependencies"}) &&
			slices.Equal(pull.Reviewers, []string{world.ForgeReviewer})
	})

	branch := f.latest().Head
	before := f.tipOf(f.latest().Head)
	f.CommitTo("main", "Add a note", world.Files{"NOTES": "unrelated"})
	f.awaitOutput("waits for pull request")
	if f.tipOf(branch) != before {
		t.Error("an unrelated commit had the branch pushed again")
	}
	publish("1.4.4")
	f.awaitSummary("open 1.4.4 success")
	if got := f.Git("log", "--format=%s", "main.."+branch); got != "Update shop chart to 1.4.4" {
		t.Errorf("the branch has %q", got)
	}

	// done is the pattern for the pull requests that are merged or closed so far.
	done := ""
	for i, method := range []world.MergeMethod{world.ByMerge, world.BySquash, world.ByRebase} {
		version := fmt.Sprint("1.4.", 4+i)
		if i > 0 {
			publish(version)
		}
		f.awaitSummary(done + "open " + version + " success")
		f.Merge(f.latest().Number, method)
		f.awaitOutput("current  shop  " + version)
		done += "merged " + version + ` \w*, `
	}

	publish("1.4.7")
	f.awaitSummary(done + "open 1.4.7 success")
	f.Close(f.latest().Number)
	f.awaitOutput("1.4.7 is declined")
	f.Reopen(f.latest().Number)
	f.awaitOutput("1.4.7 waits for pull request")
	f.Close(f.latest().Number)
	f.awaitOutput("1.4.7 is declined")
	done += `closed 1.4.7 \w*, `

	publish("1.4.8")
	f.awaitSummary(done + "open 1.4.8 success")
	f.CommitTo(branch, "Mend the values", world.Files{"NOTES": "by a person"})
	edited := f.tipOf(branch)
	publish("1.4.9")
	f.awaitOutput("1.4.9 waits for pull request")
	f.awaitOutput("has a person's commits, so Pawl no longer updates it")
	f.awaitSummary(done + "open 1.4.8 success")
	if len(f.latest().Comments) != 1 {
		t.Errorf("the comments are %q, want one", f.latest().Comments)
	}
	f.Close(f.latest().Number)
	done += `closed 1.4.8 \w*, `
	f.awaitSummary(done + "open 1.4.9 success")
	if f.tipOf(branch) != edited || f.latest().Head != branch+".2" {
		t.Errorf("the person's branch is at %s, want %s, and the new pull request is on %s",
			f.tipOf(branch), edited, f.latest().Head)
	}

	// A pull request that Pawl itself closes does not decline its version.
	f.CommitTo("main", "Skip it", world.Files{"pawl.yaml": "rules: [{delivery: pull-request, skip: 1.4.9}]"})
	done += `closed 1.4.9 \w*`
	f.awaitSummary(done)
	f.CommitTo("main", "Take it", world.Files{"pawl.yaml": "rules: [{delivery: pull-request, autoMerge: true}]"})
	f.awaitSummary(done + ", open 1.4.9 success")
	f.SetCheck(f.latest().Number, "build", world.Failure)
	f.awaitOutput("checks have failed: build")
	f.SetCheck(f.latest().Number, "build", world.Success)
	f.awaitSummary(done + `, merged 1.4.9 \w*`)
	if got := f.File("clusters/prod/shop.yaml") + "\n"; got != world.HelmRelease("shop", "1.4.9", "chart=~1.4") {
		t.Errorf("main has:\n%s", got)
	}
}

func TestLifeCycleOfPullRequestsWithApply(t *testing.T) {
	t.Run("GitHub App", func(t *testing.T) {
		t.Parallel()
		f, github := newForgeFixture(t, world.NewGitHub, pullRequestPolicy)
		f.writeConfig(github.AppConfigEntry(), labelAndReviewerSettings)
		f.testLifeCycle(f.publish)
	})
	t.Run("GitLab", func(t *testing.T) {
		t.Parallel()
		f, _ := newForgeFixture(t, world.NewGitLab, pullRequestPolicy, labelAndReviewerSettings)
		f.testLifeCycle(f.publish)
	})
	t.Run("Gitea", func(t *testing.T) {
		t.Parallel()
		skipUnlessInstalled(t, "gitea")
		f, _ := newForgeFixture(t, world.NewGitea, pullRequestPolicy, labelAndReviewerSettings)
		f.testLifeCycle(f.publish)
	})
}

// No scan is scheduled during this test, so Pawl must learn of everything that people do from Gitea's webhook.
func TestLifeCycleOfPullRequestsByWebhook(t *testing.T) {
	t.Parallel()
	skipUnlessInstalled(t, "gitea")
	f, gitea := newForgeFixture(t, world.NewGitea, pullRequestPolicy, labelAndReviewerSettings, "interval: 100h",
		"webhooks: [{name: git, kind: gitea, secret: s3cret}, {name: charts, kind: generic, secret: s3cret}]")
	up := startPawlUp(t, t.TempDir(), "--config", f.config, "--listen", anyPort, "--http", anyPort)
	hooks := "http://" + up.Address(t, "http") + "/hooks/"
	gitea.AddWebhook(hooks+"git", "s3cret")
	f.rescan = func() {}
	f.output = func() string {
		address := up.Address(t, "api")
		return runClient(t, address, "plan").Stdout + runClient(t, address, "status").Stdout
	}
	f.testLifeCycle(func(version string) {
		f.publish(version)
		body := strings.NewReader(`{"sources": ["shop"]}`)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, hooks+"charts", body)
		world.Must(t, err)
		request.Header.Set("Authorization", "Bearer s3cret")
		response, err := http.DefaultClient.Do(request)
		world.Must(t, err)
		world.Must(t, response.Body.Close())
	})
	if warnings := regexp.MustCompile(".*level=WARN.*").FindAllString(up.Log(), -1); len(warnings) > 0 {
		t.Errorf("Pawl logged warnings:\n%s", strings.Join(warnings, "\n"))
	}
}

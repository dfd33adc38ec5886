//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// review is a fleet on a forge whose main takes only pull requests.
type review struct {
	world.Forge
	t      *testing.T
	charts *world.Charts
	config string
	// nudge has Pawl look again.
	nudge func()
	// output is what Pawl last said.
	output func() string
}

const byRequest = "rules: [{delivery: pull-request}]\n"

// newReview runs pawl apply at each nudge, with nothing remembered.
func newReview[F world.Forge](t *testing.T, start func(world.T, world.Files) F, policy string, settings ...string) (*review, F) {
	t.Helper()
	r := &review{t: t, charts: world.NewCharts(t), config: filepath.Join(t.TempDir(), "config.yaml")}
	r.charts.Publish("shop", "1.4.2")
	fleet := world.Shop(r.charts.URL)
	fleet["pawl.yaml"] = policy
	forge := start(t, fleet)
	r.Forge = forge
	r.configure(forge.Entry(), settings...)
	r.nudge = func() { r.apply(0) }
	return r, forge
}

func (r *review) configure(entry string, settings ...string) {
	config := fmt.Sprintf("repositories: [%q]\nforges: [%s]\n%s\n", r.GitURL(), entry, strings.Join(settings, "\n"))
	world.Files{filepath.Base(r.config): config}.Write(r.t, filepath.Dir(r.config))
}

func (r *review) apply(code int) string {
	r.t.Helper()
	result := world.Run(r.t, bin, filepath.Join(bin, "pawl"), "apply", "--config", r.config)
	r.output = func() string { return result.Stdout + result.Stderr }
	if result.Code != code {
		r.t.Fatalf("pawl apply exited %d, want %d:\n%s", result.Code, code, r.output())
	}
	return r.output()
}

func (r *review) summary() string {
	var lines []string
	for _, each := range r.Requests() {
		lines = append(lines, fmt.Sprintf("%s %s %s", each.State, strings.TrimPrefix(each.Title, "Update shop chart to "), each.Checks["pawl"].State))
	}
	return strings.Join(lines, ", ")
}

// await nudges Pawl until something is so, as Gitea takes in a push some time after it.
func (r *review) await(what string, isSo func() bool) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the requests are %s; Pawl said:\n%s", r.summary(), r.output())
		}
	}()
	world.Await(r.t, what, func() bool {
		r.nudge()
		return isSo()
	})
}

func (r *review) expect(pattern string) {
	r.t.Helper()
	r.await("the requests are "+pattern, func() bool { return regexp.MustCompile("^" + pattern + "$").MatchString(r.summary()) })
}

func (r *review) last() world.PullRequest {
	all := r.Requests()
	return all[len(all)-1]
}

func (r *review) says(words string) {
	r.t.Helper()
	r.await("Pawl says "+words, func() bool { return strings.Contains(r.output(), words) })
}

func (r *review) tipOf(branch string) string { return r.Git("rev-parse", branch) }

const assigned = "pullRequests: {labels: [dependencies], reviewers: [" + world.ForgeReviewer + "]}"

// lifeCycle publishes through publish, which makes it known to Pawl.
func (r *review) lifeCycle(publish func(version string)) {
	t := r.t
	r.ProtectMain(world.Protection{})
	publish("1.4.3")
	r.expect("open 1.4.3 success")
	r.await("it is assigned", func() bool {
		return slices.Equal(r.last().Labels, []string{"dependencies"}) && slices.Equal(r.last().Reviewers, []string{world.ForgeReviewer})
	})

	branch := r.last().Head
	before := r.tipOf(r.last().Head)
	r.CommitTo("main", "Add a note", world.Files{"NOTES": "unrelated"})
	r.says("waits for pull request")
	if r.tipOf(branch) != before {
		t.Error("an unrelated commit had the branch pushed again")
	}
	publish("1.4.4")
	r.expect("open 1.4.4 success")
	if got := r.Git("log", "--format=%s", "main.."+branch); got != "Update shop chart to 1.4.4" {
		t.Errorf("the branch has %q", got)
	}

	done := ""
	for i, method := range []world.MergeMethod{world.ByMerge, world.BySquash, world.ByRebase} {
		version := fmt.Sprint("1.4.", 4+i)
		if i > 0 {
			publish(version)
		}
		r.expect(done + "open " + version + " success")
		r.Merge(r.last().Number, method)
		r.says("current  shop  " + version)
		done += "merged " + version + ` \w*, `
	}

	publish("1.4.7")
	r.expect(done + "open 1.4.7 success")
	r.Close(r.last().Number)
	r.says("1.4.7 is declined")
	r.Reopen(r.last().Number)
	r.says("1.4.7 waits for pull request")
	r.Close(r.last().Number)
	r.says("1.4.7 is declined")
	done += `closed 1.4.7 \w*, `

	publish("1.4.8")
	r.expect(done + "open 1.4.8 success")
	r.CommitTo(branch, "Mend the values", world.Files{"NOTES": "by a person"})
	edited := r.tipOf(branch)
	publish("1.4.9")
	r.says("1.4.9 waits for pull request")
	r.says("has a person's commits and is left to them")
	r.expect(done + "open 1.4.8 success")
	if len(r.last().Comments) != 1 {
		t.Errorf("the comments are %q, want one", r.last().Comments)
	}
	r.Close(r.last().Number)
	done += `closed 1.4.8 \w*, `
	r.expect(done + "open 1.4.9 success")
	if r.tipOf(branch) != edited || r.last().Head != branch+".2" {
		t.Errorf("the person's branch is at %s, want %s, and the new request is on %s", r.tipOf(branch), edited, r.last().Head)
	}

	// Pawl's own closing declines nothing.
	r.CommitTo("main", "Skip it", world.Files{"pawl.yaml": "rules: [{delivery: pull-request, skip: 1.4.9}]"})
	done += `closed 1.4.9 \w*`
	r.expect(done)
	r.CommitTo("main", "Take it", world.Files{"pawl.yaml": "rules: [{delivery: pull-request, autoMerge: true}]"})
	r.expect(done + ", open 1.4.9 success")
	r.SetCheck(r.last().Number, "build", world.Failure)
	r.says("checks have failed: build")
	r.SetCheck(r.last().Number, "build", world.Success)
	r.expect(done + `, merged 1.4.9 \w*`)
	if got, want := r.File("clusters/prod/shop.yaml")+"\n", world.HelmRelease("shop", "1.4.9", "chart=~1.4"); got != want {
		t.Errorf("main has:\n%s", got)
	}
}

func (r *review) publish(version string) { r.charts.Publish("shop", version) }

func needGitea(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("gitea"); err != nil {
		t.Skip("gitea is not installed")
	}
}

func TestLifeCycleOfPullRequestsWithApply(t *testing.T) {
	t.Run("GitHub App", func(t *testing.T) {
		t.Parallel()
		r, github := newReview(t, world.NewGitHub, byRequest)
		r.configure(github.AppEntry(), assigned)
		r.lifeCycle(r.publish)
	})
	t.Run("GitLab", func(t *testing.T) {
		t.Parallel()
		r, _ := newReview(t, world.NewGitLab, byRequest, assigned)
		r.lifeCycle(r.publish)
	})
	t.Run("Gitea", func(t *testing.T) {
		t.Parallel()
		needGitea(t)
		r, _ := newReview(t, world.NewGitea, byRequest, assigned)
		r.lifeCycle(r.publish)
	})
}

// With no scheduled scan, all that people do must reach Pawl through Gitea's own webhook.
func TestLifeCycleOfPullRequestsByWebhook(t *testing.T) {
	t.Parallel()
	needGitea(t)
	r, gitea := newReview(t, world.NewGitea, byRequest, assigned, "interval: 100h", "webhooks: [{name: git, kind: gitea, secret: s3cret}, {name: charts, kind: generic, secret: s3cret}]")
	up := world.Start(t, world.Env(t.TempDir()), filepath.Join(bin, "pawl"), "up", "--config", r.config, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	hooks := "http://" + up.Address(t, "http") + "/hooks/"
	gitea.AddWebhook(hooks+"git", "s3cret")
	r.nudge = func() {}
	r.output = func() string {
		ask := func(command string) string {
			return world.Run(t, bin, filepath.Join(bin, "pawl"), command, "--server", up.Address(t, "api")).Stdout
		}
		return ask("plan") + ask("status")
	}
	r.lifeCycle(func(version string) {
		r.publish(version)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, hooks+"charts", strings.NewReader(`{"sources": ["shop"]}`))
		world.Must(t, err)
		request.Header.Set("Authorization", "Bearer s3cret")
		response, err := http.DefaultClient.Do(request)
		world.Must(t, err)
		world.Must(t, response.Body.Close())
	})
	if warnings := regexp.MustCompile(".*level=WARN.*").FindAllString(up.Log(), -1); len(warnings) > 0 {
		t.Errorf("it has warned:\n%s", strings.Join(warnings, "\n"))
	}
}

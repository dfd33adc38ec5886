//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const issueWrites = `^(POST|PATCH|PUT) .*/issues(/\d+)?$`

// expectIssue checks that there is exactly one issue from the given position on, and that it has some parts.
func (f *forgeFixture) expectIssue(position int, parts ...string) world.Issue {
	f.t.Helper()
	issues := f.Issues()
	if len(issues) != position+1 || !containsAll(issues[position].Body, parts...) {
		f.t.Fatalf("want issue %d to be the last and to have %q, got %+v; Pawl printed:\n%s",
			position+1, parts, issues, f.output())
	}
	return issues[position]
}

func TestTheTrackingIssueFollowsTheDecisions(t *testing.T) {
	for name, start := range map[string]func(world.T, world.Files) world.Forge{
		"github": func(t world.T, files world.Files) world.Forge { return world.NewGitHub(t, files) },
		"gitlab": func(t world.T, files world.Files) world.Forge { return world.NewGitLab(t, files) },
		"gitea":  func(t world.T, files world.Files) world.Forge { return world.NewGitea(t, files) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "gitea" {
				skipUnlessInstalled(t, "gitea")
			}
			f, _ := newFixFixture(t, start, "rules: [{chart: major, fix: \"off\"}]\n")
			f.apply(0)
			if issues := f.Issues(); len(issues) > 0 {
				t.Fatalf("with nothing to list, there are the issues %+v", issues)
			}

			f.publishReading("1.5.0", "class", "")
			f.publishReading("2.0.0", "className", "")
			f.apply(0)
			first := f.expectIssue(0, "### Blocked", "`shop 2.0.0`", "**lost-value**", "`prod`, `staging`")
			expectText(t, "the title", first.Title, "Pawl: updates held back on main")
			expectText(t, "the output", f.output(), "Tracking issue: http")
			f.apply(0)
			if again := f.expectIssue(0); again != first {
				t.Errorf("a second run changed the issue from\n%s\nto\n%s", first.Body, again.Body)
			}

			// A person's copy is not Pawl's, and a closed issue stays the only one.
			f.CloseIssue(first.Number)
			f.OpenIssue(first.Title, first.Body)
			f.CommitTo("main", "Go back", world.Files{"clusters/prod/shop.yaml": world.HelmRelease("shop", "1.4.2")})
			f.apply(0)
			f.expectIssue(1, strings.TrimSpace(first.Body))
			if own := f.Issues()[0]; !own.IsClosed || !containsAll(own.Body, "### Blocked") {
				t.Errorf("Pawl's issue is %+v", own)
			}
			f.CommitTo("main", "Stay on 1.x", world.Files{"pawl.yaml": "rules: [{chart: minor}]\n"})
			f.apply(0)
			own := f.Issues()[0]
			if !containsAll(own.Body, "### Quarantined", "`shop 1.5.0`") || strings.Contains(own.Body, "### Blocked") {
				t.Errorf("Pawl's issue is %+v", own)
			}
		})
	}
}

func TestAnUnchangedTrackingIssueIsNotEdited(t *testing.T) {
	f, github := newGitHubFixture(t, pullRequestPolicy)
	f.writeConfig(github.AppConfigEntry())
	f.apply(0)
	f.apply(0)
	f.expectIssue(0, "### Waiting", "For the merge of [#1]", "`shop 1.4.9`")
	if writes := github.CountCalls(issueWrites); writes != 1 {
		t.Errorf("%d writes, want 1", writes)
	}
	f.Close(1)
	f.apply(0)
	f.expectIssue(0, "### Declined", "Declined in [#1]")
}

func TestALostAnswerGivesOneTrackingIssue(t *testing.T) {
	f, github := newGitHubFixture(t, pullRequestPolicy)
	github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if request.Method != http.MethodPost || !strings.HasSuffix(request.URL.Path, "/issues") {
			next.ServeHTTP(w, request)
			return
		}
		next.ServeHTTP(httptest.NewRecorder(), request)
		w.WriteHeader(http.StatusBadGateway)
	})
	expectText(t, "the output", f.apply(0), "warning: the tracking issue: opening the issue: GitHub answered 502")
	f.apply(0)
	f.expectIssue(0, "### Waiting")
}

func TestNoTrackingIssueIsWrittenByAPlanOrIfItIsOff(t *testing.T) {
	f, github := newGitHubFixture(t, "rules: [{minAge: 300d}]\n", "issue: {enabled: false}")
	f.apply(0)
	f.writeConfig(f.ConfigEntry())
	mustSucceed(t, runPawl(t, binDir, "plan", "--config", f.config))
	if calls := github.CountCalls("issues|graphql"); calls != 0 {
		t.Fatalf("%d calls for an issue that is turned off, and for a plan", calls)
	}
}

func TestAnInstallationKeepsTheTrackingIssue(t *testing.T) {
	f, github := newGitHubFixture(t, "rules: [{minAge: 300d}]\n")
	github.Refuse("/issues", http.StatusForbidden)
	_, pawl := f.up()
	f.await("the status has a warning", func() bool {
		pawl("status")
		return strings.Contains(f.output(), "check that the token may read and write issues")
	})
	github.StopRefusing()
	f.await("the warning is gone", func() bool {
		pawl("status")
		return strings.Contains(f.output(), "Tracking issue: ") && !strings.Contains(f.output(), "warning: the")
	})
	f.expectIssue(0, "### Waiting", "for the minimum age")

	// Neither pawl apply nor a second installation writes it.
	f.apply(0)
	_, second := f.up()
	second("scan", "--wait")
	second("scan", "--wait")
	if writes := github.CountCalls(issueWrites); writes != 1 {
		t.Errorf("%d writes, want 1", writes)
	}
}

func TestARepositoryWithoutIssuesGetsOneWarning(t *testing.T) {
	f, github := newGitHubFixture(t, pullRequestPolicy)
	github.LacksIssues = true
	if out := f.apply(0); strings.Count(out, "has issues turned off") != 1 || github.CountCalls("/issues$") != 0 {
		t.Errorf("Pawl printed:\n%s", out)
	}
	f.expectSummary("open 1.4.9 success")
}

// A workflow with only "contents: write" has such a token.
func TestATokenThatMayOnlyPushStillCommits(t *testing.T) {
	for name, policy := range map[string]string{
		"no waves": commitEverything,
		"waves":    commitEverything + wavesWithSoak("24h"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, github := newFixFixture(t, world.NewGitHub, policy)
			github.Refuse("/pulls|/issues|/statuses|/commits|graphql", http.StatusForbidden)
			if out := f.apply(0); strings.Contains(out, "warning") {
				t.Errorf("with nothing to list, Pawl printed:\n%s", out)
			}
			f.publishReading("1.5.0", "class", "")
			f.publishReading("2.0.0", "className", "")
			expectText(t, "the output", f.apply(0), "warning: the tracking issue")
			expectText(t, "staging", f.File("clusters/staging/shop.yaml"), "1.5.0")
			f.apply(0)

			// So does an installation.
			f.CommitTo("main", "Have no waves", world.Files{"pawl.yaml": commitEverything + "# no waves\n"})
			f.publishReading("1.6.0", "class", "")
			f.up()
			f.await("staging has 1.6.0", func() bool {
				return strings.Contains(f.File("clusters/staging/shop.yaml"), "1.6.0")
			})
		})
	}
}

func TestATokenThatMayOnlyPushLeavesOldKeysInPlace(t *testing.T) {
	t.Parallel()
	f, github := newFixFixture(t, world.NewGitHub, commitEverything)
	github.Refuse("/pulls|/issues|/statuses|/commits|graphql", http.StatusForbidden)
	f.CommitTo("main", "Add the new key", world.Files{sharedRelease: f.File(sharedRelease) + "\n" + newKey + "\n"})
	f.publishReading("2.0.0", "className", "")
	f.apply(0)
	expectText(t, "prod", f.File("clusters/prod/shop.yaml"), "2.0.0")
	f.expectKeys("main", true, true)
}

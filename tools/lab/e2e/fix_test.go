//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const commitEverything = "rules: [{chart: major}]\n"

// newRenameOnGitea returns a fleet with waves on a real Gitea, and the open pull request that takes staging to a
// version in which a key is renamed.
func newRenameOnGitea(t *testing.T) (*fixFixture, *world.Gitea, world.PullRequest) {
	t.Helper()
	t.Parallel()
	skipUnlessInstalled(t, "gitea", "helm", "kubectl")
	f, gitea := newFixFixture(t, world.NewGitea, commitEverything+wavesWithSoak("24h"))
	f.publishReading("2.0.0", "className", "")
	return f, gitea, f.awaitOpen("2.0.0, and edit its values in staging")
}

// moveProduction ends the soak, and merges production's pull request.
func (f *fixFixture) moveProduction() {
	f.t.Helper()
	f.CommitTo("main", "Shorten the soak", world.Files{"pawl.yaml": commitEverything + wavesWithSoak("1s")})
	prod := f.awaitOpen("2.0.0, and edit its values in prod")
	f.expectKeys(prod.Head, false, true)
	f.Merge(prod.Number, world.ByMerge)
}

func TestARenamedKeyGoesThroughTheWaves(t *testing.T) {
	f, gitea, staging := newRenameOnGitea(t)
	f.expectKeys(staging.Head, true, true)
	f.expectKeys("main", true, false)
	if count := f.Git("rev-list", "--count", "main.."+staging.Head); count != "1" || staging.IsDraft {
		t.Errorf("the pull request has %s commits, and is a draft: %t", count, staging.IsDraft)
	}
	if !containsAll(staging.Body, "**lost-value** (mended below)", "+"+newKey) {
		t.Errorf("the body is:\n%s", staging.Body)
	}

	f.Merge(staging.Number, world.BySquash)
	f.awaitOutput("soak")
	f.expectSummary("merged 2.0.0, and edit its values in staging success")

	f.moveProduction()
	f.awaitOutput("current  shop  2.0.0")
	f.expectKeys("main", false, true)
	f.expectValueInEveryCommit(gitea.Token, "1.4.2/1.4.2 2.0.0/1.4.2 2.0.0/2.0.0")
}

func TestSmallerUpdatesFlowWhileAFixIsOpen(t *testing.T) {
	t.Parallel()
	f, _ := newFixFixture(t, world.NewGitHub, commitEverything)
	f.publishReading("2.0.0", "className", "")
	fix := f.awaitOpen("2.0.0, and edit its values")

	f.publishReading("1.4.3", "class", "")
	f.await("main has 1.4.3, and the fix builds on that", func() bool {
		isCommitted := strings.Contains(f.File("clusters/prod/shop.yaml"), "1.4.3")
		return isCommitted && f.tipOf(fix.Head+"~") == f.tipOf("main")
	})
	f.expectSummary("open 2.0.0, and edit its values success")
	f.expectKeys("main", true, false)
	f.expectKeys(fix.Head, false, true)
}

func TestARevertTakesBackTheVersionAndTheEdit(t *testing.T) {
	f, gitea, staging := newRenameOnGitea(t)
	before := f.tipOf("main^{tree}")
	f.Merge(staging.Number, world.ByMerge)

	work := f.clone(gitea.Token)
	world.Git(t, work, "revert", "--no-edit", "--mainline", "1", "HEAD")
	world.Git(t, work, "push", "--quiet")

	f.awaitOutput("2.0.0 is quarantined")
	if f.tipOf("main^{tree}") != before || len(f.PullRequests()) != 1 {
		t.Errorf("main has %q, and the pull requests are %s", f.Subjects(), f.summary())
	}
	f.expectValueInEveryCommit(gitea.Token, "1.4.2/1.4.2 2.0.0/1.4.2 1.4.2/1.4.2")
}

func TestARollbackTakesBackTheEdit(t *testing.T) {
	f, gitea, staging := newRenameOnGitea(t)
	f.Merge(staging.Number, world.BySquash)
	f.moveProduction()

	_, pawl := f.up()
	f.rescan()
	pawl("rollback", "shop", "--cluster", "prod", "--reason", "checkout is broken")
	prod := f.awaitOpen("Roll back shop chart to 1.4.2, and edit its values in prod")
	f.Merge(prod.Number, world.BySquash)

	pawl("rollback", "shop", "--reason", "checkout is broken")
	last := f.awaitOpen("Roll back shop chart to 1.4.2, and edit its values in staging")
	f.Merge(last.Number, world.BySquash)

	f.expectKeys("main", true, false)
	f.expectValueInEveryCommit(gitea.Token, "1.4.2/1.4.2 2.0.0/1.4.2 2.0.0/2.0.0 2.0.0/1.4.2 1.4.2/1.4.2")
}

// testDraft takes a draft through both ways of becoming ready.
func (f *fixFixture) testDraft(hasDrafts bool) {
	t := f.t
	const needsLicence = `{{- $_ := required "set licence to your licence's number" .Values.licence -}}` + "\n"
	expectDraft := func(version string, wantDraft bool, status world.CheckState) {
		t.Helper()
		f.await(version+" has the status "+string(status), func() bool {
			pulls := f.PullRequests()
			return len(pulls) == 1 && strings.Contains(pulls[0].Title, version) &&
				pulls[0].Checks["pawl"].State == status && pulls[0].IsDraft == (wantDraft && hasDrafts)
		})
	}

	f.publishReading("2.0.0", "class", needsLicence)
	expectDraft("2.0.0", true, world.Failure)
	if body := f.latest().Body; !containsAll(body, "your licence's number", "push your changes to this branch") {
		t.Errorf("the body is:\n%s", body)
	}
	f.publishReading("2.0.1", "className", "")
	expectDraft("2.0.1", false, world.Success)
	f.publishReading("2.0.2", "class", needsLicence)
	f.charts.Unpublish("shop", "2.0.1")
	expectDraft("2.0.2", true, world.Failure)

	branch := f.latest().Head
	finished := f.Git("show", branch+":"+sharedRelease) + "\n    licence: L-1\n"
	f.CommitTo(branch, "Add the licence", world.Files{sharedRelease: finished})
	expectDraft("2.0.2", true, world.Success)
	f.MarkReady(f.latest().Number)
	expectDraft("2.0.2", false, world.Success)
	f.Merge(f.latest().Number, world.ByMerge)
	f.awaitOutput("current  shop  2.0.2")
}

func TestAPersonFinishesADraft(t *testing.T) {
	const policy = "rules: [{chart: major, delivery: pull-request}]\n"
	t.Run("Gitea", func(t *testing.T) {
		t.Parallel()
		skipUnlessInstalled(t, "gitea")
		f, _ := newFixFixture(t, world.NewGitea, policy)
		f.testDraft(true)
	})
	t.Run("GitLab", func(t *testing.T) {
		t.Parallel()
		f, _ := newFixFixture(t, world.NewGitLab, policy)
		f.testDraft(true)
	})
	t.Run("GitHub", func(t *testing.T) {
		t.Parallel()
		f, _ := newFixFixture(t, world.NewGitHub, policy)
		f.testDraft(true)
	})
	t.Run("GitHub without drafts", func(t *testing.T) {
		t.Parallel()
		f, github := newFixFixture(t, world.NewGitHub, policy)
		github.LacksDrafts = true
		f.testDraft(false)
	})
}

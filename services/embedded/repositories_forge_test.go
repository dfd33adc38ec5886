package embedded

import (
	"strings"
	"testing"
)

func TestAMembersPullRequestGoesToItsOwnForgeUnderTheRootsPolicy(t *testing.T) {
	t.Parallel()
	shop := newMockServer(t, serveIndex("shop", "1.0.0"))
	tenant := newInstallation(t, startTime, map[string]string{"apps/shop.yaml": releaseManifests("shop", shop)}, "")
	forge := tenant.addForge()
	tenantURL := tenant.options.Repositories[0]
	cluster := clusterManifests("prod", "https://git.example/platform", tenantURL, "tenant", "apps")
	platform := newInstallation(t, startTime, map[string]string{
		"pawl.yaml":               "rules: [{delivery: pull-request, enforce: true}]\n",
		"clusters/prod/sync.yaml": cluster,
	}, "")
	platform.options.ConfigFile = tenant.options.ConfigFile
	platform.options.Repositories = append(platform.options.Repositories, tenantURL)
	platform.launch()

	shop.setHandler(serveIndex("shop", "1.1.0"))
	platform.startNextScan()
	platform.await("the pull request may be merged", func() bool { return forge.hasStatus("success") })
	commit := tenant.git("log", "-1", "--patch", "--branches=pawl")
	if !strings.Contains(commit, "+++ b/apps/shop.yaml") || strings.Contains(commit+forge.body(), "repo:") {
		t.Errorf("the pull request should have the member's own paths:\n%s\n%s", commit, forge.body())
	}
	tenant.expectCommits()
	platform.expectCommits()

	forge.push(map[string]string{"pawl.yaml": "waves: [{name: all}]\n"})
	platform.runNextRound()
	platform.startNextScan()
	platform.await("the person's commit fails its check", func() bool {
		return forge.hasStatus("failure: pawl.yaml:1: waves belongs in")
	})
}

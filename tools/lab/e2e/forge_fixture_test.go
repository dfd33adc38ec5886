//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// forgeFixture is a fleet on a forge, for the tests of pull requests.
type forgeFixture struct {
	world.Forge
	t      *testing.T
	charts *world.Charts
	// config is the path of Pawl's configuration file.
	config string
	// rescan makes Pawl run another round.
	rescan func()
	// output returns what Pawl printed most recently.
	output func() string
}

const pullRequestPolicy = "rules: [{delivery: pull-request}]\n"

// newForgeFixture puts a fleet with the given pawl.yaml on the forge that start returns. Each of settings is a line
// of Pawl's configuration. The fixture's rescan runs pawl apply, which keeps no state between runs.
func newForgeFixture[F world.Forge](
	t *testing.T, start func(world.T, world.Files) F, policy string, settings ...string,
) (*forgeFixture, F) {
	t.Helper()
	f := &forgeFixture{t: t, charts: world.NewCharts(t), config: filepath.Join(t.TempDir(), "config.yaml")}
	f.charts.Publish("shop", "1.4.2")
	fleet := world.Shop(f.charts.URL)
	fleet["pawl.yaml"] = policy
	forge := start(t, fleet)
	f.Forge = forge
	f.writeConfig(forge.ConfigEntry(), settings...)
	f.rescan = func() { f.apply(0) }
	return f, forge
}

// writeConfig writes Pawl's configuration file, with entry as the only item under forges.
func (f *forgeFixture) writeConfig(entry string, settings ...string) {
	config := fmt.Sprintf("repositories: [%q]\nforges: [%s]\n%s\n", f.GitURL(), entry, strings.Join(settings, "\n"))
	world.Files{filepath.Base(f.config): config}.Write(f.t, filepath.Dir(f.config))
}

// apply runs pawl apply, checks its exit code, and returns its output.
func (f *forgeFixture) apply(code int) string {
	f.t.Helper()
	result := runPawl(f.t, binDir, "apply", "--config", f.config)
	f.output = func() string { return result.Stdout + result.Stderr }
	if result.Code != code {
		f.t.Fatalf("pawl apply exited %d, want %d:\n%s", result.Code, code, f.output())
	}
	return f.output()
}

// summary formats the pull requests, oldest first, as "STATE TITLE STATUS, …". STATUS is the state of Pawl's commit
// status, and the usual title is shortened to its version.
func (f *forgeFixture) summary() string {
	var lines []string
	for _, pull := range f.PullRequests() {
		title := strings.TrimPrefix(pull.Title, "Update shop chart to ")
		lines = append(lines, fmt.Sprintf("%s %s %s", pull.State, title, pull.Checks["pawl"].State))
	}
	return strings.Join(lines, ", ")
}

// await rescans until condition is true. One scan may not be enough, because Gitea processes a push asynchronously.
func (f *forgeFixture) await(what string, condition func() bool) {
	f.t.Helper()
	defer func() {
		if f.t.Failed() {
			f.t.Logf("the pull requests are %s; Pawl printed:\n%s", f.summary(), f.output())
		}
	}()
	world.Await(f.t, what, func() bool {
		f.rescan()
		return condition()
	})
}

// awaitSummary rescans until the whole summary matches pattern.
func (f *forgeFixture) awaitSummary(pattern string) {
	f.t.Helper()
	f.await("the pull requests are "+pattern, func() bool {
		return matches("^"+pattern+"$", f.summary())
	})
}

// latest returns the newest pull request.
func (f *forgeFixture) latest() world.PullRequest {
	all := f.PullRequests()
	return all[len(all)-1]
}

// awaitOutput rescans until Pawl's output contains text.
func (f *forgeFixture) awaitOutput(text string) {
	f.t.Helper()
	f.await("Pawl prints "+text, func() bool { return strings.Contains(f.output(), text) })
}

func (f *forgeFixture) tipOf(branch string) string { return f.Git("rev-parse", branch) }

func (f *forgeFixture) publish(version string) { f.charts.Publish("shop", version) }

// newGitHubFixture marks the test as parallel, and returns a fixture on a fake GitHub with shop 1.4.9 published.
func newGitHubFixture(t *testing.T, policy string, settings ...string) (*forgeFixture, *world.GitHub) {
	t.Helper()
	t.Parallel()
	f, github := newForgeFixture(t, world.NewGitHub, policy, settings...)
	f.publish("1.4.9")
	return f, github
}

// expectSummary checks the summary of the pull requests at once, without another scan.
func (f *forgeFixture) expectSummary(summary string) {
	f.t.Helper()
	if got := f.summary(); got != summary {
		f.t.Fatalf("the pull requests are %q, want %q; Pawl printed:\n%s", got, summary, f.output())
	}
}

// up starts pawl up with an empty store, and directs rescan to that process. It returns the process, and a function
// that runs a command against the process. The command must succeed.
func (f *forgeFixture) up() (*world.Process, func(args ...string)) {
	t := f.t
	up := startPawlUp(t, t.TempDir(), "--config", f.config, "--listen", anyPort)
	pawl := func(args ...string) {
		result := runClient(t, up.Address(t, "api"), args...)
		f.output = func() string { return result.Stdout + result.Stderr }
		if result.Code != 0 {
			t.Fatalf("pawl %s:\n%s", args, f.output())
		}
	}
	f.rescan = func() { pawl("scan", "--wait") }
	return up, pawl
}

//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// installation is the four services as separate processes, with fakes of a chart repository, a git host and Slack.
type installation struct {
	t      *testing.T
	charts *world.Charts
	remote *world.Remote
	slack  *world.Slack

	// config is the configuration file of the next service that starts.
	config string
	// env has extra environment variables for the services.
	env []string
	// processes has the most recently started process of each service, by the service's name.
	processes map[string]*world.Process
}

// install starts the four services on the NATS server at natsURL, and waits for their first round. The fleet is
// world.Shop, and no update is due. Each extraConfig is appended to the services' configuration file.
func install(t *testing.T, natsURL string, extraConfig ...string) *installation {
	t.Helper()
	return installWithEnv(t, nil, natsURL, extraConfig...)
}

// installWithEnv is install with extra environment variables for the services.
func installWithEnv(t *testing.T, env []string, natsURL string, extraConfig ...string) *installation {
	t.Helper()
	i := &installation{
		t:         t,
		env:       env,
		charts:    world.NewCharts(t),
		slack:     world.NewSlack(t),
		processes: map[string]*world.Process{},
	}
	i.charts.Publish("shop", "1.4.2", "2.0.0")
	i.remote = world.NewRemote(t, world.Shop(i.charts.URL))
	i.config = fmt.Sprintf("repositories: [%q]\ninterval: 1h\nbus: {url: %q, leaseTTL: 2s}\nslack: {webhook: %q}\n",
		i.remote.Address, natsURL, i.slack.Webhook)
	i.config += strings.Join(extraConfig, "")
	scanner := i.start("scanner")
	engine := i.start("policy-engine")
	committer := i.start("git-committer")
	i.config += fmt.Sprintf("services: {scanner: %q, policyEngine: %q, gitCommitter: %q}\n",
		scanner.Address(t, "api"), engine.Address(t, "api"), committer.Address(t, "api"))
	i.start("notifier")
	if out := i.pawl("scan", "--wait"); !strings.Contains(out, "2 pins: 2 current") {
		t.Fatalf("before anything is published:\n%s", out)
	}
	return i
}

// start runs a service in a new home directory, so a restarted service has lost its clones.
func (i *installation) start(service string) *world.Process { return i.startAt(service, anyPort) }

// startAt is start with a given address for the service's API.
func (i *installation) startAt(service, address string) *world.Process {
	home := i.t.TempDir()
	world.Files{"config.yaml": i.config}.Write(i.t, home)
	process := world.Start(i.t, append(world.Env(home), i.env...), serviceBinary(service),
		"--config", filepath.Join(home, "config.yaml"), "--listen", address, "--http", anyPort)
	process.LogOnFailure(i.t, service)
	i.processes[service] = process
	return process
}

// pawl runs a command against the installation and returns its standard output. The command must succeed.
func (i *installation) pawl(args ...string) string {
	i.t.Helper()
	result := runClient(i.t, i.processes["notifier"].Address(i.t, "api"), args...)
	if result.Code != 0 {
		i.t.Fatalf("pawl %v: %+v", args, result)
	}
	return result.Stdout
}

// expectSingleUpdate checks that the update to 1.4.9 gave exactly one commit and one Slack message. It first runs
// another round, in which a repeat would show. laterSubjects are the commits that others pushed after the update.
func (i *installation) expectSingleUpdate(laterSubjects ...string) {
	t := i.t
	t.Helper()
	world.Await(t, "Slack has a message", func() bool { return len(i.slack.Messages()) > 0 })
	if out := i.pawl("scan", "--wait"); !strings.Contains(out, "2 pins: 2 current") {
		t.Errorf("after the update:\n%s", out)
	}
	world.Await(t, "no message is waiting", func() bool {
		return strings.Contains(i.pawl("status"), "slack: 0 messages waiting")
	})
	want := append([]string{"Add the fleet", "Update shop chart to 1.4.9"}, laterSubjects...)
	if got := i.remote.Subjects(); !slices.Equal(got, want) {
		t.Errorf("commits = %q, want %q", got, want)
	}
	if pushes := i.remote.Count(world.PushSuffix); pushes != 1 {
		t.Errorf("%d pushes, want 1", pushes)
	}
	wantFile := world.HelmRelease("shop", "1.4.9", "chart=~1.4")
	for _, cluster := range []string{"staging", "prod"} {
		if got := i.remote.File("clusters/"+cluster+"/shop.yaml") + "\n"; got != wantFile {
			t.Errorf("%s has:\n%s", cluster, got)
		}
	}
	hash := i.remote.Git("rev-parse", fmt.Sprintf("main~%d", len(laterSubjects)))[:8]
	wantMessage := "shop 1.4.2 → 1.4.9 in prod, staging (`" + hash + "`)"
	if got := i.slack.Messages(); len(got) != 1 || !strings.Contains(got[0], wantMessage) {
		t.Errorf("Slack shows %q, want one message about %s", got, hash)
	}
	if history := i.pawl("history"); strings.Count(history, hash) != 1 {
		t.Errorf("history:\n%s", history)
	}
}

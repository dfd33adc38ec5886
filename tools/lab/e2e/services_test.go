//go:build e2e

// Package e2e tests the built programs as separate processes.
package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var bin string

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "pawl-e2e-")
	if err == nil {
		defer func() { _ = os.RemoveAll(bin) }()
		err = world.BuildAll(bin)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// installation is the four binaries, and the world around them.
type installation struct {
	t      *testing.T
	charts *world.Charts
	remote *world.Remote
	slack  *world.Slack

	config    string
	env       []string
	processes map[string]*world.Process
}

func install(t *testing.T, nats string, config ...string) *installation {
	t.Helper()
	return installWith(t, nil, nats, config...)
}

// installWith gives the services more variables.
func installWith(t *testing.T, env []string, nats string, config ...string) *installation {
	t.Helper()
	i := &installation{t: t, env: env, charts: world.NewCharts(t), slack: world.NewSlack(t), processes: map[string]*world.Process{}}
	i.charts.Publish("shop", "1.4.2", "2.0.0")
	i.remote = world.NewRemote(t, world.Shop(i.charts.URL))
	i.config = fmt.Sprintf("repositories: [%q]\ninterval: 1h\nbus: {url: %q, leaseTTL: 2s}\nslack: {webhook: %q}\n", i.remote.Address, nats, i.slack.Webhook)
	i.config += strings.Join(config, "")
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

// start runs a service with a home of its own, so that a restarted one has lost its clones.
func (i *installation) start(service string) *world.Process { return i.startAt(service, "127.0.0.1:0") }

func (i *installation) startAt(service, address string) *world.Process {
	home := i.t.TempDir()
	world.Files{"config.yaml": i.config}.Write(i.t, home)
	process := world.Start(i.t, append(world.Env(home), i.env...), filepath.Join(bin, "pawl-"+service), "--config", filepath.Join(home, "config.yaml"), "--listen", address, "--http", "127.0.0.1:0")
	process.LogOnFailure(i.t, service)
	i.processes[service] = process
	return process
}

func (i *installation) pawl(args ...string) string {
	i.t.Helper()
	result := world.Run(i.t, bin, filepath.Join(bin, "pawl"), append(args, "--server", i.processes["notifier"].Address(i.t, "api"))...)
	if result.Code != 0 {
		i.t.Fatalf("pawl %v: %+v", args, result)
	}
	return result.Stdout
}

// expectOnce checks for one commit and one message, after a further round in which a repeat would show.
func (i *installation) expectOnce(subjects ...string) {
	t := i.t
	t.Helper()
	world.Await(t, "Slack has a message", func() bool { return len(i.slack.Messages()) > 0 })
	if out := i.pawl("scan", "--wait"); !strings.Contains(out, "2 pins: 2 current") {
		t.Errorf("after the update:\n%s", out)
	}
	world.Await(t, "no message is waiting", func() bool { return strings.Contains(i.pawl("status"), "slack: 0 messages waiting") })
	want := append([]string{"Add the fleet", "Update shop chart to 1.4.9"}, subjects...)
	if got := i.remote.Subjects(); !slices.Equal(got, want) {
		t.Errorf("commits = %q, want %q", got, want)
	}
	if pushes := i.remote.Count(world.PushSuffix); pushes != 1 {
		t.Errorf("%d pushes, want 1", pushes)
	}
	for _, cluster := range []string{"staging", "prod"} {
		if got, want := i.remote.File("clusters/"+cluster+"/shop.yaml")+"\n", world.HelmRelease("shop", "1.4.9", "chart=~1.4"); got != want {
			t.Errorf("%s has:\n%s", cluster, got)
		}
	}
	hash := i.remote.Git("rev-parse", fmt.Sprintf("main~%d", len(subjects)))[:8]
	if got := i.slack.Messages(); len(got) != 1 || !strings.Contains(got[0], "shop 1.4.2 → 1.4.9 in prod, staging (`"+hash+"`)") {
		t.Errorf("Slack shows %q, want one message about %s", got, hash)
	}
	if history := i.pawl("history"); strings.Count(history, hash) != 1 {
		t.Errorf("history:\n%s", history)
	}
}

func TestFourProcessesMakeOneCommitAndOneMessage(t *testing.T) {
	i := install(t, world.NewNATS(t))
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	i.expectOnce()
	for service, process := range i.processes {
		if code := process.Stop(); code != 0 {
			t.Errorf("%s ended with %d on SIGTERM", service, code)
		}
	}
}

func TestAServiceThatIsStoppedWhileItWaitsForTheBusEndsWell(t *testing.T) {
	i := &installation{t: t, config: fmt.Sprintf("bus: {url: %q}\n", world.NewNATS(t)), processes: map[string]*world.Process{}}
	engine := i.start("policy-engine")
	world.Await(t, "it waits for the scanner", func() bool { return strings.Contains(engine.Log(), "waiting for the scanner") })
	if code := engine.Stop(); code != 0 {
		t.Errorf("it ended with %d on SIGTERM", code)
	}
}

func TestEveryMessageDeliveredTwice(t *testing.T) {
	doubler := world.NewDoubler(t, world.NewNATS(t))
	i := install(t, doubler.Address)
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	i.expectOnce()
	if doubler.Jobs.Load() == 0 || doubler.Events.Load() == 0 || doubler.Updates.Load() == 0 {
		t.Errorf("doubled %d jobs, %d events and %d updates; want some of each", doubler.Jobs.Load(), doubler.Events.Load(), doubler.Updates.Load())
	}
}

func TestTwoReplicasOfEachWorker(t *testing.T) {
	i := install(t, world.NewDoubler(t, world.NewNATS(t)).Address)
	for _, service := range []string{"scanner", "policy-engine", "git-committer"} {
		i.start(service).Address(t, "api")
	}
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	i.expectOnce()
}

func TestAReplicaUsesAnothersVerdicts(t *testing.T) {
	i := install(t, world.NewNATS(t))
	i.remote.Protect("not yet")
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	first := i.processes["policy-engine"]
	world.Await(t, "the push is refused", func() bool { return len(i.slack.Messages()) > 0 })
	first.Stop()
	second := i.start("policy-engine")
	i.remote.Protect("")
	i.pawl("scan")
	world.Await(t, "the update is pushed", func() bool { return len(i.remote.Subjects()) == 2 })
	// The two clusters are alike, so one render serves both.
	if before, after := strings.Count(first.Log(), "msg=rendered"), strings.Count(second.Log(), "msg=rendered"); before != 1 || after != 0 {
		t.Errorf("the first replica rendered %d cases and the second %d; want 1 and 0", before, after)
	}
}

func TestAReplicaWithOtherLimitsLeavesThePreflights(t *testing.T) {
	i := installWith(t, []string{"PAWL_LOG_LEVEL=debug"}, world.NewNATS(t))
	i.config += "preflight: {cpu: 5s}\n"
	other := i.start("policy-engine")
	for patch := 9; !strings.Contains(other.Log(), `msg="job postponed"`); patch++ {
		version := fmt.Sprint("1.4.", patch)
		i.charts.Publish("shop", version)
		i.pawl("scan")
		world.Await(t, version+" is pushed", func() bool { return slices.Contains(i.remote.Subjects(), "Update shop chart to "+version) })
		if strings.Contains(other.Log(), "msg=rendered") {
			t.Fatal("it has rendered for a decider that allows more CPU")
		}
	}
}

func TestCommitterKilledBetweenPushAndAcknowledgement(t *testing.T) {
	for name, people := range map[string][]string{"then nothing": nil, "then others push": {"Add a note", "Add another"}} {
		t.Run(name, func(t *testing.T) {
			i := install(t, world.NewNATS(t))
			committer := i.processes["git-committer"]
			killed := make(chan struct{})
			address := committer.Address(t, "api")
			i.remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if !strings.HasSuffix(r.URL.Path, world.PushSuffix) {
					next.ServeHTTP(w, r)
					return
				}
				next.ServeHTTP(httptest.NewRecorder(), r)
				committer.Kill()
				close(killed)
			})
			i.charts.Publish("shop", "1.4.9")
			i.pawl("scan")
			<-killed
			i.remote.Intercept(nil)
			if commits, messages := i.remote.Subjects(), i.slack.Messages(); len(commits) != 2 || len(messages) != 0 {
				t.Fatalf("at the kill there are commits %q and messages %q; want it pushed and not announced", commits, messages)
			}
			for _, subject := range people {
				i.remote.Commit(subject, world.Files{"NOTES": subject})
			}
			if people != nil {
				// The round that was being written is replaced by one with nothing due.
				i.pawl("scan", "--wait")
			}
			i.startAt("git-committer", address)
			i.expectOnce(people...)
		})
	}
}

func TestAnotherDeciderTakesOverFromAKilledOne(t *testing.T) {
	i := install(t, world.NewNATS(t))
	i.processes["policy-engine"].Kill()
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	i.start("policy-engine")
	world.Await(t, "Slack has a message", func() bool { return len(i.slack.Messages()) > 0 })
	if got := i.remote.Subjects(); len(got) != 2 {
		t.Errorf("commits = %q", got)
	}
}

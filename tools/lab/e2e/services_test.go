//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestFourProcessesMakeOneCommitAndOneMessage(t *testing.T) {
	i := install(t, world.NewNATS(t))
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	i.expectSingleUpdate()
	for service, process := range i.processes {
		if code := process.Stop(); code != 0 {
			t.Errorf("%s ended with %d on SIGTERM", service, code)
		}
	}
}

func TestAServiceStoppedWhileWaitingForTheBusExitsCleanly(t *testing.T) {
	i := &installation{
		t:         t,
		config:    fmt.Sprintf("bus: {url: %q}\n", world.NewNATS(t)),
		processes: map[string]*world.Process{},
	}
	engine := i.start("policy-engine")
	world.Await(t, "the policy-engine waits for the scanner", func() bool {
		return strings.Contains(engine.Log(), "waiting for the scanner")
	})
	if code := engine.Stop(); code != 0 {
		t.Errorf("the policy-engine ended with %d on SIGTERM", code)
	}
}

func TestEveryMessageDeliveredTwice(t *testing.T) {
	doubler := world.NewDuplicatingProxy(t, world.NewNATS(t))
	i := install(t, doubler.Address)
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	i.expectSingleUpdate()
	if doubler.Jobs.Load() == 0 || doubler.Events.Load() == 0 || doubler.Updates.Load() == 0 {
		t.Errorf("doubled %d jobs, %d events and %d updates; want some of each",
			doubler.Jobs.Load(), doubler.Events.Load(), doubler.Updates.Load())
	}
}

func TestTwoReplicasOfEachWorker(t *testing.T) {
	i := install(t, world.NewDuplicatingProxy(t, world.NewNATS(t)).Address)
	for _, service := range []string{"scanner", "policy-engine", "git-committer"} {
		i.start(service).Address(t, "api")
	}
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	i.expectSingleUpdate()
}

func TestAReplicaReusesAnotherReplicasVerdicts(t *testing.T) {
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
	before := strings.Count(first.Log(), "msg=rendered")
	after := strings.Count(second.Log(), "msg=rendered")
	if before != 1 || after != 0 {
		t.Errorf("the first replica rendered %d cases and the second %d; want 1 and 0", before, after)
	}
}

func TestAReplicaWithOtherLimitsPostponesPreflights(t *testing.T) {
	i := installWithEnv(t, []string{"PAWL_LOG_LEVEL=debug"}, world.NewNATS(t))
	i.config += "preflight: {cpu: 5s}\n"
	other := i.start("policy-engine")
	// Either replica may receive a preflight job, so publish new versions until the other replica has received one.
	for patch := 9; !strings.Contains(other.Log(), `msg="job postponed"`); patch++ {
		version := fmt.Sprint("1.4.", patch)
		i.charts.Publish("shop", version)
		i.pawl("scan")
		world.Await(t, version+" is pushed", func() bool {
			return slices.Contains(i.remote.Subjects(), "Update shop chart to "+version)
		})
		if strings.Contains(other.Log(), "msg=rendered") {
			t.Fatal("the replica with the lower CPU limit rendered for a policy-engine that allows more CPU")
		}
	}
}

func TestCommitterKilledBetweenPushAndAcknowledgement(t *testing.T) {
	for name, laterSubjects := range map[string][]string{
		"then nothing":     nil,
		"then others push": {"Add a note", "Add another"},
	} {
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
			commits := i.remote.Subjects()
			messages := i.slack.Messages()
			if len(commits) != 2 || len(messages) != 0 {
				t.Fatalf("at the kill there are commits %q and messages %q; want the update pushed and not announced",
					commits, messages)
			}
			for _, subject := range laterSubjects {
				i.remote.Commit(subject, world.Files{"NOTES": subject})
			}
			if laterSubjects != nil {
				// This scan replaces the round that was being written with a round in which nothing is due.
				i.pawl("scan", "--wait")
			}
			i.startAt("git-committer", address)
			i.expectSingleUpdate(laterSubjects...)
		})
	}
}

func TestAnotherPolicyEngineTakesOverAfterAKill(t *testing.T) {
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

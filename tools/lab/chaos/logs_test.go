//go:build e2e

package chaos

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// fail records a failure. report prints the failures last, because people read the end of the output.
func (h *harness) fail(format string, args ...any) {
	h.t.Fail()
	h.failures = append(h.failures, fmt.Sprintf(format, args...))
}

// report saves the complete logs for go test -artifacts. If the test has failed, it prints the end of each replica's
// log, and then the failures.
func (h *harness) report() {
	logs := world.Files{"nats.log": h.nats.Log()}
	for _, r := range h.replicas {
		log := r.earlierLogs + r.process.Log()
		logs[r.name+".log"] = log
		if h.t.Failed() {
			lines := strings.Split(log, "\n")
			h.t.Logf("%s:\n%s", r.name, strings.Join(lines[max(len(lines)-25, 0):], "\n"))
		}
	}
	logs.Write(h.t, h.t.ArtifactDir())
	for _, failure := range h.failures {
		h.t.Error(failure)
	}
}

var (
	parked = regexp.MustCompile(`msg="parked.*`)
	// exitMessage matches the error that a service prints as it exits. The error may have several lines, and a late
	// log line may follow it.
	exitMessage = regexp.MustCompile(`(?ms)^pawl-[a-z-]+: .*`)
	busFault    = regexp.MustCompile(`nats: |the bus|NATS|deadline exceeded|no such blob`)
)

// checkLog fails the test if a replica has panicked, even if it recovered. It also fails the test if the replica has
// exited or parked work for any reason but a fault of the bus.
func (h *harness) checkLog(r *replica) {
	hasQuit := r.process.HasEnded() && !r.isKilled
	log := strings.TrimSpace(r.process.Log())
	if strings.Contains(log, "goroutine ") {
		h.fail("%s has panicked:\n%s", r.name, log)
	}
	incidents := parked.FindAllString(log, -1)
	if hasQuit {
		incidents = append(incidents, cmp.Or(exitMessage.FindString(log), r.process.WaitStatus()))
	}
	for _, incident := range incidents {
		h.t.Logf("        %s: %s", r.name, incident)
		if !busFault.MatchString(incident) {
			h.fail("%s has quit, or given up on some work: %s", r.name, incident)
		}
	}
}

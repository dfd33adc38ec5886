//go:build e2e

package chaos

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// fail notes what is wrong. It is said last, as the end of the output is what gets read.
func (s *stage) fail(format string, args ...any) {
	s.t.Fail()
	s.failures = append(s.failures, fmt.Sprintf(format, args...))
}

// report keeps each log whole, for go test -artifacts.
func (s *stage) report() {
	logs := world.Files{"nats.log": s.nats.Log()}
	for _, r := range s.replicas {
		log := r.earlierLogs + r.process.Log()
		logs[r.name+".log"] = log
		if s.t.Failed() {
			lines := strings.Split(log, "\n")
			s.t.Logf("%s:\n%s", r.name, strings.Join(lines[max(len(lines)-25, 0):], "\n"))
		}
	}
	logs.Write(s.t, s.t.ArtifactDir())
	for _, failure := range s.failures {
		s.t.Error(failure)
	}
}

var (
	parked = regexp.MustCompile(`msg="parked.*`)
	// lastWords may have several lines, and a late log line behind them.
	lastWords = regexp.MustCompile(`(?ms)^pawl-[a-z-]+: .*`)
	busFault  = regexp.MustCompile(`nats: |the bus|NATS|deadline exceeded|no such blob`)
)

// checkLog fails on a panic, even one that was survived. Only a fault of the bus is a reason to exit or to park work.
func (s *stage) checkLog(r *replica) {
	hasQuit := r.process.HasEnded() && !r.isKilled
	log := strings.TrimSpace(r.process.Log())
	if strings.Contains(log, "goroutine ") {
		s.fail("%s has panicked:\n%s", r.name, log)
	}
	setbacks := parked.FindAllString(log, -1)
	if hasQuit {
		setbacks = append(setbacks, cmp.Or(lastWords.FindString(log), r.process.Ending()))
	}
	for _, setback := range setbacks {
		s.t.Logf("        %s: %s", r.name, setback)
		if !busFault.MatchString(setback) {
			s.fail("%s has quit, or given up on some work: %s", r.name, setback)
		}
	}
}

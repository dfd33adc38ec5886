//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestStatusShowsWhatItCanWhileAServiceIsDown(t *testing.T) {
	const (
		matrix       = "2 pins: 2 current"
		sources      = "1 source: 0 failing"
		destinations = "slack: 0 messages waiting"
	)
	for service, c := range map[string]struct{ shown, hidden []string }{
		"scanner": {
			shown:  []string{matrix, destinations},
			hidden: []string{"failing"},
		},
		"policy-engine": {
			shown:  []string{"unknown", sources, destinations},
			hidden: []string{"pins", "No releases"},
		},
		"git-committer": {
			shown: []string{"unknown", matrix, sources, destinations},
		},
	} {
		t.Run(service, func(t *testing.T) {
			i := install(t, world.NewNATS(t))
			i.processes[service].Kill()
			address := i.processes["notifier"].Address(t, "api")

			got := runClient(t, address, "status")
			namesService := strings.HasPrefix(got.Stderr, "pawl: the "+service+" does not answer, so ")
			if got.Code != 1 || !namesService || strings.Count(got.Stderr, "\n") != 1 {
				t.Errorf("got %+v, want exit code 1 and one line of error that names the %s", got, service)
			}
			for _, part := range c.shown {
				expectText(t, "the status", got.Stdout, part)
			}
			for _, part := range c.hidden {
				if strings.Contains(got.Stdout, part) {
					t.Errorf("the status has %q:\n%s", part, got.Stdout)
				}
			}

			got = runClient(t, address, "--output=json", "status")
			if got.Code != 1 || !strings.Contains(got.Stdout, `"service": "`+service+`"`) {
				t.Errorf("as JSON: %+v", got)
			}
		})
	}
}

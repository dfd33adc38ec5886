//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestStatusShowsWhatItCanWhileAServiceIsDown(t *testing.T) {
	const matrix, sources, destinations = "2 pins: 2 current", "1 source: 0 failing", "slack: 0 messages waiting"
	for service, c := range map[string]struct{ shown, hidden []string }{
		"scanner":       {[]string{matrix, destinations}, []string{"failing"}},
		"policy-engine": {[]string{"unknown", sources, destinations}, []string{"pins", "No HelmReleases"}},
		"git-committer": {[]string{"unknown", matrix, sources, destinations}, nil},
	} {
		t.Run(service, func(t *testing.T) {
			i := install(t, world.NewNATS(t))
			i.processes[service].Kill()
			status := func(args ...string) world.Result {
				return world.Run(t, bin, filepath.Join(bin, "pawl"), append(args, "status", "--server", i.processes["notifier"].Address(t, "api"))...)
			}
			got := status()
			isRight := got.Code == 1 && strings.HasPrefix(got.Stderr, "pawl: the "+service+" does not answer, so ") && strings.Count(got.Stderr, "\n") == 1
			for _, part := range c.shown {
				isRight = isRight && strings.Contains(got.Stdout, part)
			}
			for _, part := range c.hidden {
				isRight = isRight && !strings.Contains(got.Stdout, part)
			}
			if !isRight {
				t.Errorf("got %+v", got)
			}
			if got := status("--output=json"); got.Code != 1 || !strings.Contains(got.Stdout, `"service": "`+service+`"`) {
				t.Errorf("as JSON: %+v", got)
			}
		})
	}
}

package explain_test

import (
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
)

// sentencesOf returns everything that an explanation says, a line for each sentence or group of candidates.
func sentencesOf(explanation *pawlv1.Explanation) string {
	lines := slices.Concat(explanation.GetOrigin(), explanation.GetPolicy(), explanation.GetOutlook())
	for _, group := range explanation.GetCandidates() {
		lines = append(lines, strings.Join(group.GetVersions(), " ")+": "+group.GetReason())
	}
	return strings.Join(lines, "\n")
}

func TestExplainingAPin(t *testing.T) {
	cases := map[string]struct {
		fixture *decidetest.Fixture
		want    string
		// sentences has parts of what the explanation must say.
		sentences []string
	}{
		"current": {
			fixture: decidetest.Shop("chart=~1.4").SetVersion("1.4.9"),
			want:    "current",
			sentences: []string{
				"The version is written at shop.yaml:12.",
				"The annotation pawl.dev/chart at shop.yaml:6 says ~1.4",
				"Nothing is due: 2.0.0 is outside policy ~1.4.",
				"That changes when a newer version that the policy allows is published",
				"2.0.0 1.5.0: it is outside policy ~1.4",
			},
		},
		"due": {
			fixture: decidetest.Shop("chart=~1.4"),
			want:    "update 1.4.9",
			sentences: []string{
				"next round, commits it.",
				"1.4.9: it is taken",
				"1.4.8: it is allowed, but 1.4.9 is newer",
			},
		},
		"waiting for a window": {
			fixture: decidetest.Shop("chart=~1.4", "window=0 2 * * SAT for 4h"),
			want:    "waiting 1.4.9",
			sentences: []string{
				"It is waiting: 1.4.9 waits for the window",
				"commits it on Sat 2027-01-09 02:00 UTC",
				"pawl approve web/shop 1.4.9 --gate window",
				"1.4.9: it is next, and waits for the window",
			},
		},
		"waiting for a pull request": {
			fixture: decidetest.Shop("chart=~1.4", decidetest.ByPullRequest).WithForge().OpenPullRequests(),
			want:    "waiting 1.4.9",
			sentences: []string{
				"It moves when its pull request is merged.",
				"1.4.9: it is next, and goes by pull request",
			},
		},
		"a chart that preflight blocks": {
			fixture: decidetest.Shop("chart=~1.4").Answer(decidetest.Fails, "prod", "*"),
			want:    "blocked",
			sentences: []string{
				"every newer version that is allowed fails preflight",
				`set pawl.dev/accept: "1.4.9"`,
				"1.4.2 still reads the old key",
				"1.4.9 1.4.8: it fails preflight in prod: lost-value at a",
			},
		},
		"blocked by a quarantine": {
			fixture: decidetest.Shop("chart=~1.4").AddHistory("prod", "1.4.2 1.4.9 1.4.2"),
			want:    "blocked",
			sentences: []string{
				"It is blocked: 1.4.9 is quarantined",
				"when an allowed version above 1.4.9 is published",
				`set pawl.dev/accept: "1.4.9"`,
			},
		},
		"taking steps": {
			fixture: decidetest.Shop("chart=*", "step=minor"),
			want:    "update 1.4.9",
			sentences: []string{
				"pawl.dev/step at shop.yaml:6 says minor, so it passes through the newest version of each minor",
				"2.0.0: it is for a later step, as step: minor (shop.yaml:6) must first pass through 1.5.x",
				"1.5.0: it is the step after 1.4.9",
				"1.4.9: it is taken",
			},
		},
		"blocked by a quarantined step": {
			fixture: decidetest.Shop("chart=*", "step=minor").SetVersion("1.4.9").AddHistory("prod", "1.5.0 1.4.9"),
			want:    "blocked",
			sentences: []string{
				"It is blocked: 2.0.0 cannot be reached",
				`once it may take a version of 1.5.x. To lift the quarantine, set pawl.dev/accept: "1.5.0".`,
			},
		},
		"blocked by a step that fails preflight": {
			fixture:   decidetest.Shop("chart=*", "step=minor").Answer(decidetest.Fails, "prod", "<2"),
			want:      "blocked",
			sentences: []string{"Nothing after 1.5.x is tried, because of step: minor", `set pawl.dev/accept: "1.5.0"`},
		},
		"an unmanaged chart": {
			fixture:   decidetest.Shop(),
			want:      "unmanaged",
			sentences: []string{"add the annotation pawl.dev/chart"},
		},
		"an unmanaged image": {
			fixture:   decidetest.Workload("1.0", "1.0 1.1"),
			want:      "unmanaged",
			sentences: []string{"add the annotation pawl.dev/image.api"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			explanation := explain.Pins(c.fixture.Inputs, fleet.Selection{Release: "shop"}).Items[0]
			if got := decidetest.StateAndTarget(explanation.GetDecision()); got != c.want {
				t.Errorf("decision = %s, want %s", got, c.want)
			}
			got := sentencesOf(explanation)
			for _, want := range c.sentences {
				if !strings.Contains(got, want) {
					t.Errorf("the explanation lacks %q:\n%s", want, got)
				}
			}
		})
	}
}

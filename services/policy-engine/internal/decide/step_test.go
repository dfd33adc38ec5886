package decide_test

import (
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// stepVersions has no 1.6 at all.
const stepVersions = "1.4.2 1.4.9 1.5.0 1.5.3 1.7.1 2.0.0 2.3.0 3.1.0"

// stepping returns a shop in prod that may take any of stepVersions, a minor at a time unless an annotation says more.
func stepping(current string, annotations ...string) *decidetest.Fixture {
	return steppingThrough(stepVersions, current, annotations...)
}

func steppingThrough(published, current string, annotations ...string) *decidetest.Fixture {
	return decidetest.New(decidetest.HelmIndex, current).
		Feed("prod", "shop", slices.Concat([]string{"chart=*", "step=minor"}, annotations)...).
		Publish("shop", published).
		SetVersion(current)
}

// walk takes each update of the first pin until none is due, and returns the versions that it has passed through.
func walk(start string, at func(current string) *decidetest.Fixture) string {
	var path []string
	for decision := at(start).Plan().Decisions[0]; decision.GetState() == pawlv1.State_STATE_UPDATE; {
		path = append(path, decision.GetTarget())
		decision = at(decision.GetTarget()).Plan().Decisions[0]
	}
	return strings.Join(path, " ")
}

func TestAChartPassesThroughEachSeries(t *testing.T) {
	cases := map[string]struct {
		published   string
		annotations []string
		// fails is a range of the versions that fail preflight.
		fails string
		want  string
	}{
		"minors":          {want: "1.4.9 1.5.3 1.7.1 2.0.0 2.3.0 3.1.0"},
		"majors":          {annotations: []string{"step=major"}, want: "1.7.1 2.3.0 3.1.0"},
		"off":             {annotations: []string{"step=off"}, want: "3.1.0"},
		"within a policy": {annotations: []string{"chart=minor"}, want: "1.4.9 1.5.3 1.7.1"},
		"the newest of a series is skipped": {
			annotations: []string{"chart=minor", "skip=1.5.3"},
			want:        "1.4.9 1.5.0 1.7.1",
		},
		"the newest of a series fails":         {fails: "1.5.3", want: "1.4.9 1.5.0 1.7.1 2.0.0 2.3.0 3.1.0"},
		"the rest of the current series fails": {fails: "1.4.9", want: "1.5.3 1.7.1 2.0.0 2.3.0 3.1.0"},
		"a whole series fails":                 {fails: "1.7.x", want: "1.4.9 1.5.3"},
		"a series of pre-releases":             {published: "1.4.2 1.5.0-rc.1 1.6.0", want: "1.6.0"},
		"pre-releases that the policy asks for": {
			published:   "1.4.2 1.5.0-up1 1.6.0-up1",
			annotations: []string{"chart=>=1.0.0-0"},
			want:        "1.5.0-up1 1.6.0-up1",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got := walk("1.4.2", func(current string) *decidetest.Fixture {
				f := stepping(current, c.annotations...)
				if c.published != "" {
					f = steppingThrough(c.published, current, c.annotations...)
				}
				if c.fails != "" {
					f.Answer(decidetest.Fails, "prod", c.fails)
				}
				return f
			})
			if got != c.want {
				t.Errorf("the pin takes %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnImagePassesThroughEachSeries(t *testing.T) {
	cases := map[string]struct {
		// tags is in the order of the builds. The pin starts at the lower of the first two.
		tags        string
		annotations []string
		want        string
	}{
		"a range": {
			tags:        "14.2-alpine 14.9-alpine 15.1-alpine 15.4-alpine 15.5 17.0-alpine",
			annotations: []string{"image.api=major", "step=major"},
			want:        "14.9-alpine 15.4-alpine 17.0-alpine",
		},
		"the image's own step": {
			tags:        "14 15 16",
			annotations: []string{"image.api=major", "step=off", "step.api=major"},
			want:        "15 16",
		},
		"minors count as majors below 1.0": {
			tags:        "0.8.0 0.9.1 0.10.0 1.0.0 1.2.0",
			annotations: []string{"image.api=major", "step=major"},
			want:        "0.9.1 0.10.0 1.2.0",
		},
		"the key of a pattern": {
			tags: "os9.1-1.0.0 os9.1-1.1.0 os9.1-1.2.0",
			annotations: []string{
				`image.api=regex:^os9.1-(?P<key>.*)$`, "image-order.api=semver", "step=minor",
			},
			want: "os9.1-1.1.0 os9.1-1.2.0",
		},
		"a series that was built before the current tag": {
			tags:        "1.5.0 1.4.0 1.6.0",
			annotations: []string{"image.api=glob:1.*", "step=minor"},
			want:        "",
		},
		"dates are no series": {
			tags:        "20270101 20270102 20270103",
			annotations: []string{"image.api=glob:2027*", "step=minor"},
			want:        "20270103",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got := walk(slices.Min(strings.Fields(c.tags)[:2]), func(current string) *decidetest.Fixture {
				return decidetest.Workload(current, c.tags, c.annotations...)
			})
			if got != c.want {
				t.Errorf("the pin takes %q, want %q", got, c.want)
			}
		})
	}
}

func TestASeriesIsNeverJumpedOver(t *testing.T) {
	const stopped = "3.1.0 cannot be reached, as step: minor (shop.yaml:6) must first pass through 1.5.x, and "
	runCases(t, decisionCases{
		"the reason of a step": {
			fixture: stepping("1.4.9"),
			want:    "update 1.5.3",
			reason:  "the newest of 1.5.x that policy * allows; 3.1.0 is further on, and step: minor (shop.yaml:6)",
		},
		"the reason for finishing a series": {
			fixture: stepping("1.4.2"),
			want:    "update 1.4.9",
			reason:  "1.5.3 is the step after 1.4.9",
		},
		"skipped": {
			fixture: stepping("1.4.9", "skip=1.5.x"),
			want:    "blocked",
			reason:  stopped + "1.5.3 is skipped",
		},
		"skipped, while the current series has more": {
			fixture: stepping("1.4.2", "skip=1.5.x"),
			want:    "update 1.4.9",
			reason:  stopped + "1.5.3 is skipped",
		},
		"skipped, and the rest of the current series fails": {
			fixture: stepping("1.4.2", "skip=1.5.x").Answer(decidetest.Fails, "prod", "1.4.9"),
			want:    "blocked",
			reason:  stopped + "1.5.3 is skipped",
		},
		"skipped, with nothing after it": {
			fixture: stepping("1.4.9", "skip=1.5.x", "chart=<1.6"),
			want:    "current",
		},
		"outside the range": {
			fixture: stepping("1.4.9", "chart=>=1.7"),
			want:    "blocked",
			reason:  stopped + "1.5.3 is outside policy >=1.7",
		},
		"held": {
			fixture: stepping("1.4.9").Rules("{match: {update: minor}, hold: Ask}"),
			want:    "held",
			reason:  stopped + "1.5.3 is held",
		},
		"quarantined": {
			fixture: stepping("1.4.9").AddHistory("prod", "1.4.9 1.5.3 1.4.9"),
			want:    "blocked",
			reason:  stopped + "1.5.3 is quarantined",
		},
		"quarantined in part": {
			fixture: stepping("1.5.0").AddHistory("prod", "1.5.0 1.5.3 1.5.0"),
			want:    "update 1.7.1",
		},
		"failing preflight": {
			fixture: stepping("1.4.2").Answer(decidetest.Fails, "prod", "<1.6"),
			want:    "blocked",
			reason:  "it is lost; also skipped: 1.5.0, 1.4.9; 3.1.0 is further on, and step: minor",
		},
		"accepting a later version": {
			fixture: stepping("1.4.9", "accept=1.7.1"),
			want:    "update 1.5.3",
		},
		"a rollback is not limited": {
			fixture: stepping("2.0.0").RequestRollback("p", "2.0.0", "1.4.9"),
			want:    "update 1.4.9",
		},
	})
}

func TestTheStrictestStepCounts(t *testing.T) {
	withPeer := func(published string) *decidetest.Fixture {
		return stepping("1.4.2", "step=off", "group=g").
			AddPin("prod", "cart", "1.4.2", "chart=*", "step=minor", "group=g").
			Publish("cart", published)
	}
	runCases(t, decisionCases{
		"on a shared pin": {
			fixture: stepping("1.4.9", "step=major").Feed("staging", "shop", "chart=*", "step=minor"),
			want:    "update 1.5.3",
		},
		"on a pin that feeds a chart with a series of its own": {
			fixture: stepping("1.5.3").Feed("prod", "cart", "chart=*").Publish("cart", stepVersions+" 1.6.0"),
			want:    "blocked",
			reason:  "must first pass through 1.6.x, and that series has no version that this pin can take",
		},
		"for any size of update": {
			fixture: decidetest.Shop("chart=*").Rules("{match: {update: minor}, step: minor}"),
			want:    "update 1.4.9",
		},
		"in a group that shares a version": {
			fixture: withPeer(stepVersions),
			want:    "update 1.4.9",
		},
		"in a group whose other chart has a series of its own": {
			fixture: withPeer("1.4.2 1.5.1 1.7.1"),
			want:    "blocked",
			reason:  "must first pass through 1.5.x, and 1.5.1 is not published for shop",
		},
	})
	t.Run("the members of a group take the same step", func(t *testing.T) {
		const want = "update, update, commit 1.4.9, commit 1.4.9"
		if got := decidetest.Summarize(withPeer(stepVersions).Plan()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

package decide_test

import (
	"fmt"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// minorShop returns a shop at 1.0.0 that may take 1.0.1, 1.1.0 or 1.2.0.
func minorShop(annotations ...string) *decidetest.Fixture {
	return decidetest.New(decidetest.HelmIndex, "1.0.0").
		Feed("prod", "shop", append(annotations, "chart=minor")...).
		Publish("shop", "1.0.0 1.0.1 1.1.0 1.2.0")
}

func addUnknownSecret(f *decidetest.Fixture) {
	f.LastRelease().Unknown = []*pawlv1.Problem{problem.Warning(problem.At("shop.yaml", 9), "a Secret is unknown")}
}

func TestTheNewestVersionThatPassesPreflightIsTaken(t *testing.T) {
	result := minorShop().
		Answer(decidetest.Fails, "prod", ">=1.1").
		Expect(t, "update 1.0.1", "1.2.0 fails preflight in prod: lost-value at a")

	decision := result.Decisions[0]
	if decision.GetPreflight() != pawlv1.Preflight_PREFLIGHT_PASSED {
		t.Errorf("preflight = %s, want passed", decision.GetPreflight())
	}
	if len(decision.GetFindings()) != 2 {
		t.Errorf("findings = %v, want one for each rejected version", decision.GetFindings())
	}
	if !strings.Contains(decision.GetReason(), "also skipped: 1.1.0") {
		t.Errorf("reason = %q, want it to name 1.1.0", decision.GetReason())
	}
}

func TestPreflightAnswers(t *testing.T) {
	group := minorShop("group=g").
		AddPin("prod", "cart", "1.0.0", "chart=minor", "group=g").
		Publish("cart", "1.0.1 1.1.0 1.2.0")
	group.Preflights = decidetest.Preflights(func(check assess.Check) assess.Answer {
		if check.To.GetChart() == "cart" && check.To.GetVersion() == "1.2.0" {
			return decidetest.Fails
		}
		return decidetest.Passes
	})

	runCases(t, decisionCases{
		"every version fails": {
			fixture: minorShop().Answer(decidetest.Fails, "prod", "*"),
			want:    "blocked",
			reason:  "1.2.0 fails preflight",
		},
		"another release of the pin fails": {
			fixture: minorShop().Feed("staging", "shop", "chart=minor").Answer(decidetest.Fails, "staging", "*"),
			want:    "blocked",
			reason:  "fails preflight in staging",
		},
		"a pin that shares the version fails": {
			fixture: group,
			want:    "update 1.1.0",
			reason:  "for cart, which shares this version, 1.2.0 fails",
		},
		"a transient error": {
			fixture: minorShop().Answer(assess.Answer{Error: "503"}, "prod", "1.2"),
			want:    "error",
			reason:  "503",
		},
	})
}

func TestAPendingPreflightLeavesTheRoundIncomplete(t *testing.T) {
	result := minorShop().
		Answer(assess.Answer{}, "prod", "1.2").
		Expect(t, "waiting 1.2.0", "has not ended yet")
	if !result.Incomplete {
		t.Error("the round is complete")
	}
}

func TestPreflightModesAndAccept(t *testing.T) {
	runCases(t, decisionCases{
		"warn takes a version that fails": {
			fixture: minorShop("preflight=warn").Answer(decidetest.Fails, "prod", "*"),
			want:    "update 1.2.0",
			reason:  "preflight only warns",
		},
		"off waits for no answer": {
			fixture: minorShop("preflight=off").Answer(assess.Answer{}, "prod", "*"),
			want:    "update 1.2.0",
			reason:  "the newest",
		},
		"the strictest mode of the pin counts": {
			fixture: minorShop("preflight=off").
				Feed("staging", "shop", "chart=minor").
				Answer(decidetest.Fails, "prod", "*"),
			want:   "blocked",
			reason: "fails preflight in prod",
		},
		"accept takes one version that fails": {
			fixture: minorShop("accept=1.1.0").Answer(decidetest.Fails, "prod", "*"),
			want:    "update 1.1.0",
			reason:  "it is accepted (shop.yaml:6)",
		},
		"accept takes no range": {
			fixture: minorShop("accept=1.x"),
			want:    "error",
			reason:  "it takes exactly one",
		},
		"an unknown input leaves a version unverified": {
			fixture: minorShop().With(addUnknownSecret).Answer(decidetest.Passes, "prod", "*"),
			want:    "update 1.2.0",
			reason:  "unverified: shop.yaml:9: a Secret is unknown",
		},
		"strict blocks an unverified version": {
			fixture: minorShop("preflight=strict").With(addUnknownSecret).Answer(decidetest.Passes, "prod", "*"),
			want:    "blocked",
			reason:  "preflight is strict",
		},
	})
}

func TestAVersionThatWasNotCompared(t *testing.T) {
	notCompared := assess.NotCompared("the current version is gone")

	t.Run("is withheld as unverified", func(t *testing.T) {
		const reason = "the current version is gone; to take it without a comparison, set pawl.dev/accept: 1.2.0"
		result := minorShop().Answer(notCompared, "prod", "*").Expect(t, "blocked", reason)
		decision := result.Decisions[0]
		if decision.GetPreflight() != pawlv1.Preflight_PREFLIGHT_UNVERIFIED || decision.GetWithheld() != "1.2.0" {
			t.Errorf("decision = %v, want 1.2.0 withheld as unverified", decision)
		}
	})
	runCases(t, decisionCases{
		"gets advice on unknown inputs": {
			fixture: minorShop().With(addUnknownSecret).Answer(notCompared, "prod", "*"),
			want:    "blocked",
			reason:  "supply the unknown inputs with assume",
		},
		"is taken if it is accepted": {
			fixture: minorShop("accept=1.1.0").Answer(notCompared, "prod", "*"),
			want:    "update 1.1.0",
			reason:  "it is accepted",
		},
		"is taken if preflight only warns": {
			fixture: minorShop("preflight=warn").Answer(notCompared, "prod", "*"),
			want:    "update 1.2.0",
			reason:  "is gone; preflight only warns",
		},
		"is taken if preflight is off": {
			fixture: minorShop("preflight=off").Answer(notCompared, "prod", "*"),
			want:    "update 1.2.0",
			reason:  "the newest",
		},
	})
}

func TestTheSearchIsBounded(t *testing.T) {
	var versions []string
	for minor := range 60 {
		versions = append(versions, fmt.Sprintf("1.%d.0", minor))
	}
	manyVersions := func() *decidetest.Fixture {
		return decidetest.New(decidetest.HelmIndex, "1.0.0").
			Feed("prod", "shop", "chart=minor").
			Publish("shop", strings.Join(versions, " "))
	}

	t.Run("bisection finds an old version that passes", func(t *testing.T) {
		manyVersions().Answer(decidetest.Fails, "prod", ">=1.8").Expect(t, "update 1.7.0", "the search stopped early")
	})
	t.Run("only some versions are tried if all fail", func(t *testing.T) {
		tried := 0
		f := manyVersions()
		f.Preflights = decidetest.Preflights(func(assess.Check) assess.Answer {
			tried++
			return decidetest.Fails
		})
		f.Expect(t, "blocked", "the search stopped early, with 42 allowed versions not tried")
		if tried > 18 {
			t.Errorf("%d versions were tried, want at most 18", tried)
		}
	})
}

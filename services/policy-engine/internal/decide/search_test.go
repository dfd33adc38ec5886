package decide_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

type preflights func(assess.Check) assess.Answer

func (p preflights) Ask(check assess.Check) assess.Answer { return p(check) }

var (
	passes = assess.Answer{Verdict: &pawlv1.Verdict{}}
	fails  = assess.Answer{
		Verdict: &pawlv1.Verdict{
			Findings: []*pawlv1.Finding{{Check: "lost-value", Blocking: true, Path: "a", Message: "it is lost"}},
		},
	}
)

// answering gives that answer for a cluster's versions in a range, and passes all else.
func (f *fixture) answering(answer assess.Answer, cluster, versions string) *fixture {
	constraints, _ := semver.NewConstraint(versions)
	f.Preflights = preflights(func(check assess.Check) assess.Answer {
		if check.After.GetCluster() == cluster && constraints.Check(semver.MustParse(check.To.GetVersion())) {
			return answer
		}
		return passes
	})
	return f
}

func shopWith(annotations ...string) *fixture {
	return newFixture(index, "1.0.0").
		feed("prod", "shop", append(annotations, "chart=minor")...).
		publish("shop", "1.0.0 1.0.1 1.1.0 1.2.0")
}

func TestTheRenderChoosesTheVersion(t *testing.T) {
	result := shopWith().answering(fails, "prod", ">=1.1").
		expect(t, "update 1.0.1", "1.2.0 fails preflight in prod: lost-value at a")
	if d := result.Decisions[0]; d.GetPreflight() != pawlv1.Preflight_PREFLIGHT_PASSED || len(d.GetFindings()) != 2 ||
		!strings.Contains(d.GetReason(), "passed over too: 1.1.0") {
		t.Errorf("decision %v", d)
	}
	shopWith().answering(fails, "prod", "*").expect(t, "blocked", "1.2.0 fails preflight")
	shopWith().feed("staging", "shop", "chart=minor").
		answering(fails, "staging", "*").
		expect(t, "blocked", "fails preflight in staging")
	shopWith().answering(assess.Answer{Error: "503"}, "prod", "1.2").expect(t, "error", "503")
	pending := shopWith().answering(assess.Answer{}, "prod", "1.2").expect(t, "waiting 1.2.0", "has not ended yet")
	if !pending.Incomplete {
		t.Error("a round that waits for a preflight is complete")
	}
	shopWith("group=g").
		another("prod", "cart", "1.0.0", "chart=minor", "group=g").
		publish("cart", "1.0.1 1.1.0 1.2.0").
		with(func(f *fixture) {
			f.Preflights = preflights(func(check assess.Check) assess.Answer {
				if check.To.GetChart() == "cart" && check.To.GetVersion() == "1.2.0" {
					return fails
				}
				return passes
			})
		}).
		expect(t, "update 1.1.0", "for cart, which shares this version, 1.2.0 fails")
}

func TestModesAndAccept(t *testing.T) {
	shopWith("preflight=warn").answering(fails, "prod", "*").expect(t, "update 1.2.0", "preflight only warns")
	shopWith("preflight=off").answering(assess.Answer{}, "prod", "*").expect(t, "update 1.2.0", "the newest")
	shopWith("preflight=off").
		feed("staging", "shop", "chart=minor").
		answering(fails, "prod", "*").
		expect(t, "blocked", "fails preflight in prod")
	shopWith("accept=1.1.0").answering(fails, "prod", "*").expect(t, "update 1.1.0", "it is accepted (shop.yaml:6)")
	shopWith("accept=1.x").expect(t, "error", "it takes exactly one")
	lacking := func(f *fixture) {
		f.last().Unknown = []*pawlv1.Problem{problem.Warning(problem.At("shop.yaml", 9), "a Secret is unknown")}
	}
	shopWith().with(lacking).
		answering(passes, "prod", "*").
		expect(t, "update 1.2.0", "unverified: shop.yaml:9: a Secret is unknown")
	shopWith("preflight=strict").
		with(lacking).
		answering(passes, "prod", "*").
		expect(t, "blocked", "preflight is strict")
}

func TestWhatWasNotComparedIsBlocked(t *testing.T) {
	gone := assess.Answer{Verdict: &pawlv1.Verdict{NotCompared: "the current version is gone"}}
	result := shopWith().answering(gone, "prod", "*").
		expect(t, "blocked", "the current version is gone; to take it without a comparison, set pawl.dev/accept: 1.2.0")
	if d := result.Decisions[0]; d.GetPreflight() != pawlv1.Preflight_PREFLIGHT_UNVERIFIED ||
		d.GetWithheld() != "1.2.0" {
		t.Errorf("decision %v", d)
	}
	shopWith().with(func(f *fixture) {
		f.last().Unknown = []*pawlv1.Problem{problem.Warning(problem.At("shop.yaml", 9), "a Secret is unknown")}
	}).answering(gone, "prod", "*").expect(t, "blocked", "supply the unknown inputs with assume")
	shopWith("accept=1.1.0").answering(gone, "prod", "*").expect(t, "update 1.1.0", "it is accepted")
	shopWith("preflight=warn").answering(gone, "prod", "*").expect(t, "update 1.2.0", "is gone; preflight only warns")
	shopWith("preflight=off").answering(gone, "prod", "*").expect(t, "update 1.2.0", "the newest")
}

func TestTheSearchIsBounded(t *testing.T) {
	var versions string
	for minor := range 60 {
		versions += fmt.Sprintf(" 1.%d.0", minor)
	}
	many := func() *fixture {
		return newFixture(index, "1.0.0").feed("prod", "shop", "chart=minor").publish("shop", versions)
	}
	many().answering(fails, "prod", ">=1.8").expect(t, "update 1.7.0", "the search stopped early")
	asked := 0
	many().with(func(f *fixture) {
		f.Preflights = preflights(func(assess.Check) assess.Answer {
			asked++
			return fails
		})
	}).expect(t, "blocked", "the search stopped early, with 42 allowed versions not tried")
	if asked > 18 {
		t.Errorf("%d versions were tried", asked)
	}
}

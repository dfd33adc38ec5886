package headcheck

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestOnlyNewErrorsCount(t *testing.T) {
	withProblem := func(found *pawlv1.Problem) *decidetest.Fixture {
		return decidetest.Shop().With(func(f *decidetest.Fixture) { f.Inventory.Problems = []*pawlv1.Problem{found} })
	}
	errorAt := func(line int) *pawlv1.Problem { return problem.Error(problem.At("a.yaml", line), "bad") }
	cases := map[string]struct {
		base, merged *decidetest.Fixture
		want         string
	}{
		"a broken manifest":       {decidetest.Shop(), withProblem(errorAt(1)), "a.yaml"},
		"an error that has moved": {withProblem(errorAt(1)), withProblem(errorAt(9)), ""},
		"a warning":               {decidetest.Shop(), withProblem(problem.Warning(nil, "odd")), ""},
		"a broken pawl.yaml":      {decidetest.Shop(), decidetest.Shop().Rules("{chrat: 1}"), "pawl.yaml"},
		"a misspelt annotation":   {decidetest.Shop("chart=*"), decidetest.Shop("chart=*", "acept=2.0.0"), "shop.yaml"},
	}
	for name, c := range cases {
		files := lists.Map(newErrors(c.merged.Inputs, c.base.Inventory), func(found *pawlv1.Problem) string {
			return found.GetLocation().GetFile()
		})
		if got := strings.Join(files, " "); got != c.want {
			t.Errorf("%s: got errors in %q, want in %q", name, got, c.want)
		}
	}
}

func TestTextFromAClusterIsWithheld(t *testing.T) {
	merged := &pawlv1.Inventory{Releases: []*pawlv1.Release{{Name: "live", HasPrivateText: true}, {Name: "git"}}}
	comparisons := lists.Map([]string{"live", "git"}, func(name string) *pawlv1.Comparison {
		return &pawlv1.Comparison{
			Release:    &pawlv1.ReleaseRef{Name: name},
			Findings:   []*pawlv1.Finding{{Check: "render", Message: "the value is hunter2"}},
			Diffs:      []*pawlv1.ResourceDiff{{}},
			Unverified: []string{"not compared: the running version fails on hunter2"},
		}
	})
	withholdPrivateText(comparisons, &pawlv1.Inventory{}, merged)
	for i, isShown := range []bool{false, true} {
		hasText := strings.Contains(comparisons[i].String(), "hunter2")
		hasDiffs := len(comparisons[i].GetDiffs()) > 0
		if hasText != isShown || hasDiffs != isShown {
			t.Errorf("got %v", comparisons[i])
		}
	}
}

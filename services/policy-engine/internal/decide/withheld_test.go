package decide_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

func TestAPullRequestShowsNoTextFromACluster(t *testing.T) {
	for _, hasClusterText := range []bool{false, true} {
		f := shopAt("1.4.0", byRequest).onForge()
		f.last().HasClusterText = hasClusterText
		f.Preflights = preflights(func(assess.Check) assess.Answer {
			diff := &pawlv1.ResourceDiff{Kind: "Deployment", Name: "shop", Text: "+account: 4711\n"}
			return assess.Answer{Verdict: &pawlv1.Verdict{Diffs: []*pawlv1.ResourceDiff{diff}}}
		})
		shown := propose.Plan(f.Inputs).Proposals[0].GetDiffs()[0].GetDiffs()[0]
		if shown.GetKind() != "Deployment" || strings.Contains(shown.GetText(), "4711") == hasClusterText {
			t.Errorf("with text from the cluster %t, it shows %v", hasClusterText, shown)
		}
	}
}

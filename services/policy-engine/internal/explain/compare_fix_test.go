package explain_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
)

func TestACheckMendsTheVersionThatAPersonHasWritten(t *testing.T) {
	mending := &decidetest.Mending{Since: "2.0.0"}
	f := decidetest.Shop().Mend(mending)
	base := proto.CloneOf(f.Inventory)
	f.SetVersion("2.0.0")

	comparisons := explain.Changes(f.Inputs, base)
	if len(mending.Searched) > 0 {
		t.Error("a comparison alone has started a search")
	}
	comparisons.AddFixes(f.Inputs)
	fix := comparisons.Items[0].GetFix()
	if fix.GetStatus() != pawlv1.FixStatus_FIX_STATUS_PROVED || fix.GetVersion() != "2.0.0" || comparisons.Incomplete {
		t.Errorf("fix = %v", fix)
	}
}

func TestADiffWaitsForItsFix(t *testing.T) {
	f := decidetest.Shop().Mend(&decidetest.Mending{Since: "2.0.0", PendingWork: pawlv1.FixWork_FIX_WORK_SEARCH})
	comparisons := explain.Diff(f.Inputs, fleet.Selection{Release: "shop"}, "2.0.0")
	comparisons.AddFixes(f.Inputs)
	if !comparisons.Incomplete {
		t.Errorf("the comparison is complete: %v", comparisons.Items)
	}
}

func TestReleasesThatNeedDifferentEditsAreNamed(t *testing.T) {
	const obstacle = "they share the key"
	mending := &decidetest.Mending{Since: "2.0.0", Obstacles: map[pawlv1.Placement]string{
		pawlv1.Placement_PLACEMENT_IN_PLACE: obstacle,
		pawlv1.Placement_PLACEMENT_BESIDE:   obstacle,
		pawlv1.Placement_PLACEMENT_OVERLAY:  obstacle,
	}}
	f := decidetest.Shop().Feed("edge", "shop").Mend(mending)
	f.Preflights = decidetest.Preflights(func(check assess.Check) assess.Answer {
		answer := mending.Ask(check)
		if search := answer.Verdict.GetFixSearch(); search != nil && check.After.GetCluster() == "edge" {
			other := proto.CloneOf(decidetest.Rename)
			other.Target = valueedit.Path{valueedit.Key("c")}.Message()
			search.Edits = []*pawlv1.ValueEdit{other}
		}
		return answer
	})
	comparisons := explain.Diff(f.Inputs, fleet.Selection{Release: "shop"}, "2.0.0")
	comparisons.AddFixes(f.Inputs)
	fix := comparisons.Items[0].GetFix()
	want := "web/shop in prod and web/shop in edge need different edits of a; " + obstacle
	if fix.GetStatus() != pawlv1.FixStatus_FIX_STATUS_PARTIAL || !strings.Contains(fix.GetReason(), want) {
		t.Errorf("fix = %v", fix)
	}
}

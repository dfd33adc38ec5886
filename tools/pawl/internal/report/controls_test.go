package report

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestASuspensionFailsOnlyIfAStatusMayStillPass(t *testing.T) {
	for _, areForbidden := range []bool{false, true} {
		plan := &Plan{}
		plan.AddRepository(&pawlv1.Repository{Id: "fleet"}, "abc", "")
		plan.AddPullRequestEvents(nil, &pawlv1.Tending{Error: "refused", MergesForbidden: areForbidden})
		suspension := []*pawlv1.Control{{Action: pawlv1.Action_ACTION_SUSPEND}}
		if err := NewControlResult(suspension, plan, nil).Failure(); (err == nil) != areForbidden {
			t.Errorf("with merges forbidden %t: got %v", areForbidden, err)
		}
	}
}

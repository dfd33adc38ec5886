package propose_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestAnUnreadableMemberStopsTheReleasesThatItMayHaveReverted(t *testing.T) {
	const due = "update 1.1.0"
	logWith := func(key, name string, moves ...*pawlv1.SeenMove) *pawlv1.BranchLog {
		return &pawlv1.BranchLog{
			Members: map[string]*pawlv1.BranchLog{"edge": {Tip: "abc"}},
			Moves:   moves,
			Deployments: &pawlv1.Deployments{Deployments: []*pawlv1.Deployment{
				{ReleaseKey: "shop", Family: "shop", Name: "shop", Cluster: "prod", File: "shop.yaml"},
				{ReleaseKey: key, Family: name, Name: name, Cluster: "edge", File: "repo:edge/a.yaml", Gone: true},
			}},
		}
	}
	revert := &pawlv1.SeenMove{Move: &pawlv1.Move{Lineage: "cart", Member: "edge"}}
	cases := map[string]struct {
		log                    *pawlv1.BranchLog
		incomplete, shop, cart string
	}{
		"it had the release":         {logWith("shop", "shop"), "edge", "error", due},
		"it had a namesake":          {logWith("staging/shop", "shop"), "edge", "error", due},
		"it had another release":     {logWith("mesh", "mesh"), "edge", due, due},
		"it once lowered a release":  {logWith("mesh", "mesh", revert), "edge", due, "error"},
		"it was never read":          {nil, "edge", "error", "error"},
		"its clusters have the pins": {nil, "prod", due, due},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := tenantFleet("", "")
			f.InGit = true
			f.Inventory.Members[0].Revision = "def"
			f.History = &pawlv1.History{Answered: &pawlv1.HistoryRequest{Releases: []*pawlv1.ReleaseHistory{
				{Id: "cart", Versions: []string{"1.0.0", "1.1.0"}},
				{Id: "shop", Versions: []string{"1.0.0", "1.1.0"}},
			}}}
			f.Unreadable = []string{"edge"}
			f.BranchLog = c.log
			f.Inventory.Clusters = []*pawlv1.Cluster{{Name: "edge"}, {Name: "prod"}}
			for _, cluster := range f.Inventory.GetClusters() {
				if cluster.GetName() == c.incomplete {
					cluster.Incomplete = problem.Error(problem.At("sync.yaml", 4), "cannot be read")
				}
			}
			parts := f.Plan().Parts
			for member, want := range map[string]string{"": c.shop, "team": c.cart} {
				decision := parts[member].Decisions[0]
				if got := decidetest.StateAndTarget(decision); got != want {
					t.Errorf("%s is %q, want %q: %s", decision.GetName(), got, want, decision.GetReason())
				}
				if isWritten := parts[member].Change != nil; isWritten != (want == due) {
					t.Errorf("the change of %s is %v", decision.GetName(), parts[member].Change)
				}
			}
			if reason := parts["team"].Decisions[0].GetReason(); strings.Contains(reason, "edge") {
				t.Errorf("a tenant is told of another: %s", reason)
			}
		})
	}
}

package controller

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAPendingEditDelaysNoOtherUpdate(t *testing.T) {
	cases := map[string]struct {
		change                    *pawlv1.Change
		proposals                 []*pawlv1.Proposal
		awaitsOnlyEdits, isClosed bool
	}{
		"a commit is due":           {change: &pawlv1.Change{}, awaitsOnlyEdits: true, isClosed: true},
		"a pull request is due":     {proposals: []*pawlv1.Proposal{{}}, awaitsOnlyEdits: true, isClosed: true},
		"a pull request stays open": {proposals: []*pawlv1.Proposal{{Number: 1}}, awaitsOnlyEdits: true},
		"a preflight is pending":    {change: &pawlv1.Change{}},
	}
	for name, c := range cases {
		var result roundResult
		result.Change = c.change
		result.Proposals = c.proposals
		result.Incomplete = true
		result.AwaitsOnlyEdits = c.awaitsOnlyEdits
		result.leaveEditsToLaterRound()
		if result.Incomplete == c.isClosed || result.AwaitsFixes != c.isClosed {
			t.Errorf("%s: the needs are %+v", name, result.Needs)
		}
	}
}

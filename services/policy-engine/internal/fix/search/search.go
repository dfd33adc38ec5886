package search

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// Run searches for an edit of the values that the proof accepts.
func Run(upgrade Upgrade) *pawlv1.FixSearch {
	return &pawlv1.FixSearch{Status: pawlv1.FixStatus_FIX_STATUS_UNSPECIFIED, Remaining: upgrade.Findings}
}

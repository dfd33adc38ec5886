package decide_test

import (
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestACommitThatNobodyMayHaveSynced(t *testing.T) {
	// withManualSyncs returns a fleet in which 1.4.9 was committed to staging thirty days ago.
	withManualSyncs := func(staging, prod string, watch pawlv1.Watch) *decidetest.Fixture {
		f := observed(healthyFor("1.4.9", 9))
		f.Inventory.Releases[0].ManualSync = prod
		f.Inventory.Releases[1].ManualSync = staging
		f.Inventory.Clusters[1].Watch = watch
		if watch == pawlv1.Watch_WATCH_UNSPECIFIED {
			f.Clusters = nil
		}
		return f
	}
	const unobserved = pawlv1.Watch_WATCH_UNSPECIFIED
	stepping := steppedAgo(48 * time.Hour)
	stepping.LastRelease().ManualSync = "shop"

	runCases(t, decisionCases{
		"a later wave with automated sync": {
			fixture: withManualSyncs("shop-staging", "", unobserved),
			want:    "waiting 1.4.9",
			reason:  "the Application shop-staging has no automated sync",
		},
		"a later wave that is synced by hand": {
			fixture: withManualSyncs("shop-staging", "shop-prod", unobserved),
			want:    "update 1.4.9",
		},
		"an observed cluster": {
			fixture: withManualSyncs("shop-staging", "", pawlv1.Watch_WATCH_DIRECT),
			want:    "update 1.4.9",
		},
		"the next step": {fixture: stepping, want: "waiting 1.7.1", reason: "shop has no automated sync"},
	})
}

package deliver

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestADestinationGetsOnlyTheFixesOfItsReleases(t *testing.T) {
	f := newFixture(t, "{name: bot, slack: {$BOT, channel: ops}, match: {cluster: prod-eu}}")
	f.start()
	event := blockedEvent(pawlv1.EventKind_EVENT_KIND_BLOCKED, "shop", "lost-value", "staging", "prod-eu")
	for _, cluster := range []string{"staging", "prod-eu"} {
		event.Blocked[0].Fixes = append(event.Blocked[0].Fixes, &pawlv1.PinFix{
			Fix:     &pawlv1.Fix{Status: pawlv1.FixStatus_FIX_STATUS_PROVED, Diff: "+  host: " + cluster + "\n"},
			Reaches: releaseGroups("shop", cluster),
		})
	}
	f.publish(event)
	f.awaitDelivery()

	f.expectMessages("ops", "+  host: prod-eu")
	if message := f.slack.MessagesIn("ops")[0].String(); strings.Contains(message, "staging") {
		t.Errorf("the message mentions another cluster:\n%s", message)
	}
	f.expectNoRefusal()
}

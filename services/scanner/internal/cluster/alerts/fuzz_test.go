package alerts

import (
	"fmt"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"
)

const eventFormat = `{"involvedObject": {"kind": "HelmRelease", "namespace": "web", "name": "shop"}, "reason": %q, ` +
	`"timestamp": "2027-01-09T01:00:00Z", "metadata": {"revision": "1.4.9+abcdef012345"}}`

func FuzzAnAcceptedAlertIsRecentAndCanBeStored(f *testing.F) {
	for _, reason := range []string{"UpgradeSucceeded", "UpgradeFailed", "RollbackSucceeded", "Progressing"} {
		f.Add(fmt.Appendf(nil, eventFormat, reason))
	}
	now := time.Date(2027, 1, 9, 1, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, body []byte) {
		got, _ := Handler{Clock: clockwork.NewFakeClockAt(now)}.parse(body)
		if got == nil {
			return
		}
		_, err := proto.Marshal(got)
		hasVersion := got.GetVersion() != "" || got.GetAttempted() != ""
		isRecent := now.Sub(got.GetSince().AsTime()).Abs() <= time.Hour
		if err != nil || got.GetName() == "" || !hasVersion || !isRecent {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

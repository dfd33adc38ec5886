package alerts

import (
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"
)

func FuzzAnAlertThatIsTakenIsRecentAndCanBeStored(f *testing.F) {
	for _, reason := range []string{"UpgradeSucceeded", "UpgradeFailed", "RollbackSucceeded", "Progressing"} {
		f.Add([]byte(`{"involvedObject": {"kind": "HelmRelease", "namespace": "web", "name": "shop"}, "reason": "` + reason + `", "timestamp": "2027-01-09T01:00:00Z", "metadata": {"revision": "1.4.9+abcdef012345"}}`))
	}
	now := time.Date(2027, 1, 9, 1, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, body []byte) {
		got, _ := Handler{Clock: clockwork.NewFakeClockAt(now)}.parse(body)
		if got == nil {
			return
		}
		if _, err := proto.Marshal(got); err != nil || got.GetName() == "" || got.GetVersion()+got.GetAttempted() == "" || now.Sub(got.GetSince().AsTime()).Abs() > time.Hour {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

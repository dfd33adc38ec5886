package archives

import (
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestUnsignedChartIsRetriedLessAndLessOften(t *testing.T) {
	firstSeen := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var previous *pawlv1.ArchiveHead
	for _, look := range []struct{ age, wantWait time.Duration }{
		{0, 0},
		{4 * time.Minute, time.Minute},
		{20 * time.Minute, 5 * time.Minute},
		{24 * time.Hour, 10 * time.Minute},
	} {
		now := firstSeen.Add(look.age)
		head := &pawlv1.ArchiveHead{ErrorKind: pawlv1.ArchiveError_ARCHIVE_ERROR_SIGNATURE}
		scheduleSignatureRetry(head, previous, now)
		if wait := head.GetExpires().AsTime().Sub(now); wait != look.wantWait {
			t.Errorf("after %s the wait is %s, want %s", look.age, wait, look.wantWait)
		}
		previous = head
	}
}

package history

import (
	"fmt"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestALogKeepsOnlyItsLatestTips(t *testing.T) {
	log := &pawlv1.BranchLog{}
	for commit := range 2 * maxEarlierTips {
		logTip(log, fmt.Sprint(commit), time.Unix(int64(commit), 0))
		tips := log.GetEarlierTips()
		if len(tips) < min(commit, maxEarlierTips) || len(tips) > maxEarlierTips+spareTips {
			t.Fatalf("after %d commits, the log has %d tips", commit, len(tips))
		}
		if commit > 0 && tips[0].GetCommit() != fmt.Sprint(commit-len(tips)) {
			t.Fatalf("after %d commits, the oldest of %d tips is %s", commit, len(tips), tips[0].GetCommit())
		}
	}
}

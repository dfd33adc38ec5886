package observation

import (
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Inherited has the heads that a process found when it started, by cluster. Nobody may have been
// watching since they were written, so however fresh they look, nothing is to move on them.
type Inherited map[string]*pawlv1.ObservationHead

// Awaits reports whether a cluster has neither been heard from since, nor come into doubt. Alerts have no heartbeat to wait for.
func (i Inherited) Awaits(head *pawlv1.ObservationHead, now time.Time) bool {
	return head.GetFreshUntil() != nil && StaleReason(head, now) == "" && proto.Equal(head.GetHeardAt(), i[head.GetCluster()].GetHeardAt())
}

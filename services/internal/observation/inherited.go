package observation

import (
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Inherited holds the observation heads that a process found on the bus when it started, by cluster name. The clusters
// may have gone unwatched since those heads were written, so no update may depend on them, however fresh they look.
type Inherited map[string]*pawlv1.ObservationHead

// Awaits reports whether the process must still wait for a cluster. The wait ends when the cluster reports again, or
// when its observation becomes stale.
func (i Inherited) Awaits(head *pawlv1.ObservationHead, now time.Time) bool {
	// A cluster that only sends alerts has no heartbeat, so there is nothing to wait for.
	hasHeartbeat := head.GetFreshUntil() != nil
	if !hasHeartbeat || StaleReason(head, now) != "" {
		return false
	}
	return proto.Equal(head.GetHeardAt(), i[head.GetCluster()].GetHeardAt())
}

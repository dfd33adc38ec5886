package affected

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Stalled gathers pins that do not move into one update for each name and version. The zero value is empty.
type Stalled struct {
	updates map[string]*stall
	size    int
}

type stall struct {
	update *pawlv1.BlockedUpdate
	set
}

// Add takes a pin, and own, which says what is stalled and why.
func (s *Stalled) Add(decision *pawlv1.Decision, own *pawlv1.BlockedUpdate) {
	key := own.GetName() + " " + own.GetTo()
	if s.updates == nil {
		s.updates = map[string]*stall{}
	}
	if s.updates[key] == nil {
		s.updates[key] = &stall{update: own}
		s.size = s.size + proto.Size(own) + framing
	}
	shared := s.updates[key]
	h := heading{kind: decision.GetKind(), name: own.GetName(), to: own.GetTo(), wave: decision.GetWave()}
	if len(own.GetFrom()) > 0 {
		h.from = own.GetFrom()[0]
	}
	if own.GetReason() != shared.update.GetReason() {
		h.reason = own.GetReason()
	}
	shared.update.From = lists.Set(append(shared.update.From, own.GetFrom()...))
	s.size -= shared.size
	for _, release := range decision.GetReleases() {
		shared.add(h, release)
		s.size += len(release.GetCluster())
	}
	s.size += shared.size
}

// Size is about how many bytes the updates take, and 0 if there are none.
func (s *Stalled) Size() int { return s.size }

// List returns the updates by name.
func (s *Stalled) List() []*pawlv1.BlockedUpdate {
	return lists.Map(slices.Sorted(maps.Keys(s.updates)), func(key string) *pawlv1.BlockedUpdate {
		update := s.updates[key].update
		update.Reaches = s.updates[key].list()
		update.Clusters = Clusters(update.GetReaches())
		return update
	})
}

package affected

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// BlockedUpdates merges pins whose update is blocked, waiting or has failed into one pawlv1.BlockedUpdate for each name
// and target version. The zero value is empty.
type BlockedUpdates struct {
	updates map[string]*mergedUpdate
	size    int
}

// mergedUpdate is the update of the first pin with its name and version, and the releases of all such pins.
type mergedUpdate struct {
	update   *pawlv1.BlockedUpdate
	releases releaseSet
}

// Add adds a pin's releases. update says which version the pin cannot take, and why. Add may keep and change update.
func (s *BlockedUpdates) Add(decision *pawlv1.Decision, update *pawlv1.BlockedUpdate) {
	fixes := update.GetFixes()
	update.Fixes = nil
	merged := s.findOrCreate(update)
	for _, fix := range fixes {
		merged.update.Fixes = append(merged.update.Fixes, fix)
		s.size += proto.Size(fix) + framingBytes
	}
	key := groupKey{kind: decision.GetKind(), name: update.GetName(), to: update.GetTo(), wave: decision.GetWave()}
	if len(update.GetFrom()) > 0 {
		key.from = update.GetFrom()[0]
	}
	if update.GetReason() != merged.update.GetReason() {
		key.reason = update.GetReason()
	}
	merged.update.From = lists.Set(append(merged.update.From, update.GetFrom()...))

	sizeBefore := merged.releases.size
	for _, release := range decision.GetReleases() {
		merged.releases.add(key, release)
		// The cluster is named again in the update's list of clusters.
		s.size += len(release.GetCluster())
	}
	s.size += merged.releases.size - sizeBefore
}

func (s *BlockedUpdates) findOrCreate(update *pawlv1.BlockedUpdate) *mergedUpdate {
	if s.updates == nil {
		s.updates = map[string]*mergedUpdate{}
	}
	key := update.GetName() + " " + update.GetTo()
	if s.updates[key] == nil {
		s.updates[key] = &mergedUpdate{update: update}
		s.size += proto.Size(update) + framingBytes
	}
	return s.updates[key]
}

// Size returns about how many bytes the updates take when encoded. It is 0 if there are no updates.
func (s *BlockedUpdates) Size() int { return s.size }

// List returns the updates, sorted by name and version.
func (s *BlockedUpdates) List() []*pawlv1.BlockedUpdate {
	return lists.Map(slices.Sorted(maps.Keys(s.updates)), func(key string) *pawlv1.BlockedUpdate {
		merged := s.updates[key]
		merged.update.Reaches = merged.releases.groups()
		merged.update.Clusters = Clusters(merged.update.GetReaches())
		return merged.update
	})
}

package affected

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	// maxSetBytes limits the releases listed for one commit, pull request or control. An event that is larger than
	// a bus message could never be published.
	maxSetBytes = 384 << 10
	// framingBytes is more than protobuf adds to a message that is an item of a list.
	framingBytes = 8
)

// groupKey is what the releases of one group have in common.
type groupKey struct {
	kind                         pawlv1.PinKind
	name, from, to, wave, reason string
}

func (k groupKey) toProto() *pawlv1.Reach {
	return &pawlv1.Reach{Kind: k.kind, Name: k.name, From: k.from, To: k.to, Wave: k.wave, Reason: k.reason}
}

// releaseID holds the fields of a pawlv1.ReleaseRef that an event keeps.
type releaseID struct {
	cluster, namespace, name, kind string
}

func (id releaseID) toProto() *pawlv1.ReleaseRef {
	return &pawlv1.ReleaseRef{Cluster: id.cluster, Namespace: id.namespace, Name: id.name, Kind: id.kind}
}

func compareReleaseIDs(a, b releaseID) int {
	return cmp.Or(
		cmp.Compare(a.cluster, b.cluster),
		cmp.Compare(a.namespace, b.namespace),
		cmp.Compare(a.name, b.name),
		cmp.Compare(a.kind, b.kind),
	)
}

// releaseSet collects releases into groups, without duplicates. The zero value is empty.
type releaseSet struct {
	// keys lists the groups in the order in which they were first added.
	keys     []groupKey
	releases map[groupKey]map[releaseID]bool
	// size is an upper bound on the bytes that the groups take when encoded.
	size int
}

func imageOrChart(release *pawlv1.ReleaseRef) string {
	return cmp.Or(release.GetImage(), release.GetChart())
}

func (s *releaseSet) add(key groupKey, release *pawlv1.ReleaseRef) {
	// One pin may feed several charts, so the release's own chart or image names the group.
	key.name = cmp.Or(imageOrChart(release), key.name)
	if s.releases == nil {
		s.releases = map[groupKey]map[releaseID]bool{}
	}
	if s.releases[key] == nil {
		s.keys = append(s.keys, key)
		s.releases[key] = map[releaseID]bool{}
		s.size += proto.Size(key.toProto()) + framingBytes
	}
	id := releaseID{
		cluster:   release.GetCluster(),
		namespace: release.GetNamespace(),
		name:      release.GetName(),
		kind:      release.GetKind(),
	}
	if !s.releases[key][id] {
		s.releases[key][id] = true
		s.size += proto.Size(id.toProto()) + framingBytes
	}
}

// groups returns the set's groups, each with its releases sorted. If the set is too large, only its clusters are
// listed. The event may then go to more destinations, but never to fewer.
func (s *releaseSet) groups() []*pawlv1.Reach {
	listed := s
	if s.size > maxSetBytes {
		listed = s.clustersOnly()
	}
	return lists.Map(listed.keys, func(key groupKey) *pawlv1.Reach {
		ids := slices.SortedFunc(maps.Keys(listed.releases[key]), compareReleaseIDs)
		group := key.toProto()
		group.Releases = lists.Map(ids, releaseID.toProto)
		return group
	})
}

// clustersOnly returns a set of one group, which has an unnamed release for each cluster in s.
func (s *releaseSet) clustersOnly() *releaseSet {
	clusters := &releaseSet{}
	for _, ids := range s.releases {
		for id := range ids {
			clusters.add(groupKey{}, &pawlv1.ReleaseRef{Cluster: id.cluster})
		}
	}
	return clusters
}

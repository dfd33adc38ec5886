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
	// maxSize is for one commit, request or control. An event that outgrew a message could never be published.
	maxSize = 384 << 10
	// framing is more than protobuf puts around a message in a list.
	framing = 8
)

// heading is what the releases of one reach share.
type heading struct {
	kind                         pawlv1.PinKind
	name, from, to, wave, reason string
}

type place struct{ cluster, namespace, name, kind string }

type set struct {
	order  []heading
	places map[heading]map[place]bool
	size   int
}

func subjectOf(release *pawlv1.ReleaseRef) string {
	return cmp.Or(release.GetImage(), release.GetChart())
}

func (s *set) add(h heading, release *pawlv1.ReleaseRef) {
	// One pin may feed several charts.
	h.name = cmp.Or(subjectOf(release), h.name)
	if s.places == nil {
		s.places = map[heading]map[place]bool{}
	}
	if s.places[h] == nil {
		s.order = append(s.order, h)
		s.places[h] = map[place]bool{}
		s.size = s.size + proto.Size(h.reach()) + framing
	}
	if p := (place{release.GetCluster(), release.GetNamespace(), release.GetName(), release.GetKind()}); !s.places[h][p] {
		s.places[h][p] = true
		s.size = s.size + proto.Size(p.release()) + framing
	}
}

func (h heading) reach() *pawlv1.Reach {
	return &pawlv1.Reach{Kind: h.kind, Name: h.name, From: h.from, To: h.to, Wave: h.wave, Reason: h.reason}
}

func (p place) release() *pawlv1.ReleaseRef {
	return &pawlv1.ReleaseRef{Cluster: p.cluster, Namespace: p.namespace, Name: p.name, Kind: p.kind}
}

// list keeps only the clusters of a set that is too large, which sends it to more destinations and never to fewer.
func (s *set) list() []*pawlv1.Reach {
	if s.size > maxSize {
		var coarse set
		for _, places := range s.places {
			for p := range places {
				coarse.add(heading{}, &pawlv1.ReleaseRef{Cluster: p.cluster})
			}
		}
		s = &coarse
	}
	return lists.Map(s.order, func(h heading) *pawlv1.Reach {
		reach := h.reach()
		reach.Releases = lists.Map(slices.SortedFunc(maps.Keys(s.places[h]), func(a, b place) int {
			return cmp.Or(cmp.Compare(a.cluster, b.cluster), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
		}), place.release)
		return reach
	})
}

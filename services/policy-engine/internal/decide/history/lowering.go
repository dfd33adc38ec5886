package history

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// maxLookBack bounds the search for an earlier tag of the same shape, which keeps a long history cheap.
const maxLookBack = 50

// loweringFinder is given a release's moves, oldest first, and tells which of them went back.
type loweringFinder struct {
	order    candidate.Order
	clusters map[string]*clusterPast
	// arrivals has each version in the order in which the fleet first had it, and positions has its index there.
	arrivals  []arrival
	positions map[candidate.ID]int
}

type arrival struct {
	version *pawlv1.Pinned
	at      time.Time
}

// clusterPast is what one cluster has had so far. It outlives a release's absence, which may be only a commit that
// did not build.
type clusterPast struct {
	last *pawlv1.Pinned
	// ranked has the versions that have a place in an order, oldest first.
	ranked []*pawlv1.Pinned
	had    map[candidate.ID]bool
	// accepted is what the release's accept annotations last named.
	accepted []string
}

func newLoweringFinder(order candidate.Order) *loweringFinder {
	return &loweringFinder{order: order, clusters: map[string]*clusterPast{}, positions: map[candidate.ID]int{}}
}

// follow takes in the next move. It returns the quarantine that the move causes, or nil.
func (f *loweringFinder) follow(move *pawlv1.Move) *Quarantine {
	past := f.clusters[move.GetCluster()]
	if past == nil {
		past = &clusterPast{had: map[candidate.ID]bool{}}
		f.clusters[move.GetCluster()] = past
	}
	at := move.GetTime().AsTime()
	if move.GetFrom() != nil {
		past.accepted = move.GetAccepted()
		f.remember(past, move.GetFrom(), at)
	}
	if move.GetTo() == nil {
		return nil
	}
	q := f.quarantineFor(past, move)
	f.remember(past, move.GetTo(), at)
	if q != nil {
		q.overruled = past.accepted
		q.since = at
	}
	return q
}

func (f *loweringFinder) remember(past *clusterPast, version *pawlv1.Pinned, at time.Time) {
	if proto.Equal(version, past.last) {
		return
	}
	past.last = version
	if f.order.IsRanked(version) {
		past.ranked = append(past.ranked, version)
	}
	id := f.order.ID(version)
	past.had[id] = true
	if _, isKnown := f.positions[id]; !isKnown && id != "" {
		f.positions[id] = len(f.arrivals)
		f.arrivals = append(f.arrivals, arrival{version: version, at: at})
	}
}

func (f *loweringFinder) quarantineFor(past *clusterPast, move *pawlv1.Move) *Quarantine {
	to := move.GetTo()
	if f.order.ID(to) == f.order.ID(past.last) {
		return nil
	}
	if f.order.IsRanked(to) {
		if higher := f.lastHigher(past, to); higher != nil {
			return NewQuarantine(f.order, withFrom(move, higher), to)
		}
	} else if q := f.intoLowerRange(past, move); q != nil {
		return q
	}
	if f.order.IsTotal() {
		return nil
	}
	return f.backInTime(past, move)
}

// withFrom returns a copy of a move that starts at another version.
func withFrom(move *pawlv1.Move, from *pawlv1.Pinned) *pawlv1.Move {
	copied := proto.CloneOf(move)
	copied.From = from
	return copied
}

// lastHigher returns the cluster's latest version that can be compared with a ranked version, if it is the higher of
// the two. Ranges, absences and tags of another shape in between do not hide it.
func (f *loweringFinder) lastHigher(past *clusterPast, version *pawlv1.Pinned) *pawlv1.Pinned {
	for _, earlier := range slices.Backward(past.ranked[max(len(past.ranked)-maxLookBack, 0):]) {
		if f.order.IsHigher(earlier, version) {
			return earlier
		}
		if f.order.IsTotal() || f.order.ID(earlier) == f.order.ID(version) || f.order.IsHigher(version, earlier) {
			return nil
		}
	}
	return nil
}

// intoLowerRange finds a move from a version to a range that admits only lower versions, such as "~1.3" after 1.4.9.
func (f *loweringFinder) intoLowerRange(past *clusterPast, move *pawlv1.Move) *Quarantine {
	if len(past.ranked) == 0 {
		return nil
	}
	from := past.ranked[len(past.ranked)-1]
	good := f.order.RangeBelow(move.GetTo(), from)
	if good == nil {
		return nil
	}
	return NewQuarantine(f.order, withFrom(move, from), good)
}

// backInTime handles two tags or digests that have no order. A move to the one that the fleet had first goes back.
func (f *loweringFinder) backInTime(past *clusterPast, move *pawlv1.Move) *Quarantine {
	from := past.last
	to := move.GetTo()
	fromPosition, isFromKnown := f.positions[f.order.ID(from)]
	toPosition, isToKnown := f.positions[f.order.ID(to)]
	if !isFromKnown || !isToKnown || toPosition > fromPosition || f.order.IsHigher(to, from) {
		return nil
	}
	q := &Quarantine{Lowered: withFrom(move, from), unordered: map[candidate.ID]bool{}}
	if byNumber := f.order.ByNumber(); byNumber != nil && byNumber.IsAbove(from, to) {
		q.Above = to
		q.comparisons = append(q.comparisons, byNumber)
	}
	if !past.had[f.order.ID(to)] {
		return q
	}
	for _, between := range f.arrivals[toPosition+1 : fromPosition] {
		q.unordered[f.order.ID(between.version)] = !f.order.IsRanked(between.version)
	}
	bad := f.arrivals[fromPosition]
	if byBuildTime := f.order.ByBuildTime(bad.version, bad.at, to); byBuildTime != nil {
		q.Above = to
		q.comparisons = append(q.comparisons, byBuildTime)
	}
	return q
}

package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// maxLookBack bounds the search for an earlier tag of the same shape, which keeps a long history cheap.
const maxLookBack = 50

// loweringFinder is given a lineage's moves, oldest first, and tells which of them went back.
type loweringFinder struct {
	pin      *pinCase
	clusters map[string]*clusterPast
	// arrivals has each version in the order in which the fleet first had it, and places its index there.
	arrivals []arrival
	places   map[mark]int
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
	had    map[mark]bool
	// accepted is what the release's accept annotations last named.
	accepted []string
}

func newLoweringFinder(pin *pinCase) *loweringFinder {
	return &loweringFinder{pin: pin, clusters: map[string]*clusterPast{}, places: map[mark]int{}}
}

func (f *loweringFinder) pastOf(cluster string) *clusterPast {
	if f.clusters[cluster] == nil {
		f.clusters[cluster] = &clusterPast{had: map[mark]bool{}}
	}
	return f.clusters[cluster]
}

// follow takes in the next move. It returns the quarantine that the move causes, or nil.
func (f *loweringFinder) follow(move *pawlv1.Move) *quarantine {
	past := f.pastOf(move.GetCluster())
	if move.GetFrom() != nil {
		past.accepted = move.GetAccepted()
		f.remember(past, move.GetFrom(), move)
	}
	if move.GetTo() == nil {
		return nil
	}
	q := f.quarantineFor(past, move)
	f.remember(past, move.GetTo(), move)
	if q != nil {
		q.overruled = past.accepted
		q.since = move.GetTime().AsTime()
	}
	return q
}

func (f *loweringFinder) remember(past *clusterPast, version *pawlv1.Pinned, move *pawlv1.Move) {
	if proto.Equal(version, past.last) {
		return
	}
	past.last = version
	if f.pin.isRanked(version) {
		past.ranked = append(past.ranked, version)
	}
	name := f.pin.markOf(version)
	past.had[name] = true
	if _, isKnown := f.places[name]; !isKnown && name != "" {
		f.places[name] = len(f.arrivals)
		f.arrivals = append(f.arrivals, arrival{version, move.GetTime().AsTime()})
	}
}

func (f *loweringFinder) quarantineFor(past *clusterPast, move *pawlv1.Move) *quarantine {
	c := f.pin
	to := move.GetTo()
	if c.markOf(to) == c.markOf(past.last) {
		return nil
	}
	if !c.isImage() && !c.isRanked(to) {
		return f.intoRange(past, move)
	}
	if higher := f.lastHigher(past, to); higher != nil {
		return c.newQuarantine(withFrom(move, higher), to)
	}
	if c.isImage() {
		return f.backInTime(past, move)
	}
	return nil
}

// withFrom returns a copy of a move that starts at another version.
func withFrom(move *pawlv1.Move, from *pawlv1.Pinned) *pawlv1.Move {
	copied := proto.CloneOf(move)
	copied.From = from
	return copied
}

// lastHigher returns the cluster's latest version that can be compared with another, if it is the higher of the two.
// Ranges, absences and tags of another shape in between do not hide it.
func (f *loweringFinder) lastHigher(past *clusterPast, version *pawlv1.Pinned) *pawlv1.Pinned {
	c := f.pin
	if !c.isRanked(version) {
		return nil
	}
	for _, earlier := range slices.Backward(past.ranked[max(len(past.ranked)-maxLookBack, 0):]) {
		switch {
		case c.isHigher(earlier, version):
			return earlier
		case !c.isImage(), c.markOf(earlier) == c.markOf(version), c.isHigher(version, earlier):
			return nil
		}
	}
	return nil
}

// intoRange is for a move from a chart's version to a range that admits only lower ones, as "~1.3" after 1.4.9.
func (f *loweringFinder) intoRange(past *clusterPast, move *pawlv1.Move) *quarantine {
	c := f.pin
	admits, err := semver.NewConstraint(cmp.Or(move.GetTo().GetVersion(), "*"))
	if err != nil || len(past.ranked) == 0 || c.members[0].shelf == nil {
		return nil
	}
	from := past.ranked[len(past.ranked)-1]
	number, err := policy.ParseVersion(from.GetVersion())
	if err != nil || admits.Check(number) {
		return nil
	}
	// A range leaves out pre-releases, so it is the release that tells which way the range points.
	if admits.Check(semver.New(number.Major(), number.Minor(), number.Patch(), "", "")) {
		return nil
	}
	versions := c.members[0].shelf.versions
	highest := slices.IndexFunc(versions, func(p *published) bool { return admits.Check(p.number) })
	if highest < 0 || !versions[highest].number.LessThan(number) {
		return nil
	}
	return c.newQuarantine(withFrom(move, from), &pawlv1.Pinned{Version: versions[highest].text})
}

// backInTime is for two tags or digests that have no order. Going to the one that the fleet had first is going back.
func (f *loweringFinder) backInTime(past *clusterPast, move *pawlv1.Move) *quarantine {
	c := f.pin
	from := past.last
	to := move.GetTo()
	fromPlace, isFromKnown := f.places[c.markOf(from)]
	toPlace, isToKnown := f.places[c.markOf(to)]
	if !isFromKnown || !isToKnown || toPlace > fromPlace || c.isHigher(to, from) {
		return nil
	}
	q := &quarantine{lowered: withFrom(move, from), unordered: map[mark]bool{}}
	if c.hasNumberedTags() && ordering(compareTagNumbers).isAbove(from, to) {
		q.above = to
		q.orderings = []ordering{compareTagNumbers}
	}
	if !past.had[c.markOf(to)] {
		return q
	}
	for _, between := range f.arrivals[toPlace+1 : fromPlace] {
		q.unordered[c.markOf(between.version)] = !c.isRanked(between.version)
	}
	if c.order() == policy.Newest && c.ladder != nil {
		q.above = to
		q.orderings = append(q.orderings, c.estimateBuildOrder(f.arrivals[fromPlace], to))
	}
	return q
}

// estimateBuildOrder orders tags by build time, although the registry may have lost either end of a rollback.
// The bad tag was built before it came to git. A good tag with no build time ranks below every other.
func (c *pinCase) estimateBuildOrder(bad arrival, good *pawlv1.Pinned) ordering {
	builtAt := func(version *pawlv1.Pinned) (time.Time, bool) {
		built := policy.Rung{Listed: c.listedTag(version)}.Built()
		if built.IsZero() && c.markOf(version) == c.markOf(bad.version) {
			return bad.at, true
		}
		return built, !built.IsZero() || c.markOf(version) == c.markOf(good)
	}
	return func(a, b *pawlv1.Pinned) (int, bool) {
		first, isFirstKnown := builtAt(a)
		second, isSecondKnown := builtAt(b)
		return first.Compare(second), isFirstKnown && isSecondKnown
	}
}

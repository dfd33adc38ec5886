package decide

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// record is a lineage's past, with its versions told apart and ranked as one policy does.
type record struct {
	// runs has the times for which a cluster has had a version. The last has no end while it lasts.
	runs map[stay][]schedule.Span
	// steps has every move, oldest first.
	steps []step
	// quarantines is oldest first, and covering remembers which of them bar a version.
	quarantines []*quarantine
	covering    map[mark][]*quarantine
}

// step is a move, and whether it went back.
type step struct {
	*pawlv1.Move
	isDown bool
}

// mark is equal for all spellings of one version.
type mark string

type stay struct {
	cluster string
	mark    mark
}

func bareDigest(digest string) string { return digest[strings.Index(digest, ":")+1:] }

func (c *pinCase) markOf(p *pawlv1.Pinned) mark {
	if c.followsDigest() {
		return mark(bareDigest(p.GetDigest()))
	}
	if number, err := policy.ParseVersion(p.GetVersion()); err == nil && !c.isImage() {
		return mark(number.String())
	}
	return mark(p.GetVersion())
}

// pinned returns what the member gets now.
func (m *member) pinned() *pawlv1.Pinned {
	if m.image != nil {
		return &pawlv1.Pinned{Version: m.image.GetTag(), Digest: m.image.GetDigest()}
	}
	return &pawlv1.Pinned{Version: m.GetVersion(), Digest: m.GetDigest()}
}

// offered returns what a member would get from a candidate.
func (c *pinCase) offered(m *member, candidate *published) *pawlv1.Pinned {
	return &pawlv1.Pinned{Version: m.given(c.spell(candidate)), Digest: candidate.GetDigest()}
}

// outranks is false both ways for two versions that have no order.
func (c *pinCase) outranks(a, b *pawlv1.Pinned) bool {
	if !c.isImage() {
		higher, aErr := policy.ParseVersion(a.GetVersion())
		lower, bErr := policy.ParseVersion(b.GetVersion())
		return aErr == nil && bErr == nil && higher.GreaterThan(lower)
	}
	if c.ladder == nil {
		return false
	}
	listed := []*pawlv1.Version{c.listedTag(a), c.listedTag(b)}
	l := policy.NewLadder(c.imagePolicy().Image, c.order(), b.GetVersion(), listed)
	return len(l.Newer()) > 0 && (c.order() != policy.Newest || !l.Current.Built().IsZero())
}

func (c *pinCase) recordOf(l *lineage) *record {
	var key ladderKey
	if c.isImage() {
		key = ladderKey{shelf: c.members[0].shelf, policy: c.imagePolicy().Text, order: c.order()}
	}
	if l.records[key] == nil {
		l.records[key] = c.newRecord(l)
	}
	return l.records[key]
}

func (c *pinCase) newRecord(l *lineage) *record {
	r := &record{runs: map[stay][]schedule.Span{}, covering: map[mark][]*quarantine{}}
	// last outlives a release's absence, which may be only a commit that did not build.
	last := map[string]*pawlv1.Pinned{}
	finder := newLoweringFinder(c)
	for _, move := range l.moves() {
		q := finder.follow(move)
		c.addQuarantine(r, q)
		r.steps = append(r.steps, step{move, q != nil})
		r.addMove(move, c.landing(l, move), c.markOf(last[move.GetCluster()]), c.markOf(move.GetTo()))
		last[move.GetCluster()] = cmp.Or(move.GetTo(), move.GetFrom())
	}
	for _, m := range l.members {
		// The inventory may be a moment behind what a cluster has said of a direct pin.
		if now := m.pinned(); c.markOf(now) != c.markOf(last[m.GetCluster()]) && !m.of.isDirect() {
			c.addQuarantine(r, finder.follow(&pawlv1.Move{Cluster: m.GetCluster(), To: now}))
			r.forget(stay{m.GetCluster(), c.markOf(last[m.GetCluster()])})
		}
		c.addPendingRollbacks(r, m)
	}
	c.addFailures(r, l)
	return r
}

func (r *record) addMove(move *pawlv1.Move, at time.Time, from, to mark) {
	runs := r.runs[stay{move.GetCluster(), from}]
	if n := len(runs); n > 0 && runs[n-1].End.IsZero() {
		if from == to {
			return
		}
		runs[n-1].End = at
	}
	if key := (stay{move.GetCluster(), to}); to != "" {
		r.runs[key] = append(r.runs[key], schedule.Span{Start: at})
	}
}

// forget drops a run whose end history does not have.
func (r *record) forget(s stay) {
	r.runs[s] = slices.DeleteFunc(r.runs[s], func(run schedule.Span) bool { return run.End.IsZero() })
}

// soaked returns when a cluster had, or will have had, a version for that long without a break. It is zero for neither.
func (r *record) soaked(cluster string, version mark, soak time.Duration) time.Time {
	for _, run := range r.runs[stay{cluster, version}] {
		if end := run.Start.Add(soak); run.End.IsZero() || !run.End.Before(end) {
			return end
		}
	}
	return time.Time{}
}

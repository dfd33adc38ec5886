package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// never is later than any opening.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// timing is when one version may be committed.
type timing struct {
	waits []*pawlv1.Wait
	// ready is when it is old enough and has soaked, or never if that is not known.
	ready   time.Time
	windows []window
	freezes []freeze
	// open is the first time from then on that windows and freezes allow. It is zero if there is none.
	open schedule.Span
}

func spellTime(t time.Time) string { return spellTimeIn(t, time.UTC) }

func spellTimeIn(t time.Time, zone *time.Location) string {
	return t.In(zone).Format("Mon 2006-01-02 15:04 MST")
}

func (t *timing) wait(gate pawlv1.Gate, until time.Time, reason string, names ...string) {
	w := &pawlv1.Wait{Gate: gate, Reason: reason, Names: names}
	if !until.Equal(never) {
		w.Until = timestamppb.New(until)
	}
	if !slices.ContainsFunc(t.waits, func(other *pawlv1.Wait) bool { return other.GetReason() == reason }) {
		t.waits = append(t.waits, w)
	}
	if gate == pawlv1.Gate_GATE_MIN_AGE || gate == pawlv1.Gate_GATE_WAVE {
		t.ready = schedule.Later(t.ready, until)
	}
}

func (t *timing) isDue() bool { return t.waits == nil }

// opening is zero for what is due now.
func (t *timing) opening() time.Time {
	if t.isDue() {
		return time.Time{}
	}
	return cmp.Or(t.open.Start, never)
}

// timingOf is for the pin and its peers together.
func (c *pinCase) timingOf(candidate *published) *timing {
	if c.timings[candidate] == nil {
		t := &timing{}
		c.addGates(t, candidate)
		for _, peer := range c.peers {
			if peer != c {
				peer.addGates(t, peer.equalTo(candidate))
			}
		}
		c.timings[candidate] = c.settle(t)
	}
	return c.timings[candidate]
}

func (c *pinCase) addGates(t *timing, candidate *published) {
	c.addAge(t, candidate)
	c.addWaves(t, candidate)
	// Windows gate the merge of a pull request, and not its opening.
	if max(c.route, c.routeOf(c.sizeOf(candidate))) == byCommit {
		c.addWindows(t, candidate)
	}
}

// settle finds the opening, and has the pin judged again whenever the timing changes.
func (c *pinCase) settle(t *timing) *timing {
	if !t.ready.Equal(never) {
		c.findOpening(t, schedule.Later(c.Now, t.ready))
	}
	for _, w := range t.waits {
		if w.GetUntil() != nil {
			c.expireAt(w.GetUntil().AsTime())
		}
	}
	if t.isDue() && len(t.windows)+len(t.freezes) > 0 {
		c.expireAt(t.open.End)
	}
	return t
}

func (c *pinCase) expireAt(t time.Time) {
	if t.After(c.Now) {
		c.validUntil = schedule.Earlier(c.validUntil, t)
	}
}

// inTurn orders versions by when they may be committed, and then as they were, so that
// one that must wait never holds up an older one that need not.
func (c *pinCase) inTurn(allowed []*published) []*published {
	votes := c.votes(allowed)
	return slices.SortedStableFunc(slices.Values(allowed), func(a, b *published) int {
		return cmp.Or(c.timingOf(a).opening().Compare(c.timingOf(b).opening()), cmp.Compare(votes[b], votes[a]))
	})
}

func (t *timing) describe() string {
	return strings.Join(lists.Map(t.waits, (*pawlv1.Wait).GetReason), ", and ")
}

// awaitGates concludes that the target has gates to pass first.
func (c *pinCase) awaitGates(t *timing, remarks string) {
	d := c.decision
	d.Waits = t.waits
	d.NotBefore = nil
	if !t.open.IsZero() {
		d.NotBefore = timestamppb.New(t.open.Start)
	}
	c.conclude(pawlv1.State_STATE_WAITING, fmt.Sprintf("%s waits %s%s", c.label(c.planned), t.describe(), remarks))
}

// timeTogether gives pins that move in one commit the first opening that suits them all.
func timeTogether(party []*pinCase) {
	movers := slices.DeleteFunc(slices.Clone(party), func(c *pinCase) bool { return c.planned == nil })
	joint := &timing{}
	waits := []*pawlv1.Wait(nil)
	for _, c := range movers {
		own := c.timingOf(c.planned)
		joint.ready = schedule.Later(joint.ready, own.ready)
		joint.windows = append(joint.windows, own.windows...)
		joint.freezes = append(joint.freezes, own.freezes...)
		if waits == nil {
			waits = own.waits
		}
	}
	if len(movers) < 2 || waits == nil {
		return
	}
	movers[0].settle(joint)
	for _, c := range movers {
		d := c.decision
		if fault := c.neverTogether(joint.windows); fault != nil {
			c.reopen()
			c.planned = nil
			c.conclude(pawlv1.State_STATE_ERROR, c.reportFault(fault))
			continue
		}
		c.plannedAt = cmp.Or(joint.open.Start, never)
		d.NotBefore = nil
		if !joint.open.IsZero() {
			d.NotBefore = timestamppb.New(joint.open.Start)
		}
		if d.Waits == nil {
			d.Waits = waits
		}
	}
}

package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// quarantine is the versions that one rollback, or one failed upgrade, bars in every cluster.
type quarantine struct {
	// lowered goes from the bad version. It has no commit until it is in history, and no target for a failed upgrade.
	lowered *pawlv1.Move
	// Every version that one of the orderings puts above this one is barred, up to the bad version.
	above     *pawlv1.Pinned
	orderings []ordering
	// unordered has the tags and digests with no order that came between the good version and the bad one.
	unordered map[mark]bool
	// overruled has the accept annotations that were there when the version was lowered all the same.
	overruled []string
	// since is when the quarantine began. An approval from before then does not lift it.
	since time.Time
	// request is the open pull request that has the rollback, if any.
	request *pawlv1.PullRequest
}

// newQuarantine bars the version that a move starts at, and those between it and a good version, which may be nil.
func (c *pinCase) newQuarantine(lowered *pawlv1.Move, good *pawlv1.Pinned) *quarantine {
	q := &quarantine{lowered: lowered}
	for _, order := range c.orderings() {
		if order.isAbove(lowered.GetFrom(), good) {
			q.above = good
			q.orderings = append(q.orderings, order)
		}
	}
	return q
}

func (c *pinCase) covers(q *quarantine, version *pawlv1.Pinned) bool {
	bad := q.lowered.GetFrom()
	if c.isReported(version, bad) || q.unordered[c.markOf(version)] {
		return true
	}
	return slices.ContainsFunc(q.orderings, func(order ordering) bool { return order.isBetween(version, q.above, bad) })
}

// addQuarantine takes nil too. The same rollback, made again or in another cluster, replaces the earlier one.
func (c *pinCase) addQuarantine(r *record, q *quarantine) {
	if q == nil {
		return
	}
	i := slices.IndexFunc(r.quarantines, func(earlier *quarantine) bool {
		return c.markOf(earlier.lowered.GetFrom()) == c.markOf(q.lowered.GetFrom()) &&
			c.markOf(earlier.lowered.GetTo()) == c.markOf(q.lowered.GetTo()) &&
			c.markOf(earlier.above) == c.markOf(q.above) && len(earlier.unordered) <= len(q.unordered)
	})
	if i >= 0 {
		q.overruled = slices.Concat(r.quarantines[i].overruled, q.overruled)
		r.quarantines = slices.Delete(r.quarantines, i, i+1)
	}
	r.quarantines = append(r.quarantines, q)
}

// addPendingRollbacks has a rollback hold from when it is asked for, and for as long as its pull request is open.
func (c *pinCase) addPendingRollbacks(r *record, m *member) {
	pending := func(pinText, digest string) *quarantine {
		to := &pawlv1.Pinned{Version: m.given(pinText), Digest: digest}
		q := c.newQuarantine(&pawlv1.Move{Cluster: m.GetCluster(), From: m.pinned(), To: to}, to)
		q.overruled = []string{m.widest()[policy.KeyAccept].Text}
		return q
	}
	for _, p := range c.proposed[m.of.subject()] {
		if isOpen(p.request) && p.request.GetMarker().GetRollback() && p.hasPin(m.of) && m.of.lacks(p) {
			q := pending(p.GetTo(), p.GetDigest())
			q.request = p.request
			c.addQuarantine(r, q)
		}
	}
	if control, reversal := m.of.rollback(); reversal != nil {
		q := pending(reversal.GetTo().GetVersion(), reversal.GetTo().GetDigest())
		q.since = control.GetTime().AsTime()
		c.addQuarantine(r, q)
	}
}

// quarantinesOf returns those that cover a version of a member's lineage or of a linked one, lifted or not.
func (c *pinCase) quarantinesOf(m *member, version *pawlv1.Pinned) []*quarantine {
	var all []*quarantine
	for _, l := range slices.Backward(m.lineage.withLinked()) {
		all = append(all, c.quarantinesIn(c.recordOf(l), m, version)...)
	}
	return all
}

func (c *pinCase) quarantinesIn(r *record, m *member, version *pawlv1.Pinned) []*quarantine {
	if len(r.quarantines) == 0 {
		return nil
	}
	name := c.markOf(version)
	covering, isKnown := r.covering[name]
	if !isKnown {
		covering = slices.DeleteFunc(slices.Clone(r.quarantines), func(q *quarantine) bool { return !c.covers(q, version) })
		r.covering[name] = covering
	}
	return slices.DeleteFunc(slices.Clone(covering), func(q *quarantine) bool {
		return m.ignoresRange(q) && !c.isReported(version, q.lowered.GetFrom())
	})
}

// ignoresRange reports whether the member's policy says that a lowering was no rollback. Only the version that
// was lowered is barred then.
func (m *member) ignoresRange(q *quarantine) bool {
	bad := q.lowered.GetFrom().GetVersion()
	number, _ := policy.ParseVersion(bad) // a tag need not be a version
	return m.widest()[policy.KeyIgnoreRollback].Skip.Has(bad, number)
}

// barOn returns the latest quarantine that keeps a member from taking a candidate, or nil.
func (c *pinCase) barOn(m *member, candidate *published) *quarantine {
	var bar *quarantine
	for _, q := range slices.Backward(c.quarantinesOf(m, c.offered(m, candidate))) {
		// A rollback tells more than the failure that led to it.
		if (bar == nil || bar.lowered.GetTo() == nil) && !c.isLifted(m, candidate, q) {
			bar = q
		}
	}
	return bar
}

// isLifted does not count a lift that was there already when the version was lowered: the later word wins.
func (c *pinCase) isLifted(m *member, candidate *published, q *quarantine) bool {
	accept := m.terms[c.sizeOf(candidate)].accepted()
	if c.isNamed(m, candidate, accept) && !slices.Contains(q.overruled, accept) {
		return true
	}
	return c.controlFor(m, pawlv1.Action_ACTION_APPROVE, func(control *pawlv1.Control) bool {
		// A commit's time is in whole seconds, so a rollback also ends the approvals themselves.
		isLater := !control.GetTime().AsTime().Before(q.since)
		isForGate := slices.Contains(control.GetGates(), pawlv1.Gate_GATE_QUARANTINE)
		return isLater && isForGate && c.isNamed(m, candidate, control.GetVersion())
	}) != nil
}

// objectToReturn bars a version that a rollback or a failed upgrade in any cluster has quarantined.
func (c *pinCase) objectToReturn(candidate *published) objection {
	for _, m := range c.members {
		q := c.barOn(m, candidate)
		if q == nil {
			continue
		}
		how := c.describeQuarantine(q, c.offered(m, candidate))
		if c.isNamed(m, candidate, m.terms[c.sizeOf(candidate)].accepted()) {
			how += ", although it was accepted, so only an approval or an edit by hand brings it back"
		}
		return objection{quarantined, fmt.Sprintf("%s is quarantined: %s", c.label(candidate), how)}
	}
	return objection{}
}

// describeQuarantine says why a version is barred, in a sentence that has already named that version.
func (c *pinCase) describeQuarantine(q *quarantine, version *pawlv1.Pinned) string {
	bad := c.spellPinned(q.lowered.GetFrom())
	subject := bad
	if c.isReported(version, q.lowered.GetFrom()) {
		subject = "it"
	}
	cause := c.describeLowering(q, subject)
	if q.above == nil {
		return cause
	}
	return fmt.Sprintf("%s, which bars every %s above %s up to %s", cause, c.noun(), c.spellPinned(q.above), bad)
}

func (c *pinCase) describeLowering(q *quarantine, bad string) string {
	move := q.lowered
	cluster := move.GetCluster()
	when := spellTime(move.GetTime().AsTime())
	to := cmp.Or(c.spellPinned(move.GetTo()), "no version")
	how := "by a change that is not committed yet"
	switch {
	case move.GetTo() == nil:
		return fmt.Sprintf("the upgrade to %s failed in %s on %s (%s)", bad, cluster, when, move.GetFailure())
	case q.request != nil:
		return fmt.Sprintf("%s is going back from %s to %s by %s", cluster, bad, to, nameRequest(q.request))
	case move.GetDirect():
		how = "by a change in the cluster on " + when
	case move.GetRewritten():
		how = "by a force push that Pawl noticed on " + when
	case move.GetCommit() != "":
		how = fmt.Sprintf("by commit %s on %s", text.ShortHash(move.GetCommit()), when)
	}
	if move.GetFailure() != "" {
		how += fmt.Sprintf(", after the upgrade failed (%s)", move.GetFailure())
	}
	return fmt.Sprintf("%s went back from %s to %s %s", cluster, bad, to, how)
}

func (c *pinCase) spellPinned(p *pawlv1.Pinned) string {
	if c.followsDigest() {
		return text.WithDigest(p.GetVersion(), p.GetDigest())
	}
	return p.GetVersion()
}

// Bars reports whether a rollback's own reversals quarantine a version, as far as its number tells.
func Bars(rollback *pawlv1.Control, version string) bool {
	return slices.ContainsFunc(rollback.GetReversals(), func(r *pawlv1.Reversal) bool {
		return ordering(compareChartVersions).isBetween(&pawlv1.Pinned{Version: version}, r.GetTo(), r.GetFrom())
	})
}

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

// recentRaise is how soon after its commit a version must fail to be blamed, when nothing is known of the release before.
const recentRaise = 24 * time.Hour

// maxRefusal leaves room in an event for the advice that follows a finding.
const maxRefusal = 500

// blames reports whether a failure was that of an upgrade. A way back that fails must not bar the good version too.
func (c *pinCase) blames(m *member, f *pawlv1.UpgradeFailure) bool {
	return c.upgradedFrom(m, f) != nil
}

// upgradedFrom returns the version before the upgrade that a failure was of, or nil if it was of no upgrade.
func (c *pinCase) upgradedFrom(m *member, f *pawlv1.UpgradeFailure) *pawlv1.Pinned {
	if f.GetField() != m.image.GetField() {
		return nil
	}
	if good := f.GetGood(); good != nil {
		if c.outranks(good, f.GetVersion()) || c.isReported(good, f.GetVersion()) {
			return nil
		}
		return good
	}
	for _, move := range m.lineage.moves() {
		isRecent := f.GetTime().AsTime().Sub(move.GetTime().AsTime()).Abs() < recentRaise
		isOfVersion := move.GetCluster() == m.GetCluster() && c.isReported(move.GetTo(), f.GetVersion())
		if isRecent && isOfVersion && c.outranks(move.GetTo(), move.GetFrom()) {
			return move.GetFrom()
		}
	}
	return nil
}

// addFailures bars each version that has broken the release in any cluster, and those that the upgrade skipped.
// Any of them may have brought the fault.
func (c *pinCase) addFailures(r *record, l *lineage) {
	for _, m := range l.members {
		for _, f := range m.course().GetFailures() {
			if good := c.upgradedFrom(m, f); good != nil {
				c.addFailure(r, m.GetCluster(), f, good)
			}
		}
	}
}

func (c *pinCase) addFailure(r *record, cluster string, f *pawlv1.UpgradeFailure, good *pawlv1.Pinned) {
	for _, q := range slices.Backward(r.quarantines) {
		if q.lowered.GetCluster() == cluster && c.isReported(q.lowered.GetFrom(), f.GetVersion()) {
			q.lowered.Failure = f.GetReason()
			return
		}
	}
	failed := &pawlv1.Move{Cluster: cluster, From: f.GetVersion(), Time: f.GetTime(), Failure: f.GetReason()}
	q := c.newQuarantine(failed, good)
	q.since = f.GetTime().AsTime()
	c.addQuarantine(r, q)
}

// isOfPresent reports whether a failure was that of the version that the member has in git.
func (c *pinCase) isOfPresent(m *member, f *pawlv1.UpgradeFailure) bool {
	return f.GetField() == m.image.GetField() && c.isReported(m.pinned(), f.GetVersion())
}

// failedUpgrade returns a member that the pin's present version has broken, or nil.
func (c *pinCase) failedUpgrade() (*member, *pawlv1.UpgradeFailure) {
	for _, m := range c.members {
		for _, f := range m.course().GetFailures() {
			if !c.isOfPresent(m, f) || !c.isManaged() {
				continue
			}
			c.consult(m, m.pinned())
			if c.blames(m, f) {
				return m, f
			}
		}
	}
	return nil, nil
}

// answerFailures gives each pin whose upgrade has failed a rollback, if its policy asks for that.
// It returns false while that waits for history or for a preflight.
func answerFailures(household []*pinCase) bool {
	awaited := ""
	for _, c := range household {
		m, f := c.failedUpgrade()
		if m == nil {
			continue
		}
		c.decision.Failure = fmt.Sprintf("the upgrade to %s failed in %s (%s)", c.spellPinned(m.pinned()), m.GetCluster(), f.GetReason())
		size := sizeBetween(&pawlv1.Release{Version: f.GetGood().GetVersion()}, &pawlv1.Release{Version: f.GetVersion().GetVersion()})
		if m.terms[size].Settings[policy.KeyAutoRollback].Text != "true" || c.reversal() != nil {
			continue
		}
		if isPending := c.rollBackAutomatically(m, household); isPending {
			awaited = rollbackPending
		}
	}
	if slices.ContainsFunc(household, func(c *pinCase) bool { return c.lacksHistory }) {
		awaited = historyPending
	}
	if awaited == "" {
		return true
	}
	for _, c := range household {
		c.decision.Failure = ""
		c.decision.RollbackRefused = false
		c.isPending = true
		c.conclude(pawlv1.State_STATE_WAITING, awaited)
	}
	return false
}

// rollBackAutomatically has a member's failed upgrade undone, or adds to the failure why it is not.
func (c *pinCase) rollBackAutomatically(m *member, household []*pinCase) (isPending bool) {
	d := c.decision
	if why := c.whyStay(m); why != "" {
		d.Failure += ", and is not rolled back: " + why
		return false
	}
	var retreat Retreat
	if err := retreat.addWithCompanions(m, household); err != nil {
		d.Failure += ", and " + err.Error()
		d.RollbackRefused = true
		return false
	}
	_, all := c.preflightRollbacks(retreat.Reversals)
	if refusal := all.refusal(); refusal != "" {
		d.Failure += ", and is not rolled back: " + text.Cut(refusal, maxRefusal) + forceAdvice
		d.RollbackRefused = true
		return false
	}
	for _, r := range retreat.Reversals {
		author := &pawlv1.Author{Name: "Pawl", Reason: d.GetFailure()}
		c.cases[r.GetPinId()].automatic = &pawlv1.Control{Author: author, Reversals: []*pawlv1.Reversal{r}}
	}
	return all.isPending
}

// whyStay says why a failed upgrade is left in place, or returns "". Going back at most once from a version is what keeps it from flapping.
func (c *pinCase) whyStay(m *member) string {
	wasLeft := slices.ContainsFunc(m.lineage.moves(), func(move *pawlv1.Move) bool {
		return move.GetCluster() == m.GetCluster() && move.GetTo() != nil && c.markOf(move.GetFrom()) == c.markOf(m.pinned()) && c.markOf(move.GetTo()) != c.markOf(m.pinned())
	})
	switch now := m.course().GetStatus(); {
	case now.GetHealth() != pawlv1.Health_HEALTH_FAILED || now.GetWillRetry():
		return "Flux is still trying"
	case c.policyFault != nil:
		return "pawl.yaml has an error"
	case wasLeft:
		return "it has been left once and brought back, so that is for a person to decide"
	}
	return cmp.Or(c.hold(), c.History.GetError())
}

// recovering says which release has yet to finish going back from a failed version, or returns "".
// Were it moved on before that, the next version would find it failing, and could not be blamed.
func (c *pinCase) recovering() string {
	for _, m := range c.members {
		now := m.course().GetStatus()
		tried := &pawlv1.Pinned{Version: now.GetAttempted()}
		if m.image != nil {
			tried = now.GetTags()[m.image.GetField()]
		}
		isOver := m.course().GetSettled() != pawlv1.Health_HEALTH_FAILED || now.GetHealth() == pawlv1.Health_HEALTH_FAILED && c.isReported(m.pinned(), tried)
		if !isOver && slices.ContainsFunc(m.course().GetFailures(), func(f *pawlv1.UpgradeFailure) bool {
			return f.GetField() == m.image.GetField() && (c.isReported(m.pinned(), f.GetGood()) || c.outranks(f.GetVersion(), m.pinned()))
		}) {
			return fmt.Sprintf("%s to be healthy again at %s", m, c.spellPinned(m.pinned()))
		}
	}
	return ""
}

// noteFailure has the reason say so, whatever else it says. A pin whose rollback was refused needs a person, so it
// is never just current.
func (c *pinCase) noteFailure() {
	switch d := c.decision; {
	case d.GetRollbackRefused() && d.GetState() == pawlv1.State_STATE_CURRENT:
		c.conclude(pawlv1.State_STATE_BLOCKED, d.GetFailure())
	case d.GetFailure() != "" && !d.GetRollback():
		d.Reason += "; " + d.GetFailure()
	}
}

// lastGood returns what ran well before the member's present version failed, as git spelled it. It is nil if that is not known.
func (c *pinCase) lastGood(m *member) *pawlv1.Pinned {
	for _, f := range m.course().GetFailures() {
		if f.GetGood() == nil || !c.isOfPresent(m, f) {
			continue
		}
		c.consult(m, f.GetGood())
		for _, move := range slices.Backward(m.lineage.moves()) {
			if move.GetCluster() == m.GetCluster() && c.isReported(move.GetFrom(), f.GetGood()) {
				return move.GetFrom()
			}
		}
	}
	return nil
}

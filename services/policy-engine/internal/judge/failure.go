package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// recentRaise is how soon after its commit a version must fail to be blamed, when nothing is known of the release before.
const recentRaise = 24 * time.Hour

// blames reports whether a failure was that of an upgrade. A way back that fails must not bar the good version too.
func (c *pinCase) blames(m *member, f *pawlv1.Failure) bool {
	if f.GetField() != m.image.GetField() {
		return false
	}
	if good := f.GetGood(); good != nil {
		return !c.outranks(good, f.GetVersion()) && !c.isReported(good, f.GetVersion())
	}
	return slices.ContainsFunc(m.lineage.moves(), func(move *pawlv1.Move) bool {
		return move.GetCluster() == m.GetCluster() && c.isReported(move.GetTo(), f.GetVersion()) && c.outranks(move.GetTo(), move.GetFrom()) &&
			f.GetTime().AsTime().Sub(move.GetTime().AsTime()).Abs() < recentRaise
	})
}

// addFailures bars each version that has broken the release in any cluster, in all its spellings.
func (c *pinCase) addFailures(r *record, l *lineage) {
	for _, m := range l.members {
		for _, f := range m.course().GetFailures() {
			if !c.blames(m, f) {
				continue
			}
			spellings := []*pawlv1.Pinned{f.GetVersion(), m.pinned()}
			if m.shelf != nil {
				for _, listed := range m.shelf.versions {
					spellings = append(spellings, &pawlv1.Pinned{Version: listed.text})
				}
			}
			for _, spelling := range spellings {
				if c.isReported(spelling, f.GetVersion()) {
					r.addFailure(c.markOf(spelling), m.GetCluster(), f)
				}
			}
		}
	}
}

func (r *record) addFailure(version mark, cluster string, f *pawlv1.Failure) {
	if r.lowered[version] == nil {
		r.lowered[version] = &pawlv1.Move{Cluster: cluster, From: f.GetVersion(), Time: f.GetTime()}
	}
	if r.lowered[version].GetCluster() == cluster {
		r.lowered[version] = proto.CloneOf(r.lowered[version])
		r.lowered[version].Failure = f.GetReason()
	}
}

// isOfPresent reports whether a failure was that of the version that the member has in git.
func (c *pinCase) isOfPresent(m *member, f *pawlv1.Failure) bool {
	return f.GetField() == m.image.GetField() && c.isReported(m.pinned(), f.GetVersion())
}

// failedUpgrade returns a member that the pin's present version has broken, or nil.
func (c *pinCase) failedUpgrade() (*member, *pawlv1.Failure) {
	for _, m := range c.members {
		for _, f := range m.course().GetFailures() {
			if !c.isOfPresent(m, f) || !c.isManaged() {
				continue
			}
			if c.consult(m, m.pinned()); c.blames(m, f) {
				return m, f
			}
		}
	}
	return nil, nil
}

// answerFailures gives each pin whose upgrade has failed a rollback, if its policy asks for that. It returns false while that waits for history.
func answerFailures(household []*pinCase) bool {
	for _, c := range household {
		m, f := c.failedUpgrade()
		if m == nil {
			continue
		}
		d := c.decision
		d.Failure = fmt.Sprintf("the upgrade to %s failed in %s (%s)", c.spellPinned(m.pinned()), m.GetCluster(), f.GetReason())
		size := sizeBetween(&pawlv1.Release{Version: f.GetGood().GetVersion()}, &pawlv1.Release{Version: f.GetVersion().GetVersion()})
		if m.terms[size].Settings[policy.KeyAutoRollback].Text != "true" {
			continue
		}
		var retreat Retreat
		if why := c.whyStay(m); why != "" {
			d.Failure += ", and is not rolled back: " + why
		} else if err := retreat.addWithCompanions(m, household); err != nil {
			d.Failure += ", and " + err.Error()
		} else {
			for _, r := range retreat.Reversals {
				c.cases[r.GetPinId()].automatic = &pawlv1.Control{Author: &pawlv1.Author{Name: "Pawl", Reason: d.GetFailure()}, Reversals: []*pawlv1.Reversal{r}}
			}
		}
	}
	if !slices.ContainsFunc(household, func(c *pinCase) bool { return c.lacksHistory }) {
		return true
	}
	for _, c := range household {
		c.decision.Failure, c.isPending = "", true
		c.conclude(pawlv1.State_STATE_WAITING, historyPending)
	}
	return false
}

// whyStay says why a failed upgrade is left in place, or returns "". Going back at most once from a version is what keeps it from flapping.
func (c *pinCase) whyStay(m *member) string {
	wasLeft := slices.ContainsFunc(m.lineage.moves(), func(move *pawlv1.Move) bool {
		return move.GetCluster() == m.GetCluster() && move.GetTo() != nil && c.markOf(move.GetFrom()) == c.markOf(m.pinned()) && c.markOf(move.GetTo()) != c.markOf(m.pinned())
	})
	switch now := m.course().GetNow(); {
	case now.GetHealth() != pawlv1.Health_HEALTH_FAILED || now.GetWillRetry():
		return "Flux is still trying"
	case wasLeft:
		return "it has been left once and brought back, so that is for a person to decide"
	}
	return cmp.Or(c.hold(), c.History.GetError())
}

// recovering says which release has yet to finish going back from a failed version, or returns "".
// Were it moved on before that, the next version would find it failing, and could not be blamed.
func (c *pinCase) recovering() string {
	for _, m := range c.members {
		now := m.course().GetNow()
		tried := &pawlv1.Pinned{Version: now.GetAttempted()}
		if m.image != nil {
			tried = now.GetTags()[m.image.GetField()]
		}
		isOver := m.course().GetSettled() != pawlv1.Health_HEALTH_FAILED || now.GetHealth() == pawlv1.Health_HEALTH_FAILED && c.isReported(m.pinned(), tried)
		if !isOver && slices.ContainsFunc(m.course().GetFailures(), func(f *pawlv1.Failure) bool {
			return f.GetField() == m.image.GetField() && (c.isReported(m.pinned(), f.GetGood()) || c.outranks(f.GetVersion(), m.pinned()))
		}) {
			return fmt.Sprintf("%s to be healthy again at %s", m, c.spellPinned(m.pinned()))
		}
	}
	return ""
}

// noteFailure has the reason say so, whatever else it says.
func (c *pinCase) noteFailure() {
	if d := c.decision; d.GetFailure() != "" && !d.GetRollback() {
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

package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// Quarantine is the versions that one rollback, or one failed upgrade, bars in every cluster.
type Quarantine struct {
	// Lowered is the move away from the bad version. It has no commit until it is in git's history, and no target
	// for a failed upgrade.
	Lowered *pawlv1.Move
	// Above is the good version. Every version that one of the comparisons puts above it is barred, up to the bad
	// version. It is nil if the two versions have no order.
	Above       *pawlv1.Pinned
	comparisons []candidate.Comparison
	// unordered is true for the tags and digests with no order that came between the good and the bad version.
	unordered map[candidate.ID]bool
	// overruled has the accept annotations that were there when the version was lowered all the same.
	overruled []string
	// since is when the quarantine began. An approval from before then does not lift the quarantine.
	since time.Time
	// pullRequest is the open pull request that has the rollback, or nil.
	pullRequest *pawlv1.PullRequest
}

// NewQuarantine bars the version that a move starts at, and the versions between that and a good version.
// The good version may be nil.
func NewQuarantine(order candidate.Order, lowered *pawlv1.Move, good *pawlv1.Pinned) *Quarantine {
	q := &Quarantine{Lowered: lowered}
	for _, comparison := range order.Comparisons() {
		if comparison.IsAbove(lowered.GetFrom(), good) {
			q.Above = good
			q.comparisons = append(q.comparisons, comparison)
		}
	}
	return q
}

// pendingQuarantine makes a rollback hold from when it is asked for, and for as long as its pull request is open.
func pendingQuarantine(order candidate.Order, cluster string, rollback fleet.PendingRollback) *Quarantine {
	q := NewQuarantine(order, &pawlv1.Move{Cluster: cluster, From: rollback.From, To: rollback.To}, rollback.To)
	q.overruled = []string{rollback.Accepted}
	q.pullRequest = rollback.PullRequest
	q.since = rollback.AskedAt
	return q
}

// Bad returns the highest version that is barred.
func (q *Quarantine) Bad() *pawlv1.Pinned { return q.Lowered.GetFrom() }

// IsFailure reports whether the quarantine is for a failed upgrade that has not been rolled back.
func (q *Quarantine) IsFailure() bool { return q.Lowered.GetTo() == nil }

// Covers reports whether a version is among the barred versions.
func (q *Quarantine) Covers(order candidate.Order, version *pawlv1.Pinned) bool {
	if order.MatchesReport(version, q.Bad()) || q.unordered[order.ID(version)] {
		return true
	}
	return slices.ContainsFunc(q.comparisons, func(comparison candidate.Comparison) bool {
		return comparison.IsBetween(version, q.Above, q.Bad())
	})
}

// addQuarantine does nothing for nil. The same rollback, made again or in another cluster, replaces the earlier one.
func (t *timeline) addQuarantine(q *Quarantine) {
	if q == nil {
		return
	}
	isSame := func(a, b *pawlv1.Pinned) bool { return t.order.ID(a) == t.order.ID(b) }
	i := slices.IndexFunc(t.quarantines, func(earlier *Quarantine) bool {
		isSameMove := isSame(earlier.Bad(), q.Bad()) && isSame(earlier.Lowered.GetTo(), q.Lowered.GetTo())
		return isSameMove && isSame(earlier.Above, q.Above) && len(earlier.unordered) <= len(q.unordered)
	})
	if i >= 0 {
		q.overruled = slices.Concat(t.quarantines[i].overruled, q.overruled)
		t.quarantines = slices.Delete(t.quarantines, i, i+1)
	}
	t.quarantines = append(t.quarantines, q)
}

func (t *timeline) quarantinesCovering(version *pawlv1.Pinned) []*Quarantine {
	if len(t.quarantines) == 0 {
		return nil
	}
	id := t.order.ID(version)
	covering, isKnown := t.covering[id]
	if !isKnown {
		for _, q := range t.quarantines {
			if q.Covers(t.order, version) {
				covering = append(covering, q)
			}
		}
		t.covering[id] = covering
	}
	return covering
}

// Quarantines returns every quarantine of a member's own release, oldest first. The caller must not change the list.
func (r *Reader) Quarantines(m *fleet.Member) []*Quarantine {
	return r.timeline(m.Pin.Kind, m.History).quarantines
}

// Covering returns the quarantines that cover a version of a member's release or of a linked release, whether or not
// they are lifted.
func (r *Reader) Covering(m *fleet.Member, version *pawlv1.Pinned) []*Quarantine {
	order := m.Pin.Kind
	var covering []*Quarantine
	for _, history := range slices.Backward(m.History.WithLinked()) {
		for _, q := range r.timeline(order, history).quarantinesCovering(version) {
			if !q.IsRangeIgnoredBy(m) || order.MatchesReport(version, q.Bad()) {
				covering = append(covering, q)
			}
		}
	}
	return covering
}

// IsRangeIgnoredBy reports whether a member's policy says that the lowering was not a rollback. Only the bad version
// itself is barred then.
func (q *Quarantine) IsRangeIgnoredBy(m *fleet.Member) bool {
	bad := q.Bad().GetVersion()
	number, _ := policy.ParseVersion(bad) // a tag need not be a version
	return m.WidestSettings()[policy.KeyIgnoreRollback].Skip.Has(bad, number)
}

// Barring returns the latest quarantine that keeps a member from taking a candidate, or nil.
func (r *Reader) Barring(m *fleet.Member, version *candidate.Version) *Quarantine {
	var barring *Quarantine
	for _, q := range slices.Backward(r.Covering(m, m.PinnedFor(version))) {
		// A rollback says more than the failure that led to it.
		if (barring == nil || barring.IsFailure()) && !q.IsLiftedFor(m, version) {
			barring = q
		}
	}
	return barring
}

// IsLiftedFor reports whether accept or an approval frees a candidate for a member. An accept or approval that was
// already there when the version was lowered does not count, because the later instruction wins.
func (q *Quarantine) IsLiftedFor(m *fleet.Member, version *candidate.Version) bool {
	accepted := acceptedBy(m, version)
	if m.IsNamed(version, accepted) && !slices.Contains(q.overruled, accepted) {
		return true
	}
	return slices.ContainsFunc(m.Pin.Approvals, func(approval *pawlv1.Control) bool {
		// A commit's time is in whole seconds, so a rollback also ends the approvals themselves.
		isLater := !approval.GetTime().AsTime().Before(q.since)
		isForGate := slices.Contains(approval.GetGates(), pawlv1.Gate_GATE_QUARANTINE)
		return isLater && isForGate && m.IsApprovedBy(approval, version)
	})
}

func acceptedBy(m *fleet.Member, version *candidate.Version) string {
	return m.Setting(m.Pin.Kind.SizeOf(version), policy.KeyAccept).Text
}

// WhyQuarantined says which rollback or failed upgrade, in any cluster, bars a candidate of a pin, or returns "".
func (r *Reader) WhyQuarantined(pin *fleet.Pin, version *candidate.Version) string {
	for _, m := range pin.Members {
		q := r.Barring(m, version)
		if q == nil {
			continue
		}
		why := q.describe(pin.Kind, m.PinnedFor(version))
		if m.IsNamed(version, acceptedBy(m, version)) {
			why += ", although it was accepted, so only an approval or an edit by hand brings it back"
		}
		return fmt.Sprintf("%s is quarantined: %s", pin.Kind.Label(version), why)
	}
	return ""
}

// describe says why a version is barred, in a sentence that has already named that version.
func (q *Quarantine) describe(kind candidate.Kind, version *pawlv1.Pinned) string {
	bad := kind.Format(q.Bad())
	subject := bad
	if kind.MatchesReport(version, q.Bad()) {
		subject = "it"
	}
	cause := q.describeCause(kind, subject)
	if q.Above == nil {
		return cause
	}
	return fmt.Sprintf("%s, which bars every %s above %s up to %s", cause, kind.Noun(), kind.Format(q.Above), bad)
}

func (q *Quarantine) describeCause(order candidate.Order, bad string) string {
	move := q.Lowered
	cluster := move.GetCluster()
	when := fleet.FormatTime(move.GetTime().AsTime())
	to := cmp.Or(order.Format(move.GetTo()), "no version")
	how := "by a change that is not committed yet"
	switch {
	case q.IsFailure():
		return fmt.Sprintf("the upgrade to %s failed in %s on %s (%s)", bad, cluster, when, move.GetFailure())
	case q.pullRequest != nil:
		name := fleet.NamePullRequest(q.pullRequest)
		return fmt.Sprintf("%s is going back from %s to %s by %s", cluster, bad, to, name)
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

// Bars reports whether a rollback's own reversals quarantine a version, as far as the version's number tells.
func Bars(rollback *pawlv1.Control, version string) bool {
	byText := candidate.Comparison(candidate.ByText)
	return slices.ContainsFunc(rollback.GetReversals(), func(reversal *pawlv1.Reversal) bool {
		return byText.IsBetween(&pawlv1.Pinned{Version: version}, reversal.GetTo(), reversal.GetFrom())
	})
}

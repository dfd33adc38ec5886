// Package rollback works out which pins go back, and to which versions. NewPlan does so for pawl rollback, and
// RespondToFailures for upgrades that a cluster reports as failed. A Restorer takes back the edits of values that came
// with an upgrade. Package decide makes a planned rollback due.
package rollback

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// ForceAdvice ends the refusal of a rollback.
const ForceAdvice = "; pawl rollback --force goes back anyway"

// builder collects the reversals of one rollback, and the history that they depend on.
type builder struct {
	history *history.Reader
	// isForced allows a quarantined version as the target.
	isForced  bool
	reversals []assess.Reversal
	queries   history.Queries
}

func (b *builder) lastRaise(m *fleet.Member) history.Raise {
	raise, queries := b.history.LastRaise(m)
	b.queries = append(b.queries, queries...)
	return raise
}

// addWithCompanions adds a member's pin. It also adds the pins of the same evaluation group that were raised in the
// same commit and preflighted with it. The other applications of a bundle stay as they are. It returns the first error.
func (b *builder) addWithCompanions(m *fleet.Member, group []*fleet.Pin) error {
	raise := b.lastRaise(m).Move
	raised := []*fleet.Pin{m.Pin}
	for _, pin := range group {
		if pin == m.Pin {
			continue
		}
		other := b.lastRaise(pin.Primary()).Move
		isSameCommit := other.GetCommit() == raise.GetCommit() && proto.Equal(other.GetTime(), raise.GetTime())
		if other != nil && isSameCommit && pin.IsManaged {
			raised = append(raised, pin)
		}
	}
	companions := fleet.Inseparable(raised)[0]
	var errs []error
	for _, pin := range group {
		if pin == m.Pin {
			errs = append(errs, b.add(m))
		} else if slices.Contains(companions, pin) {
			errs = append(errs, b.add(pin.Primary()))
		}
	}
	return cmp.Or(errs...)
}

func (b *builder) add(m *fleet.Member) error {
	if slices.ContainsFunc(b.reversals, func(other assess.Reversal) bool { return other.Pin == m.Pin }) {
		return nil
	}
	to, err := b.target(m)
	if err != nil {
		return fmt.Errorf("%s cannot be rolled back: %w", m, err)
	}
	b.reversals = append(b.reversals, assess.Reversal{Pin: m.Pin, To: to})
	return nil
}

// target returns what a member's pin held before, as it would be written now.
func (b *builder) target(m *fleet.Member) (*pawlv1.Pinned, error) {
	kind := m.Pin.Kind
	if reason := m.Pin.WhyNoRollback(); reason != "" {
		return nil, errors.New(reason)
	}
	raise := b.lastRaise(m).Move
	if raise == nil {
		return nil, fmt.Errorf("git's history has no version before %s", kind.Format(m.Pinned()))
	}
	lastGood, queries := history.LastGood(m)
	b.queries = append(b.queries, queries...)
	previous := cmp.Or(lastGood, raise.GetFrom())
	if good := b.belowQuarantines(m, previous); good != nil {
		previous = good
	} else if !b.isForced {
		return nil, fmt.Errorf("the previous version, %s, is quarantined too, so write a working version by hand%s",
			kind.Format(previous), ForceAdvice)
	}
	// A rollback overrules an accept annotation, which is in git's history. It cannot overrule a rule.
	accept := m.WidestSettings()[policy.KeyAccept]
	isRule := accept.Text != "" && accept.Annotation == ""
	quarantine := history.NewQuarantine(kind, &pawlv1.Move{From: m.Pinned()}, previous)
	if isRule && quarantine.Covers(kind, &pawlv1.Pinned{Version: accept.Text}) {
		return nil, fmt.Errorf("the rule at %s accepts %s, which would undo the rollback at once; "+
			"remove accept from that rule first", accept.Origin, accept.Text)
	}
	return asPinText(m, previous)
}

// asPinText returns a member's earlier version as its pin would hold it, or an error if the pin cannot hold it.
func asPinText(m *fleet.Member, previous *pawlv1.Pinned) (*pawlv1.Pinned, error) {
	pin := m.Pin
	name := pin.Kind.Format(previous)
	if !pin.Kind.IsSingleVersion(previous) {
		return nil, fmt.Errorf("the previous value, %s, is not an exact version; write a working version by hand", name)
	}
	to := m.AsWritten(previous)
	if pin.Spec.GetDigest() == nil {
		to.Digest = ""
	} else if to.GetDigest() == "" {
		return nil, fmt.Errorf("the previous version, %s, had no digest; write it by hand", name)
	}
	becomesNumber := pin.Spec.GetUnquotable() && !yamldoc.StaysString(to.GetVersion())
	if becomesNumber || m.Format.Wrap(to.GetVersion()) != previous.GetVersion() {
		return nil, fmt.Errorf("the previous version, %s, cannot be written in this pin; write it by hand", name)
	}
	return to, nil
}

// belowQuarantines returns a version that a member had before, unless an earlier rollback bars that version. It then
// returns the version which that rollback went to, or nil if the member's cluster never had it.
func (b *builder) belowQuarantines(m *fleet.Member, version *pawlv1.Pinned) *pawlv1.Pinned {
	for range len(b.history.Quarantines(m)) + 1 {
		b.queries = append(b.queries, history.QueriesFor(m, version)...)
		barring := b.firstBarring(m, version)
		if barring == nil {
			return version
		}
		version = b.history.FindEarlier(m, cmp.Or(barring.Above, barring.Lowered.GetTo()))
		if version == nil {
			return nil
		}
	}
	return nil
}

func (b *builder) firstBarring(m *fleet.Member, version *pawlv1.Pinned) *history.Quarantine {
	for _, q := range b.history.Covering(m, version) {
		// That a higher version failed somewhere says less than that this cluster has run this version.
		isOnlyNearFailure := q.IsFailure() && !m.Pin.Kind.MatchesReport(version, q.Bad())
		if !isOnlyNearFailure && !q.IsLiftedFor(m, m.Pin.Unlisted(m.AsWritten(version))) {
			return q
		}
	}
	return nil
}

func toMessage(reversal assess.Reversal) *pawlv1.Reversal {
	pin := reversal.Pin
	return &pawlv1.Reversal{
		PinId: pin.ID(),
		From:  &pawlv1.Pinned{Version: pin.Current(), Digest: pin.CurrentDigest()},
		To:    reversal.To,
	}
}

package judge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// rollback returns the control that the pin has yet to obey, if there is one.
func (c *pinCase) rollback() (*pawlv1.Control, *pawlv1.Reversal) {
	for _, control := range append(slices.Clip(c.Controls), c.automatic) {
		for _, r := range control.GetReversals() {
			if r.GetPinId() == c.pin.GetId() && r.GetFrom().GetVersion() == c.decision.GetCurrent() && r.GetFrom().GetDigest() == c.decision.GetCurrentDigest() {
				return control, r
			}
		}
	}
	return nil, nil
}

func (c *pinCase) reversal() *pawlv1.Reversal {
	_, r := c.rollback()
	return r
}

// spent returns the ids of the rollbacks that no pin has left to obey.
func (j *judge) spent() (ids []string) {
	for _, control := range j.Controls {
		isDue := func(r *pawlv1.Reversal) bool {
			return j.cases[r.GetPinId()] != nil && j.cases[r.GetPinId()].reversal() != nil
		}
		if control.GetAction() == pawlv1.Action_ACTION_ROLLBACK && !slices.ContainsFunc(control.GetReversals(), isDue) {
			ids = append(ids, control.GetId())
		}
	}
	return ids
}

// whyNotBack says why the pin cannot be rolled back, or returns "". Gates, people's suspensions and sources that are down do not count.
func (c *pinCase) whyNotBack() string {
	if c.policyFault != nil {
		return problem.String(c.policyFault)
	}
	if lost := c.controlFor(c.members[0], pawlv1.Action_ACTION_SUSPEND, (*pawlv1.Control).GetLostStore); lost != nil {
		return "nothing moves until pawl resume: " + lost.GetAuthor().GetReason()
	}
	if hold := c.holdInGit(); hold != "" {
		return "it is held: " + hold
	}
	return cmp.Or(c.pin.GetExternal(), c.floating(), c.unmanaged(), c.pin.GetUnsafe())
}

// rollBack decides a household in which a rollback is due. It reports whether one is.
func rollBack(household []*pinCase) bool {
	isDue := func(c *pinCase) bool { return c.reversal() != nil && c.whyNotBack() == "" }
	first := slices.IndexFunc(household, isDue)
	if first < 0 {
		return false
	}
	for _, c := range household {
		c.reopen()
		if control, r := c.rollback(); isDue(c) {
			d, author := c.decision, control.GetAuthor()
			d.Target, d.TargetDigest, d.Rollback = r.GetTo().GetVersion(), r.GetTo().GetDigest(), true
			c.remarks = []string{fmt.Sprintf("rolled back by %s: %s", author.GetName(), author.GetReason())}
			c.conclude(pawlv1.State_STATE_UPDATE, c.remarks[0])
		} else if !c.stops() {
			c.conclude(pawlv1.State_STATE_WAITING, fmt.Sprintf("the rollback of %s comes first", household[first].decision.GetName()))
		}
	}
	return true
}

// Retreat is how a release is to be rolled back.
type Retreat struct {
	Needs
	// Version is the bad one. Reversals is empty if the repository has no such release.
	Version   string
	Reversals []*pawlv1.Reversal
	Err       error
}

// PlanRetreat works out the previous version of a release's chart or, if one is named, image. Without from, the bad
// version is the highest that it has anywhere.
func PlanRetreat(inputs Inputs, selection Selection, image, from string) Retreat {
	j := newJudge(inputs)
	cases := j.openAll()
	isAsked := func(m *member) bool {
		return selection.has(m.Release) && (image == "" && m.image == nil || m.image != nil && slices.Contains(policy.ImageNames(m.image), image))
	}
	var asked []*member
	for _, c := range cases {
		if i := slices.IndexFunc(c.members, isAsked); i >= 0 {
			asked = append(asked, c.members[i])
		}
	}
	if asked == nil {
		return Retreat{}
	}
	var retreat Retreat
	retreat.Err = retreat.plan(asked, households(cases), selection, from)
	for _, c := range cases {
		c.isPending = c.lacksHistory
		j.record(c)
	}
	retreat.Needs = j.needs()
	return retreat
}

func (r *Retreat) plan(asked []*member, homes [][]*pinCase, selection Selection, from string) error {
	if names := lists.Set(lists.Map(asked, func(m *member) string { return m.GetNamespace() + "/" + m.GetName() })); len(names) > 1 {
		return fmt.Errorf("that may be %s; say which", strings.Join(names, " or "))
	}
	bad, err := badOnes(asked, from)
	if err != nil {
		return err
	}
	r.Version = bad[0].of.spellPinned(bad[0].pinned())
	for _, m := range bad {
		if i := slices.IndexFunc(m.of.members, func(other *member) bool { return selection.Cluster != "" && other.GetCluster() != selection.Cluster }); i >= 0 {
			return fmt.Errorf("the pin at %s also feeds %s; leave out the cluster to roll back both", problem.Where(m.of.pin.GetLocation()), m.of.members[i])
		}
		err = cmp.Or(err, r.addWithCompanions(m, homes[slices.IndexFunc(homes, func(home []*pinCase) bool { return slices.Contains(home, m.of) })]))
	}
	return err
}

// addWithCompanions takes back what came in the same commit too, as that was judged with it.
func (r *Retreat) addWithCompanions(m *member, household []*pinCase) (err error) {
	raise, _ := m.of.lastRaise(m)
	for _, c := range household {
		own := c.members[0]
		if c == m.of {
			own = m
		}
		theirs, _ := c.lastRaise(own)
		if c == m.of || theirs != nil && theirs.GetCommit() == raise.GetCommit() && proto.Equal(theirs.GetTime(), raise.GetTime()) && c.isManaged() {
			err = cmp.Or(err, r.add(own))
		}
	}
	return err
}

// badOnes keeps the members that have the version to roll back from.
func badOnes(asked []*member, from string) ([]*member, error) {
	worst := asked[0]
	for _, m := range asked {
		raise, _ := m.of.lastRaise(m)
		other, _ := worst.of.lastRaise(worst)
		c := m.of
		if c.outranks(m.pinned(), worst.pinned()) || !c.outranks(worst.pinned(), m.pinned()) && raise.GetTime().AsTime().After(other.GetTime().AsTime()) {
			worst = m
		}
	}
	bad := slices.DeleteFunc(slices.Clone(asked), func(m *member) bool {
		if from != "" {
			return !isSameVersion(from, m.pinned().GetVersion()) && from != m.of.spellPinned(m.pinned())
		}
		return m.of.markOf(m.pinned()) != worst.of.markOf(worst.pinned())
	})
	if len(bad) == 0 {
		return nil, fmt.Errorf("it is not at %s, but at %s", from, strings.Join(lists.Set(lists.Map(asked, func(m *member) string { return m.of.spellPinned(m.pinned()) })), " and "))
	}
	for _, m := range bad {
		// Asking twice must not go back twice.
		if _, cameDown := m.of.lastRaise(m); cameDown && from == "" {
			return nil, fmt.Errorf("%s has already gone back to %s; to go back further, name that as the version to roll back from", m, m.of.spellPinned(m.pinned()))
		}
	}
	return bad, nil
}

// lastRaise returns the latest move up to the member's version, or nil, and whether it has come down to it since.
func (c *pinCase) lastRaise(m *member) (_ *pawlv1.Move, cameDown bool) {
	c.consult(m, m.pinned())
	present, lowered := c.markOf(m.pinned()), c.recordOf(m.lineage).lowered
	for _, move := range slices.Backward(m.lineage.moves()) {
		before := c.markOf(move.GetFrom())
		switch {
		case move.GetCluster() != m.GetCluster() || c.markOf(move.GetTo()) != present || before == present || before == "":
		case c.outranks(move.GetFrom(), move.GetTo()) || lowered[before] != nil && c.markOf(lowered[before].GetTo()) == present:
			cameDown = true
		default:
			return move, cameDown
		}
	}
	return nil, cameDown
}

func (r *Retreat) add(m *member) error {
	c := m.of
	if slices.ContainsFunc(r.Reversals, func(other *pawlv1.Reversal) bool { return other.GetPinId() == c.pin.GetId() }) {
		return nil
	}
	to, err := c.previous(m)
	if err != nil {
		return fmt.Errorf("%s cannot be rolled back: %w", m, err)
	}
	r.Reversals = append(r.Reversals, &pawlv1.Reversal{PinId: c.pin.GetId(), To: to, From: &pawlv1.Pinned{Version: c.decision.GetCurrent(), Digest: c.decision.GetCurrentDigest()}})
	return nil
}

// previous returns what the pin held before, as it would be written now.
func (c *pinCase) previous(m *member) (*pawlv1.Pinned, error) {
	if reason := c.whyNotBack(); reason != "" {
		return nil, errors.New(reason)
	}
	if accept := m.widest()[policy.KeyAccept]; accept.Annotation == "" && isSameVersion(accept.Text, m.pinned().GetVersion()) {
		return nil, fmt.Errorf("the rule at %s accepts %s, which would bring it back at once; remove that first", accept.Origin, accept.Text)
	}
	raise, _ := c.lastRaise(m)
	if raise == nil {
		return nil, fmt.Errorf("git's history has no version before %s", c.spellPinned(m.pinned()))
	}
	was := cmp.Or(c.lastGood(m), raise.GetFrom())
	c.consult(m, was)
	to := &pawlv1.Pinned{Version: strings.TrimSuffix(strings.TrimPrefix(was.GetVersion(), m.prefix), m.suffix)}
	if c.pin.GetDigest() != nil {
		to.Digest = was.GetDigest()
	}
	_, notExact := policy.ParseVersion(was.GetVersion())
	switch name := c.spellPinned(was); {
	case c.recordOf(m.lineage).lowered[c.markOf(was)] != nil:
		return nil, fmt.Errorf("the previous version, %s, is quarantined too; write a good one by hand", name)
	case !c.isImage() && (notExact != nil || parts(name) != c.currentParts()):
		return nil, fmt.Errorf("before that it had %s, which is not one version; write a good one by hand", name)
	case c.pin.GetDigest() != nil && to.GetDigest() == "":
		return nil, fmt.Errorf("the previous version, %s, had no digest; write it by hand", name)
	case m.prefix+to.GetVersion()+m.suffix != was.GetVersion() || c.pin.GetUnquotable() && !yamldoc.StaysString(to.GetVersion()):
		return nil, fmt.Errorf("the previous version, %s, cannot be written in this pin; write it by hand", name)
	}
	return to, nil
}

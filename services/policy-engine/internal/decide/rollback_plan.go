package decide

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

// Retreat is how a release is to be rolled back.
type Retreat struct {
	Needs
	// Version is the bad one. Reversals is empty if the repository has no such release.
	Version   string
	Reversals []*pawlv1.Reversal
	Err       error
	// AwaitsOnlyPreflight is true if the reversals are known, and only their verdict is still to come.
	AwaitsOnlyPreflight bool

	isForced bool
}

// PlanRetreat works out the previous version of a release's chart or, if one is named, image, and preflights
// the way there. Unless the request names it, the bad version is the highest that the release has anywhere.
func PlanRetreat(inputs Inputs, request *pawlv1.RollbackRequest) Retreat {
	selection := SelectionOf(request.GetScope())
	image := request.GetImage()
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
	retreat := Retreat{isForced: request.GetForce()}
	retreat.Err = retreat.plan(asked, households(cases), selection, request.GetFrom())
	lacksHistory := slices.ContainsFunc(cases, func(c *pinCase) bool { return c.lacksHistory })
	if retreat.Err == nil && !lacksHistory {
		retreat.Err = retreat.preflight(j)
	}
	for _, c := range cases {
		c.isPending = c.lacksHistory
		j.record(c)
	}
	retreat.Needs = j.needs()
	retreat.Incomplete = retreat.Incomplete || retreat.AwaitsOnlyPreflight
	return retreat
}

// preflight refuses a rollback that would do harm. A forced one is given its verdict instead.
func (r *Retreat) preflight(j *judge) error {
	each, all := j.preflightRollbacks(r.Reversals)
	r.AwaitsOnlyPreflight = all.isPending && (r.isForced || all.refusal() == "")
	if r.isForced {
		for i, reversal := range r.Reversals {
			reversal.Preflight, reversal.Remarks = each[i].forced()
		}
		return nil
	}
	if refusal := all.refusal(); refusal != "" {
		return errors.New("the rollback is refused: " + refusal + forceAdvice)
	}
	return nil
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
	present := c.markOf(m.pinned())
	for _, step := range slices.Backward(c.recordOf(m.lineage).steps) {
		before := c.markOf(step.GetFrom())
		switch {
		case step.GetCluster() != m.GetCluster() || c.markOf(step.GetTo()) != present:
		case step.isDown:
			cameDown = true
		case before != present && before != "":
			return step.Move, cameDown
		}
	}
	return nil, cameDown
}

func (r *Retreat) add(m *member) error {
	c := m.of
	if slices.ContainsFunc(r.Reversals, func(other *pawlv1.Reversal) bool { return other.GetPinId() == c.pin.GetId() }) {
		return nil
	}
	to, err := c.previous(m, r.isForced)
	if err != nil {
		return fmt.Errorf("%s cannot be rolled back: %w", m, err)
	}
	r.Reversals = append(r.Reversals, &pawlv1.Reversal{PinId: c.pin.GetId(), To: to, From: &pawlv1.Pinned{Version: c.decision.GetCurrent(), Digest: c.decision.GetCurrentDigest()}})
	return nil
}

// previous returns what the pin held before, as it would be written now. Only force goes to a quarantined version.
func (c *pinCase) previous(m *member, isForced bool) (*pawlv1.Pinned, error) {
	if reason := c.whyNotBack(); reason != "" {
		return nil, errors.New(reason)
	}
	raise, _ := c.lastRaise(m)
	if raise == nil {
		return nil, fmt.Errorf("git's history has no version before %s", c.spellPinned(m.pinned()))
	}
	was := cmp.Or(c.lastGood(m), raise.GetFrom())
	if good := c.belowQuarantines(m, was); good != nil {
		was = good
	} else if !isForced {
		return nil, fmt.Errorf("the previous version, %s, is quarantined too, so write a good one by hand%s",
			c.spellPinned(was), forceAdvice)
	}
	// A rollback overrules an annotation, which is in git's history. A rule is not.
	accept := m.widest()[policy.KeyAccept]
	bar := c.newQuarantine(&pawlv1.Move{From: m.pinned()}, was)
	if accept.Text != "" && accept.Annotation == "" && c.covers(bar, &pawlv1.Pinned{Version: accept.Text}) {
		return nil, fmt.Errorf("the rule at %s accepts %s, which would bring it back at once; remove that first",
			accept.Origin, accept.Text)
	}
	to := m.asWritten(was)
	if c.pin.GetDigest() == nil {
		to.Digest = ""
	}
	_, notExact := policy.ParseVersion(was.GetVersion())
	switch name := c.spellPinned(was); {
	case !c.isImage() && (notExact != nil || parts(name) != c.currentParts()):
		return nil, fmt.Errorf("before that it had %s, which is not one version; write a good one by hand", name)
	case c.pin.GetDigest() != nil && to.GetDigest() == "":
		return nil, fmt.Errorf("the previous version, %s, had no digest; write it by hand", name)
	case m.prefix+to.GetVersion()+m.suffix != was.GetVersion() || c.pin.GetUnquotable() && !yamldoc.StaysString(to.GetVersion()):
		return nil, fmt.Errorf("the previous version, %s, cannot be written in this pin; write it by hand", name)
	}
	return to, nil
}

// asWritten returns a version without what the member's field has around the pin.
func (m *member) asWritten(version *pawlv1.Pinned) *pawlv1.Pinned {
	text := strings.TrimSuffix(strings.TrimPrefix(version.GetVersion(), m.prefix), m.suffix)
	return &pawlv1.Pinned{Version: text, Digest: version.GetDigest()}
}

// belowQuarantines returns the version that a member had before, unless an earlier rollback bars that. It then
// returns the version which that rollback went to, or nil if the member's cluster never had it.
func (c *pinCase) belowQuarantines(m *member, version *pawlv1.Pinned) *pawlv1.Pinned {
	r := c.recordOf(m.lineage)
	for range len(r.quarantines) + 1 {
		c.consult(m, version)
		covering := c.quarantinesOf(m, version)
		i := slices.IndexFunc(covering, func(q *quarantine) bool {
			// That a higher version failed somewhere says less than that this cluster has run this one.
			isOnlyNearFailure := q.lowered.GetTo() == nil && !c.isReported(version, q.lowered.GetFrom())
			return !isOnlyNearFailure && !c.isLifted(m, c.asCandidate(m.asWritten(version)), q)
		})
		if i < 0 {
			return version
		}
		good := c.markOf(cmp.Or(covering[i].above, covering[i].lowered.GetTo()))
		had := slices.IndexFunc(r.steps, func(s step) bool {
			return s.GetCluster() == m.GetCluster() && good != "" && c.markOf(s.GetFrom()) == good
		})
		if had < 0 {
			return nil
		}
		version = r.steps[had].GetFrom()
	}
	return nil
}

package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// objectToReturn bars a version that was lowered in any cluster.
func (c *pinCase) objectToReturn(candidate *published) objection {
	for _, m := range c.members {
		lowered := c.recordOf(m.lineage).lowered
		if len(lowered) == 0 {
			continue
		}
		if move := lowered[c.markOf(c.offered(m, candidate))]; move != nil && !c.isLifted(m, candidate) {
			how := c.describeLowering(move)
			if accept := m.terms[c.sizeOf(candidate)].accepted(); c.isNamed(m, candidate, accept) {
				how += ", although it was accepted, so only an approval or an edit by hand brings it back"
			}
			return objection{quarantined, fmt.Sprintf("%s is quarantined: %s", c.label(candidate), how)}
		}
	}
	return objection{}
}

func (c *pinCase) describeLowering(move *pawlv1.Move) string {
	how, when := "by a change that is not committed yet", spellTime(move.GetTime().AsTime())
	switch {
	case move.GetTo() == nil:
		return fmt.Sprintf("the upgrade to it failed in %s on %s (%s)", move.GetCluster(), when, move.GetFailure())
	case move.GetDirect():
		how = "by a change in the cluster on " + when
	case move.GetCommit() != "":
		how = fmt.Sprintf("by commit %s on %s", text.ShortHash(move.GetCommit()), when)
	}
	if move.GetFailure() != "" {
		how += fmt.Sprintf(", after the upgrade failed (%s)", move.GetFailure())
	}
	return fmt.Sprintf("%s went back from it to %s %s", move.GetCluster(), c.spellPinned(move.GetTo()), how)
}

// isLifted does not count a lift that was there already when the version was lowered: the later word wins.
func (c *pinCase) isLifted(m *member, candidate *published) bool {
	r, version := c.recordOf(m.lineage), c.markOf(c.offered(m, candidate))
	if accept := m.terms[c.sizeOf(candidate)].accepted(); c.isNamed(m, candidate, accept) && !slices.Contains(r.overruled[version], accept) {
		return true
	}
	return c.controlFor(m, pawlv1.Action_ACTION_APPROVE, func(control *pawlv1.Control) bool {
		// A commit's time is in whole seconds, so a rollback also ends the approvals themselves.
		isLater := !control.GetTime().AsTime().Before(r.lowered[version].GetTime().AsTime())
		return isLater && slices.Contains(control.GetGates(), pawlv1.Gate_GATE_QUARANTINE) && c.isNamed(m, candidate, control.GetVersion())
	}) != nil
}

func (c *pinCase) spellPinned(p *pawlv1.Pinned) string {
	if c.followsDigest() {
		return text.WithDigest(p.GetVersion(), p.GetDigest())
	}
	return p.GetVersion()
}

// Quarantines is the answer to a request.
type Quarantines struct {
	Needs
	Each []*pawlv1.Quarantine
	// Problems say why some may be missing.
	Problems []*pawlv1.Problem
}

// ListQuarantines finds the barred versions that some managed pin has, or is below.
func ListQuarantines(inputs Inputs) Quarantines {
	j := newJudge(inputs)
	found := map[string]*pawlv1.Quarantine{}
	var problems []*pawlv1.Problem
	for _, c := range j.openAll() {
		if reason := c.unusable(); reason != "" {
			problems = append(problems, problem.Warning(c.pin.GetLocation(), "its quarantines may be missing: "+reason))
		}
		if !c.isManaged() {
			continue
		}
		if c.isImage() && c.isFree() {
			c.canRankTags() // for the digests and build times that it wants
		}
		for _, m := range c.members {
			c.addQuarantines(m, found)
		}
		c.isPending = c.isPending || c.lacksHistory
		j.record(c)
	}
	all := slices.SortedFunc(maps.Values(found), func(a, b *pawlv1.Quarantine) int {
		return cmp.Or(cmp.Compare(a.GetRelease(), b.GetRelease()), cmp.Compare(a.GetName(), b.GetName()), a.GetLowered().GetTime().AsTime().Compare(b.GetLowered().GetTime().AsTime()))
	})
	if j.History.GetShallow() {
		problems = append(problems, Shallow)
	}
	return Quarantines{j.needs(), all, problems}
}

func (c *pinCase) addQuarantines(m *member, found map[string]*pawlv1.Quarantine) {
	find := func(version *pawlv1.Pinned) *pawlv1.Quarantine {
		c.consult(m, version)
		move, key := c.recordOf(m.lineage).lowered[c.markOf(version)], m.lineage.id+string(c.markOf(version))
		if move != nil && found[key] == nil {
			found[key] = &pawlv1.Quarantine{Name: m.subject, Release: m.GetNamespace() + "/" + m.GetName(), Lowered: move}
		}
		return found[key]
	}
	if q := find(m.pinned()); q != nil {
		q.RunningIn = lists.Set(append(q.RunningIn, m.GetCluster()))
	}
	for _, candidate := range c.newer() {
		if q := find(c.offered(m, candidate)); q != nil && c.isLifted(m, candidate) {
			q.LiftedIn = lists.Set(append(q.LiftedIn, m.GetCluster()))
		}
	}
}

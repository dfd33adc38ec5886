package decide

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Quarantines is the answer to a request.
type Quarantines struct {
	Needs
	Each []*pawlv1.Quarantine
	// Problems say why some may be missing.
	Problems []*pawlv1.Problem
}

// ListQuarantines finds the quarantines whose versions some managed pin has, or is below.
func ListQuarantines(inputs Inputs) Quarantines {
	j := newJudge(inputs)
	found := map[quarantineKey]*pawlv1.Quarantine{}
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
			c.listQuarantines(m, found)
		}
		c.isPending = c.isPending || c.lacksHistory
		j.record(c)
	}
	all := slices.SortedFunc(maps.Values(found), func(a, b *pawlv1.Quarantine) int {
		return cmp.Or(
			cmp.Compare(a.GetRelease(), b.GetRelease()),
			cmp.Compare(a.GetName(), b.GetName()),
			a.GetLowered().GetTime().AsTime().Compare(b.GetLowered().GetTime().AsTime()),
			slices.Compare(a.GetVersions(), b.GetVersions()),
		)
	})
	if j.History.GetShallow() {
		problems = append(problems, Shallow)
	}
	return Quarantines{j.needs(), all, problems}
}

// quarantineKey is the same for one rollback, whichever pin's policy has ranked its versions.
type quarantineKey struct {
	lineage  string
	from, to mark
}

func (c *pinCase) listQuarantines(m *member, found map[quarantineKey]*pawlv1.Quarantine) {
	list := func(q *quarantine, version *pawlv1.Pinned) *pawlv1.Quarantine {
		from := q.lowered.GetFrom()
		key := quarantineKey{m.lineage.id, c.markOf(from), c.markOf(q.lowered.GetTo())}
		if found[key] == nil {
			found[key] = &pawlv1.Quarantine{
				Name: m.subject, Release: m.GetNamespace() + "/" + m.GetName(),
				Lowered: q.lowered, Above: q.above, Versions: []string{c.spellPinned(from)},
			}
		}
		if name := c.spellPinned(version); !slices.Contains(found[key].GetVersions(), name) {
			found[key].Versions = append(found[key].Versions, name)
		}
		return found[key]
	}
	for _, candidate := range c.newer() {
		offered := c.offered(m, candidate)
		c.consult(m, offered)
		for _, q := range c.quarantinesOf(m, offered) {
			listed := list(q, offered)
			if c.isLifted(m, candidate, q) {
				listed.LiftedIn = lists.Set(append(listed.LiftedIn, m.GetCluster()))
			}
		}
	}
	c.consult(m, m.pinned())
	for _, q := range c.quarantinesOf(m, m.pinned()) {
		listed := list(q, m.pinned())
		listed.RunningIn = lists.Set(append(listed.RunningIn, m.GetCluster()))
	}
	// A range that has no published version today still bars those to come.
	for _, q := range c.recordOf(m.lineage).quarantines {
		if q.above != nil && !m.ignoresRange(q) && c.isHigher(q.lowered.GetFrom(), m.pinned()) {
			list(q, q.lowered.GetFrom())
		}
	}
}

package decide

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

func (j *judge) placeInWave(m *member, subject policy.Subject) {
	m.wave = j.policy.WaveOf(subject)
	if m.wave != nil || len(j.policy.Waves) == 0 {
		m.unsure = j.incompleteBefore(m.wave, subject)
		return
	}
	fault := problem.Error(j.policy.Waves[0].At, fmt.Sprintf(
		"cluster %s has releases that are in no wave, so nothing of theirs moves; widen a wave's match, or add a last wave with none", m.GetCluster()))
	j.report(fault)
	m.fault = cmp.Or(m.fault, fault)
}

// incompleteBefore returns the clusters that are not wholly known, and where the subject might be in an earlier wave.
func (j *judge) incompleteBefore(own *policy.Wave, subject policy.Subject) (found []*pawlv1.Cluster) {
	if own == nil || own.Rank == 0 {
		return nil
	}
	for _, cluster := range slices.Concat(j.Inventory.GetClusters(), j.Inventory.GetOmitted().GetClusters()) {
		if cluster.GetIncomplete() == nil && cluster.GetOtherRevision() == "" {
			continue
		}
		subject.Cluster = cluster.GetName()
		subject.Labels = cluster.GetLabels()
		subject.Files = []string{cluster.GetIncomplete().GetLocation().GetFile()}
		theirs := j.policy.WaveOf(subject)
		if theirs == nil && cluster.GetIncomplete() != nil || theirs != nil && theirs.Rank < own.Rank {
			found = append(found, cluster)
		}
	}
	return found
}

// unseenEarlier says why an earlier wave may have the release although none is seen to, or returns "".
func (m *member) unseenEarlier() string {
	if m.wave.Rank == 0 {
		return ""
	}
	same := m.lineage.everywhere()
	for _, cluster := range m.unsure {
		switch {
		case slices.ContainsFunc(same, func(other *member) bool { return other.GetCluster() == cluster.GetName() }):
		case cluster.GetIncomplete() == nil:
			return fmt.Sprintf("%s follows %s, which may have this release", cluster.GetName(), cluster.GetOtherRevision())
		default:
			return fmt.Sprintf("the problem at %s may hide this release in %s", problem.Where(cluster.GetIncomplete().GetLocation()), cluster.GetName())
		}
	}
	if i := slices.IndexFunc(same, func(other *member) bool { return other.wave == nil }); i >= 0 && m.kin(-1) == nil {
		return same[i].GetCluster() + " has this release and is in no wave"
	}
	return ""
}

// keepsOrder reports whether waves gate the member's updates of any of those sizes.
func (m *member) keepsOrder(sizes ...policy.Size) bool {
	return m.wave != nil && slices.ContainsFunc(sizes, func(size policy.Size) bool { return m.terms[size].Settings[policy.KeyWaves].Text != "false" })
}

// kin returns the same release in the waves before the member's, beside it or after it, for -1, 0 and 1.
func (m *member) kin(side int) (found []*member) {
	for _, other := range m.lineage.everywhere() {
		if other.wave != nil && other != m && cmp.Compare(other.wave.Rank, m.wave.Rank) == side {
			found = append(found, other)
		}
	}
	return found
}

// isAwaited reports whether a later wave has yet to get a version.
func (c *pinCase) isAwaited(m *member, version *pawlv1.Pinned) bool {
	var passed mark
	return slices.ContainsFunc(m.kin(1), func(later *member) bool {
		theirs := later.pinned()
		if own := c.markOf(theirs); own != passed && later.keepsOrder(policy.Sizes...) {
			passed = own
			return own != c.markOf(version) && !c.outranks(theirs, version)
		}
		return false
	})
}

// soaks reports whether the member's present version is on trial for a later wave.
func (c *pinCase) soaks(m *member) bool {
	if m.isSoaking == nil {
		m.isSoaking = new(m.wave != nil && m.wave.Soak > 0 && c.isAwaited(m, m.pinned()))
	}
	return *m.isSoaking
}

func (c *pinCase) addWaves(t *timing, candidate *published) {
	for _, m := range c.members {
		if !m.keepsOrder(c.sizeOf(candidate)) || c.isApproved(m, candidate, pawlv1.Gate_GATE_WAVE) {
			continue
		}
		if unseen := m.unseenEarlier(); unseen != "" {
			t.wait(pawlv1.Gate_GATE_WAVE, never, "for the earlier waves to be known, as "+unseen)
		}
		c.awaitEarlier(t, m, c.offered(m, candidate))
		// Until a version is healthy, its commit is all that there is to count from.
		r := c.recordOf(m.lineage)
		present := c.markOf(m.pinned())
		until := schedule.Later(r.soaked(m.GetCluster(), present, m.wave.Soak), c.soakedIn(m, m.pinned()))
		if c.soaks(m) && until.After(c.Now) && len(c.quarantinesOf(m, m.pinned())) == 0 && m.failing() == "" {
			t.wait(pawlv1.Gate_GATE_WAVE, until, fmt.Sprintf("for %s to finish its soak in wave %s on %s", c.spellPinned(m.pinned()), m.wave.Name, spellTime(until)))
		}
	}
}

// awaitEarlier names a cluster that is in trouble, else the first wave that lacks the version, else the one in which it soaks longest.
func (c *pinCase) awaitEarlier(t *timing, m *member, version *pawlv1.Pinned) {
	var lacking []*member
	var wave *policy.Wave
	until := c.Now
	for _, earlier := range m.kin(-1) {
		if trouble := cmp.Or(earlier.doubt(), earlier.failing(), earlier.whyUntraceable()); trouble != "" {
			t.wait(pawlv1.Gate_GATE_WAVE, never, fmt.Sprintf("for wave %s, as %s", earlier.wave.Name, trouble))
			return
		}
		if end := c.soakedIn(earlier, version); end.IsZero() {
			lacking = append(lacking, earlier)
		} else if end.After(until) {
			until = end
			wave = earlier.wave
		}
	}
	if lacking != nil {
		t.wait(pawlv1.Gate_GATE_WAVE, never, c.describeLack(lacking, version))
	} else if wave != nil {
		t.wait(pawlv1.Gate_GATE_WAVE, until, fmt.Sprintf("for its soak in wave %s to end on %s", wave.Name, spellTime(until)))
	}
}

// whyUntraceable says why nothing shows which versions the member's cluster has run, or returns "".
func (m *member) whyUntraceable() string {
	if m.isObserved() || m.otherRevision() == "" {
		return ""
	}
	return fmt.Sprintf("%s follows %s, so this branch does not show what it has run; observe it, or approve the version",
		m.GetCluster(), m.otherRevision())
}

func (c *pinCase) describeLack(lacking []*member, version *pawlv1.Pinned) string {
	first := slices.MinFunc(lacking, func(a, b *member) int { return cmp.Compare(a.wave.Rank, b.wave.Rank) })
	lacking = slices.DeleteFunc(lacking, func(other *member) bool { return other.wave != first.wave || other.isObserved() != first.isObserved() })
	clusters := text.List(lists.Set(lists.Map(lacking, (*member).GetCluster)), 3)
	soak := ""
	if first.wave.Soak > 0 {
		soak = " for " + schedule.SpellDuration(first.wave.Soak)
	}
	what := fmt.Sprintf("git's history shows that it has run%s in %s", soak, clusters)
	if first.isObserved() {
		what = fmt.Sprintf("it has been healthy%s in %s; %s %s", soak, clusters, first.GetCluster(), first.describeSighting())
	} else if soak == "" {
		what = "git's history shows that it has been committed to " + clusters
	}
	return fmt.Sprintf("for wave %s, until %s%s", first.wave.Name, what, c.whyNever(lacking, version))
}

// whyNever ends a reason, if one of the clusters that lack a version will not come to it by itself.
func (c *pinCase) whyNever(lacking []*member, version *pawlv1.Pinned) string {
	for _, m := range lacking {
		if c.outranks(m.pinned(), version) {
			return fmt.Sprintf(", but %s has gone past it to %s, so it takes an approval or a wider policy", m.GetCluster(), c.spellPinned(m.pinned()))
		}
		if m.suspendedAt() != nil {
			return fmt.Sprintf(", where spec.suspend is set (%s)", problem.Where(m.suspendedAt()))
		}
	}
	return ""
}

// votes counts, for each version, the other clusters of the wave that have had it or can take it now.
// Clusters with different windows would otherwise each take another, and none would pass the whole wave.
func (c *pinCase) votes(allowed []*published) map[*published]int {
	votes := map[*published]int{}
	for _, m := range c.members {
		if !m.keepsOrder(policy.Sizes...) {
			continue
		}
		siblings := slices.DeleteFunc(m.kin(0), func(other *member) bool { return other.of == c })
		hasHad := func(sibling *member, candidate *published) bool {
			return !c.recordOf(sibling.lineage).soaked(sibling.GetCluster(), c.markOf(c.offered(m, candidate)), m.wave.Soak).IsZero()
		}
		// No vote counts below the oldest version that any of them has had.
		last := -1
		for i, candidate := range allowed {
			if slices.ContainsFunc(siblings, func(sibling *member) bool { return hasHad(sibling, candidate) }) && c.isAwaited(m, c.offered(m, candidate)) {
				last = i
			}
		}
		for _, candidate := range allowed[:last+1] {
			for _, sibling := range siblings {
				if hasHad(sibling, candidate) || c.findsDue(sibling.of, candidate) {
					votes[candidate]++
				}
			}
		}
	}
	return votes
}

// findsDue reports whether another pin could take the same version now, preflight aside.
func (c *pinCase) findsDue(other *pinCase, candidate *published) bool {
	if !other.isFree() || other.isImage() != c.isImage() {
		return false
	}
	theirs := other.equalTo(candidate)
	if theirs == nil || other.objectAlone(theirs).ground != 0 {
		return false
	}
	t := &timing{}
	other.addGates(t, theirs)
	return c.settle(t).isDue()
}

// spansWaves says why the pin cannot keep the waves' order, or returns "".
func (c *pinCase) spansWaves(sizes ...policy.Size) string {
	party := c.party
	if party == nil {
		party = []*pinCase{c}
	}
	for _, each := range party {
		for _, late := range each.members {
			if !late.keepsOrder(sizes...) || late.wave.Rank == 0 {
				continue
			}
			for _, early := range slices.Concat(each.members, late.kin(-1)) {
				if early.wave != nil && early.wave.Rank < late.wave.Rank && slices.Contains(party, early.of) {
					return c.adviseOnOverlay(early, late)
				}
			}
		}
	}
	return ""
}

func (c *pinCase) adviseOnOverlay(early, late *member) string {
	waves := fmt.Sprintf("waves %s (%s) and %s (%s)", early.wave.Name, early.GetCluster(), late.wave.Name, late.GetCluster())
	if early.of != late.of {
		return fmt.Sprintf("a group or a line that follows it ties together %s; untie them, or set waves: false in a rule", waves)
	}
	where := "an overlay of its own"
	own := cmp.Or(late.image.GetOverlay(), late.GetOverlay())
	switch theirs := cmp.Or(early.image.GetOverlay(), early.GetOverlay()); {
	case own.GetFolder() != theirs.GetFolder():
		where = path.Join(own.GetFolder(), "kustomization.yaml")
	case own.GetOwner().GetFile() != theirs.GetOwner().GetFile():
		where = "the Flux Kustomization at " + problem.Where(own.GetOwner())
	}
	return fmt.Sprintf("the pin at %s feeds %s at once; give %s a %s of its own with a patch in %s, or set waves: false in a rule",
		problem.Where(late.of.pin.GetLocation()), waves, late.GetCluster(), late.of.noun(), where)
}

// noteWave flags a release that nothing tries out first.
func (c *pinCase) noteWave() {
	d := c.decision
	d.Wave = lastWave(c).Name
	d.Ungated = slices.ContainsFunc(c.members, (*member).isUngated)
}

// lastWave has no name if the pins feed none.
func lastWave(cases ...*pinCase) policy.Wave {
	last := policy.Wave{Rank: -1}
	for _, c := range cases {
		for _, m := range c.members {
			if m.wave != nil && m.wave.Rank > last.Rank {
				last = *m.wave
			}
		}
	}
	return last
}

func (m *member) isUngated() bool {
	return m.managed && m.keepsOrder(policy.Sizes...) && m.wave.Rank > 0 && m.kin(-1) == nil && m.unseenEarlier() == ""
}

func (c *pinCase) flagUngated() {
	for _, m := range c.members {
		if m.isUngated() {
			c.report(problem.Warning(c.pin.GetLocation(), fmt.Sprintf(
				"%s of %s/%s is not gated by waves, as no wave before %s has it; add it to one, or set waves: false in a rule", m.subject, m.GetNamespace(), m.GetName(), m.wave.Name)))
		}
	}
}

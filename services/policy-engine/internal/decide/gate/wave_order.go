package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// This file relates a member to the same release in other waves.

// side selects waves by how their rank compares with the rank of a member's wave.
type side int

const (
	earlierWaves side = -1
	sameWave     side = 0
	laterWaves   side = 1
)

// counterparts returns the same release in the other clusters on one side of a member's wave.
func counterparts(m *fleet.Member, wanted side) []*fleet.Member {
	var found []*fleet.Member
	for _, other := range m.History.Counterparts {
		if other.Wave != nil && other != m && side(cmp.Compare(other.Wave.Rank, m.Wave.Rank)) == wanted {
			found = append(found, other)
		}
	}
	return found
}

// obeysWaves reports whether waves gate a member's updates of any of some sizes.
func obeysWaves(m *fleet.Member, sizes ...policy.Size) bool {
	return m.Wave != nil && slices.ContainsFunc(sizes, func(size policy.Size) bool {
		return m.Setting(size, policy.KeyWaves).Text != "false"
	})
}

// whyEarlierUnknown says why an earlier wave may have a member's release without Pawl seeing it, or returns "".
func whyEarlierUnknown(m *fleet.Member) string {
	if m.Wave.Rank == 0 {
		return ""
	}
	all := m.History.Counterparts
	for _, cluster := range m.PartlyKnownEarlier {
		name := cluster.GetName()
		if slices.ContainsFunc(all, func(other *fleet.Member) bool { return other.Cluster == name }) {
			continue
		}
		if incomplete := cluster.GetIncomplete(); incomplete != nil {
			where := problem.Where(incomplete.GetLocation())
			return fmt.Sprintf("the problem at %s may hide this release in %s", where, name)
		}
		return fmt.Sprintf("%s follows %s, which may have this release", name, cluster.GetOtherRevision())
	}
	unplaced := slices.IndexFunc(all, func(other *fleet.Member) bool { return other.Wave == nil })
	if unplaced >= 0 && counterparts(m, earlierWaves) == nil {
		return all[unplaced].Cluster + " has this release and is in no wave"
	}
	return ""
}

// IsUngated reports whether a pin has a member in a later wave whose release no earlier wave tries out.
func IsUngated(pin *fleet.Pin) bool { return slices.ContainsFunc(pin.Members, isUngated) }

func isUngated(m *fleet.Member) bool {
	if !m.IsManaged || !obeysWaves(m, policy.Sizes...) || m.Wave.Rank == 0 {
		return false
	}
	return counterparts(m, earlierWaves) == nil && whyEarlierUnknown(m) == ""
}

// UngatedWarnings has a warning for each member of a pin that makes IsUngated true.
func UngatedWarnings(pin *fleet.Pin) []*pawlv1.Problem {
	var warnings []*pawlv1.Problem
	for _, m := range pin.Members {
		if isUngated(m) {
			warnings = append(warnings, problem.Warning(pin.Spec.GetLocation(), fmt.Sprintf(
				"%s of %s is not gated by waves, as no wave before %s has it; "+
					"add the release to an earlier wave, or set waves: false in a rule",
				m.Subject, m.QualifiedName(), m.Wave.Name)))
		}
	}
	return warnings
}

// SoaksAfterMerge reports whether a pin may have to wait for a soak that began with the merge of a pull request.
func SoaksAfterMerge(pin *fleet.Pin) bool {
	return slices.ContainsFunc(pin.Members, func(m *fleet.Member) bool {
		return obeysWaves(m, policy.Sizes...) && slices.ContainsFunc(counterparts(m, earlierWaves), soaksFromMerge)
	})
}

func soaksFromMerge(earlier *fleet.Member) bool {
	return earlier.Wave.Soak > 0 && !earlier.IsObserved() && earlier.Pin.MayGoByPullRequest()
}

// RepositoriesOfSoakingMerges returns the repositories whose pull requests make SoaksAfterMerge true for a pin.
func RepositoriesOfSoakingMerges(pin *fleet.Pin) []*fleet.Repository {
	var repositories []*fleet.Repository
	for _, m := range pin.Members {
		if !obeysWaves(m, policy.Sizes...) {
			continue
		}
		for _, earlier := range counterparts(m, earlierWaves) {
			if !slices.Contains(repositories, earlier.Pin.Repository) && soaksFromMerge(earlier) {
				repositories = append(repositories, earlier.Pin.Repository)
			}
		}
	}
	return repositories
}

// WhySpansWaves says why some pins that move in one commit cannot keep the order of the waves for updates of some
// sizes, or returns "".
func WhySpansWaves(moving []*fleet.Pin, sizes ...policy.Size) string {
	for _, pin := range moving {
		for _, late := range pin.Members {
			if !obeysWaves(late, sizes...) || late.Wave.Rank == 0 {
				continue
			}
			for _, early := range slices.Concat(pin.Members, counterparts(late, earlierWaves)) {
				if early.Wave != nil && early.Wave.Rank < late.Wave.Rank && slices.Contains(moving, early.Pin) {
					return adviseOnSplitting(early, late)
				}
			}
		}
	}
	return ""
}

func adviseOnSplitting(early, late *fleet.Member) string {
	both := fmt.Sprintf("waves %s (%s) and %s (%s)", early.Wave.Name, early.Cluster, late.Wave.Name, late.Cluster)
	if early.Pin != late.Pin {
		links := lists.Set(slices.Concat(early.Pin.DescribeLinks(), late.Pin.DescribeLinks()))
		return fmt.Sprintf("the pins at %s and %s move in one commit because of %s, so that commit would update %s; "+
			"give the pins separate groups or \"# pawl: follows\" lines, or set waves: false in a rule",
			early.Pin.Where(), late.Pin.Where(), strings.Join(links, " and "), both)
	}
	if advice := late.Pin.Spec.GetSplitByHand(); advice != "" {
		return fmt.Sprintf("the pin at %s feeds %s at once; %s, or set waves: false in a rule",
			late.Pin.Where(), both, advice)
	}
	return fmt.Sprintf("the pin at %s feeds %s at once; run pawl split %s to give each wave a %s of its own, "+
		"or set waves: false in a rule", late.Pin.Where(), both, late.Application, late.Pin.Kind.Noun())
}

// Votes counts, for each of a pin's allowed versions, the other clusters of the same wave that have had the version
// or can take it now. Without votes, clusters with different windows would each take another version, and no version
// would pass the whole wave. The function canTakeNow answers for the pin of such a cluster.
func (e *Evaluator) Votes(
	pin *fleet.Pin, allowed []*candidate.Version, canTakeNow func(*fleet.Pin, *candidate.Version) bool,
) map[*candidate.Version]int {
	votes := map[*candidate.Version]int{}
	for _, m := range pin.Members {
		if !obeysWaves(m, policy.Sizes...) {
			continue
		}
		isOwn := func(other *fleet.Member) bool { return other.Pin == pin }
		siblings := slices.DeleteFunc(counterparts(m, sameWave), isOwn)
		for _, version := range e.votable(m, siblings, allowed) {
			hasHad := e.hasHad(m, version)
			for _, sibling := range siblings {
				if hasHad(sibling) || canTakeNow(sibling.Pin, version) {
					votes[version]++
				}
			}
		}
	}
	return votes
}

// votable returns the allowed versions down to the oldest version that a sibling has had and a later wave awaits.
func (e *Evaluator) votable(
	m *fleet.Member, siblings []*fleet.Member, allowed []*candidate.Version,
) []*candidate.Version {
	for i, version := range slices.Backward(allowed) {
		if slices.ContainsFunc(siblings, e.hasHad(m, version)) && isAwaitedLater(m, m.PinnedFor(version)) {
			return allowed[:i+1]
		}
	}
	return nil
}

// hasHad returns a test of whether a sibling has a candidate of the member m, or had it for a whole soak.
func (e *Evaluator) hasHad(m *fleet.Member, version *candidate.Version) func(sibling *fleet.Member) bool {
	order := m.Pin.Kind
	id := order.ID(m.PinnedFor(version))
	return func(sibling *fleet.Member) bool { return !e.history.HadFor(order, sibling, id, m.Wave.Soak).IsZero() }
}

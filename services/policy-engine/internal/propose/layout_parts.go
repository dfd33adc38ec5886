package propose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// coveredSizes has, for each member, the sizes of update that a window or a freeze applies to.
type coveredSizes map[*fleet.Member][]policy.Size

// with adds a size, and returns the map. c may be nil.
func (c coveredSizes) with(m *fleet.Member, size policy.Size) coveredSizes {
	if c == nil {
		c = coveredSizes{}
	}
	if !slices.Contains(c[m], size) {
		c[m] = append(c[m], size)
	}
	return c
}

func (c coveredSizes) lacksAny(m *fleet.Member) bool { return len(c[m]) < len(policy.Sizes) }

// describe says which of a member's updates are covered.
func (c coveredSizes) describe(m *fleet.Member) string {
	if !c.lacksAny(m) {
		return m.Subject
	}
	sizes := lists.Map(c[m], policy.Size.String)
	return fmt.Sprintf("%s updates of %s", strings.Join(sizes, " and "), m.Subject)
}

// managedMembers lists the members that have a policy, by cluster.
type managedMembers map[string][]*fleet.Member

// parts says what is covered in each of the clusters that is not covered in full.
func (all managedMembers) parts(clusters []string, covered coveredSizes) []*pawlv1.ClusterPart {
	var parts []*pawlv1.ClusterPart
	for _, cluster := range clusters {
		if slices.ContainsFunc(all[cluster], covered.lacksAny) {
			parts = append(parts, &pawlv1.ClusterPart{Cluster: cluster, Releases: releaseParts(all[cluster], covered)})
		}
	}
	return parts
}

func releaseParts(members []*fleet.Member, covered coveredSizes) []*pawlv1.ReleasePart {
	isPartial := map[string]bool{}
	for _, m := range members {
		if covered.lacksAny(m) {
			isPartial[m.QualifiedName()] = true
		}
	}
	releases := map[string]*pawlv1.ReleasePart{}
	for _, m := range members {
		name := m.QualifiedName()
		if len(covered[m]) == 0 {
			continue
		}
		if releases[name] == nil {
			releases[name] = &pawlv1.ReleasePart{Name: name}
		}
		if isPartial[name] {
			releases[name].Only = insertSorted(releases[name].GetOnly(), covered.describe(m))
		}
	}
	return sortedByName(releases)
}

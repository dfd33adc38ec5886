package split

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// sharedPin is a pin that feeds several groups before the split.
type sharedPin struct {
	// groups are in the order in which they try to leave the pin.
	groups []*group
	// groupOf is keyed by the member's id.
	groupOf map[string]*group
	// obstacle is why the pin cannot be split, or nil.
	obstacle error
}

// group is members that may share pins with each other, and with no other member.
type group struct {
	// title is for messages, as in "wave staging".
	title     string
	wave      string
	rank      int
	memberIDs []string
}

func (p *sharedPin) memberIDs() []string {
	return slices.Concat(lists.Map(p.groups, func(g *group) []string { return g.memberIDs })...)
}

// rivalOf returns a member of another group that has the same pin as a member, or nil.
func (p *sharedPin) rivalOf(s *state, id string) *member {
	for _, other := range s.membersOf[s.members[id].pin] {
		if p.groupOf[other.id] != p.groupOf[id] {
			return other
		}
	}
	return nil
}

// selectPins returns the pins that a request asks to split.
func selectPins(s *state, request *pawlv1.PlanSplitRequest) ([]*sharedPin, error) {
	if err := checkRequest(s, request); err != nil {
		return nil, err
	}
	var selected []*sharedPin
	for _, p := range s.pins {
		members := s.membersOf[p]
		shared := divide(members, request.GetClusters())
		if len(shared.groups) < 2 || !isSelected(s, members, request) {
			continue
		}
		shared.obstacle = checkEditable(members[0])
		if advice := p.Message.GetSplitByHand(); advice != "" {
			shared.obstacle = errors.New(advice)
		}
		selected = append(selected, shared)
	}
	return selected, nil
}

// isSelected reports whether a request is for the pin of some members.
func isSelected(s *state, members []*member, request *pawlv1.PlanSplitRequest) bool {
	first := members[0]
	isManaged := slices.ContainsFunc(members, func(m *member) bool { return m.isManaged })
	isExact := first.pin.Site() != nil && !first.pin.HoldsRange()
	isUpdated := isManaged && isExact && first.pin.Message.GetExternal() == ""
	if len(request.GetReleases()) == 0 {
		return isUpdated && (len(request.GetClusters()) > 0 || skipsAWave(members))
	}
	named := slices.DeleteFunc(slices.Clone(members), func(m *member) bool {
		return !slices.ContainsFunc(request.GetReleases(), m.isNamed)
	})
	switch {
	case len(named) == 0:
		return false
	case first.image == nil && first.release.Umbrella != nil && !first.release.IsDependency():
		return false // The versions of an umbrella chart are those of its dependencies.
	case first.image != nil || isUpdated:
		return isUpdated
	case checkEditable(first) == nil:
		return true
	}
	// A chart that Pawl cannot update must not keep the release's images from being split.
	for _, m := range s.members {
		if m.image != nil && m.isManaged && m.release == named[0].release {
			return false
		}
	}
	return true
}

// skipsAWave reports whether an update of a pin would reach a member that must wait for an earlier wave.
func skipsAWave(members []*member) bool {
	firstRank := math.MaxInt
	for _, m := range members {
		if m.wave != nil {
			firstRank = min(firstRank, m.wave.Rank)
		}
	}
	return slices.ContainsFunc(members, func(m *member) bool {
		return m.wave != nil && m.obeysWaves && m.wave.Rank > firstRank
	})
}

// checkEditable says why Pawl could not update a member's pin, whatever the member's policy is.
func checkEditable(m *member) error {
	message := m.pin.Message
	switch reason := cmp.Or(message.GetExternal(), message.GetUnsafe()); {
	case reason != "":
		return errors.New(reason)
	case message.GetLive() != nil:
		return errors.New("the release is only in the cluster")
	case m.pin.Site() == nil || m.pin.HoldsRange():
		return errors.New("it has no exact version; run pawl adopt first")
	}
	return nil
}

// divide puts members into a group for each of the clusters and one for the rest. If no cluster is given, it makes a
// group for each wave. The last wave comes last, so it keeps the pin, and a cluster that is added later starts with the
// version that has been tested most.
func divide(members []*member, clusters []string) *sharedPin {
	shared := &sharedPin{groupOf: map[string]*group{}}
	byRank := map[int]*group{}
	for _, m := range members {
		g := newGroup(m, clusters)
		g = cmp.Or(byRank[g.rank], g)
		byRank[g.rank] = g
		g.memberIDs = append(g.memberIDs, m.id)
		shared.groupOf[m.id] = g
	}
	for _, rank := range slices.Sorted(maps.Keys(byRank)) {
		shared.groups = append(shared.groups, byRank[rank])
	}
	return shared
}

func newGroup(m *member, clusters []string) *group {
	switch index := slices.Index(clusters, m.cluster); {
	case index >= 0:
		return &group{title: "cluster " + m.cluster, rank: index}
	case len(clusters) > 0:
		return &group{title: "the other clusters", rank: math.MaxInt}
	case m.wave == nil:
		return &group{title: "what is in no wave", rank: math.MaxInt}
	default:
		return &group{title: "wave " + m.wave.Name, wave: m.wave.Name, rank: m.wave.Rank}
	}
}

// checkRequest returns an error unless the fleet has the releases, the clusters or the waves that a request needs.
func checkRequest(s *state, request *pawlv1.PlanSplitRequest) error {
	all := slices.Collect(maps.Values(s.members))
	selected := all
	if len(request.GetReleases()) > 0 {
		selected = nil
	}
	for _, name := range request.GetReleases() {
		named := slices.DeleteFunc(slices.Clone(all), func(m *member) bool { return !m.isNamed(name) })
		if len(named) == 0 {
			hint := text.Hint(name, lists.Set(lists.Map(all, func(m *member) string { return m.name })))
			return fmt.Errorf("there is no release %q%s", name, cmp.Or(hint, "; see pawl list"))
		}
		if err := checkOneNamespace(name, named); err != nil {
			return err
		}
		selected = append(selected, named...)
	}
	clusters := clustersOf(selected)
	for _, cluster := range request.GetClusters() {
		if !slices.Contains(clusters, cluster) {
			return fmt.Errorf("cluster %q has none of these releases; they are in %s", cluster, text.List(clusters, 8))
		}
	}
	if len(request.GetClusters()) == 0 && len(s.fleet.Repository().Policy.Waves) == 0 {
		return errors.New("there are no waves; add them to pawl.yaml, or name clusters with --cluster")
	}
	return nil
}

// checkOneNamespace refuses a name that several namespaces of one cluster have with different pins, because the user
// may not mean them all.
func checkOneNamespace(name string, named []*member) error {
	slices.SortFunc(named, func(a, b *member) int { return cmp.Compare(a.id, b.id) })
	for _, a := range named {
		for _, b := range named {
			areCharts := a.image == nil && b.image == nil
			if areCharts && a.cluster == b.cluster && a.namespace != b.namespace && a.pin != b.pin && a.wave == b.wave {
				return fmt.Errorf("cluster %s has a release %q in several namespaces (%s, %s); give NAMESPACE/NAME",
					a.cluster, name, a.namespace, b.namespace)
			}
		}
	}
	return nil
}

func clustersOf(members []*member) []string {
	return lists.Set(lists.Map(members, func(m *member) string { return m.cluster }))
}

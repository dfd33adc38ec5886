package fleet

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// EvaluationGroup is pins that must be decided together: a chart with its images, and whatever moves with either.
type EvaluationGroup struct {
	Pins []*Pin
	// CommitGroups has each of the pins once.
	CommitGroups []*CommitGroup
}

// Place is the position of an evaluation group in a fleet, and of a pin in that group.
type Place struct{ Group, Pin int32 }

// CommitGroup is pins that move in one commit or not at all.
type CommitGroup struct {
	Pins []*Pin
	// routes has the strictest route of any touched member, in the order of policy.Sizes.
	routes [policy.Major]Route
}

// link is something that pins share, and that connects them. Only the fields of one sort of link are set.
type link struct {
	// A group setting in one cluster, or a line that follows the pins, makes them move together.
	cluster, group string
	line           string
	// version narrows one of those links to the pins that are at that version.
	version string
	// A render makes pins be decided together.
	render *Render
	// A commit group, a unit, or a group setting in one wave, puts pins in one commit.
	commitGroup *CommitGroup
	unit        Unit
	wave        string
	// A release in one cluster, as NAMESPACE/NAME, has the pins of one commit preflighted together.
	release string
	// repository narrows a link to the pins of one repository.
	repository string
}

func (b *builder) addGroups() {
	f := b.fleet
	places := make(map[*Pin]Place, len(f.Pins))
	for _, pins := range f.GroupPins(f.Pins) {
		for i, pin := range pins {
			places[pin] = Place{Group: int32(len(f.Groups)), Pin: int32(i)}
		}
		group := EvaluationGroup{Pins: pins}
		for _, moving := range connectedSets(pins, (*Pin).commitLinks) {
			group.CommitGroups = append(group.CommitGroups, newCommitGroup(moving))
		}
		f.Groups = append(f.Groups, group)
	}
	f.Places = lists.Map(f.Pins, func(pin *Pin) Place { return places[pin] })
	// A pin's routes are known only once the pin has its commit group.
	f.UsesPullRequests = slices.ContainsFunc(f.Pins, (*Pin).MayGoByPullRequest)
}

func newCommitGroup(pins []*Pin) *CommitGroup {
	group := &CommitGroup{Pins: pins}
	for _, pin := range pins {
		pin.CommitGroup = group
		for _, m := range pin.Touched() {
			for i, sizePolicy := range m.sizePolicy {
				group.routes[i] = max(group.routes[i], sizePolicy.route)
			}
		}
	}
	return group
}

// GroupPins sorts some of the fleet's pins into the sets that must be decided together.
func (f *Fleet) GroupPins(pins []*Pin) [][]*Pin {
	return connectedSets(pins, func(pin *Pin) []link { return append(pin.commitLinks(), f.renderLinks(pin)...) })
}

// TiedSets sorts the pins into sets that share a version. The pins of a set must take the same version.
func (g *CommitGroup) TiedSets() [][]*Pin {
	return connectedSets(g.Pins, func(pin *Pin) []link {
		version := pin.Kind.SharedVersion()
		if version == "" {
			return nil
		}
		links := pin.commitLinks()
		for i := range links {
			links[i].version = version
		}
		return links
	})
}

// IsUnmanagedImage reports whether the pin is an image's and has no policy. Such a pin is in no group, even if a rule
// names a group for it.
func (p *Pin) IsUnmanagedImage() bool {
	return p.Spec.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE && !p.IsManaged
}

// GroupNames returns the values of the group setting of some pins, sorted and distinct.
func GroupNames(pins []*Pin) []string {
	var names []string
	for _, pin := range pins {
		for _, l := range pin.commitLinks() {
			if l.group != "" {
				names = append(names, l.group)
			}
		}
	}
	return lists.Set(names)
}

func (p *Pin) commitLinks() []link {
	if p.IsUnmanagedImage() {
		return nil
	}
	var links []link
	for _, m := range p.Members {
		for _, sizePolicy := range m.sizePolicy {
			group := sizePolicy.Settings[policy.KeyGroup]
			if group.Text == "" {
				continue
			}
			// Only the root may group the pins of different repositories. Otherwise a tenant could block the pins of
			// others, by naming their group.
			links = append(links, link{cluster: m.Cluster, group: group.Text, repository: group.Member()})
			if own := p.Repository.Name; own != "" && group.Member() == "" {
				links = append(links, link{cluster: m.Cluster, group: group.Text, repository: own})
			}
		}
	}
	for _, follower := range p.Spec.GetFollowers() {
		links = append(links, link{line: fmt.Sprint(follower.GetLocation().GetFile(), ":", follower.GetOffset())})
	}
	return links
}

// DescribeLinks names the groups and the lines that make the pin move in one commit with other pins.
func (p *Pin) DescribeLinks() []string {
	var names []string
	for _, l := range p.commitLinks() {
		if l.group != "" {
			names = append(names, fmt.Sprintf("the group %q", l.group))
		}
	}
	for _, follower := range p.Spec.GetFollowers() {
		names = append(names, "the line at "+problem.Where(follower.GetLocation()))
	}
	return names
}

// renderLinks has the renders that the pin shares with other managed pins.
func (f *Fleet) renderLinks(pin *Pin) []link {
	if !pin.IsManaged {
		return nil
	}
	var links []link
	for _, m := range pin.Members {
		switch render := f.renders[m]; {
		case len(render.InputPins) < 2:
		case m.Parent != "":
			links = append(links, link{release: UmbrellaID(render.Release)})
		default:
			links = append(links, link{render: render})
		}
	}
	return links
}

// connectedSets sorts pins into the sets that their links connect. Each set is in breadth-first order from its
// first pin.
func connectedSets(pins []*Pin, linksOf func(*Pin) []link) [][]*Pin {
	if len(pins) < 2 {
		return slices.Collect(slices.Chunk(pins, 1))
	}
	links := map[*Pin][]link{}
	holders := map[link][]*Pin{}
	for _, pin := range pins {
		for _, l := range linksOf(pin) {
			links[pin] = append(links[pin], l)
			holders[l] = append(holders[l], pin)
		}
	}
	var sets [][]*Pin
	isPlaced := make(map[*Pin]bool, len(pins))
	for _, first := range pins {
		var set []*Pin
		for queue := []*Pin{first}; len(queue) > 0; queue = queue[1:] {
			pin := queue[0]
			if isPlaced[pin] {
				continue
			}
			isPlaced[pin] = true
			set = append(set, pin)
			for _, l := range links[pin] {
				queue = append(queue, holders[l]...)
				delete(holders, l)
			}
		}
		if set != nil {
			sets = append(sets, set)
		}
	}
	return sets
}

package fleet

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// UnitKind says what the pins of a unit have in common.
type UnitKind string

// The kinds of units.
const (
	// Application is a release or a workload, across the clusters of a wave.
	Application UnitKind = "application"
	// SharedPin is a pin that several applications of one cluster share, and its equals in the wave's other clusters.
	SharedPin UnitKind = "shared"
	// Bundle is the patch updates for which the setting bundlePatches has one name.
	Bundle UnitKind = "bundle"
)

// Unit identifies updates that share a commit and a pull request. A group may join several units.
type Unit struct {
	Kind UnitKind
	// Name is for people, and Qualifier keeps the units of one kind, name and wave apart.
	Name, Qualifier string
	Wave            string
}

// waveName returns "" for a member that is in no wave.
func (m *Member) waveName() string {
	if m.Wave == nil {
		return ""
	}
	return m.Wave.Name
}

// addApplications gives each member its application, and each pin its unit.
func (b *builder) addApplications() {
	type nameInWave struct{ name, wave string }
	namesakes := map[nameInWave][]*Member{}
	nameOf := applicationNames(b.fleet.Pins)
	for _, pin := range b.fleet.Pins {
		for _, m := range pin.Members {
			key := nameInWave{name: nameOf(m), wave: m.waveName()}
			namesakes[key] = append(namesakes[key], m)
		}
	}
	for _, members := range namesakes {
		isOne := areOneApplication(members)
		for _, m := range members {
			m.Application = nameOf(m)
			if !isOne {
				m.Application = m.Namespace + "/" + nameOf(m)
			}
		}
	}
	var shared []*Pin
	for _, pin := range b.fleet.Pins {
		pin.Unit = newUnit(pin)
		if pin.Unit.Kind == SharedPin {
			shared = append(shared, pin)
		}
	}
	separateSharedPins(shared)
}

// applicationNames returns a function that names a member's object in all clusters alike. That is the common name, if
// several objects have it and no cluster has two of them. Otherwise it is the object's own name.
func applicationNames(pins []*Pin) func(*Member) string {
	commonNameOf := func(m *Member) string {
		name, _, _ := strings.Cut(m.commonName, ":")
		return name
	}
	copies := map[string][]*Member{}
	for _, pin := range pins {
		for _, m := range pin.Members {
			if m.commonName != "" {
				copies[commonNameOf(m)] = append(copies[commonNameOf(m)], m)
			}
		}
	}
	ownNameOf := func(m *Member) string {
		name, _, _ := strings.Cut(m.ObjectName(), ":")
		return name
	}
	isShared := map[string]bool{}
	for name, members := range copies {
		isShared[name] = len(lists.Set(lists.Map(members, ownNameOf))) > 1 && !differWithinCluster(members, ownNameOf)
	}
	return func(m *Member) string {
		if isShared[commonNameOf(m)] {
			return commonNameOf(m)
		}
		return m.ObjectName()
	}
}

// areOneApplication takes members with the same name and wave. An application may have another namespace in each
// cluster. Two namespaces in one cluster, or with different charts, are two applications.
func areOneApplication(members []*Member) bool {
	first := members[0]
	if !slices.ContainsFunc(members, func(m *Member) bool { return m.Namespace != first.Namespace }) {
		return true
	}
	chartOf := func(m *Member) string { return cmp.Or(m.ParentChart, m.Chart) }
	hasOtherChart := slices.ContainsFunc(members, func(m *Member) bool { return chartOf(m) != chartOf(first) })
	return !hasOtherChart && !differWithinCluster(members, func(m *Member) string { return m.Namespace })
}

// differWithinCluster reports whether two members of one cluster have different values of some property.
func differWithinCluster(members []*Member, valueOf func(*Member) string) bool {
	if len(members) < 2 {
		return false
	}
	byCluster := map[string]string{}
	for _, m := range members {
		if known, isKnown := byCluster[m.Cluster]; isKnown && known != valueOf(m) {
			return true
		}
		byCluster[m.Cluster] = valueOf(m)
	}
	return false
}

// newUnit takes a pin that feeds one release in each cluster for an application's own, even if the names differ.
func newUnit(pin *Pin) Unit {
	wave := LastWave(pin).Name
	if differWithinCluster(pin.Members, func(m *Member) string { return m.Application }) {
		qualifier := fmt.Sprint(pin.Spec.GetKind(), " ", pin.Name())
		return Unit{Kind: SharedPin, Name: path.Base(pin.Name()), Qualifier: qualifier, Wave: wave}
	}
	return Unit{Kind: Application, Name: strings.Join(pin.Applications(), ", "), Wave: wave}
}

// separateSharedPins tells shared pins of one chart or image apart by their files, if one cluster has several of them.
func separateSharedPins(shared []*Pin) {
	members := map[Unit][]*Member{}
	for _, pin := range shared {
		members[pin.Unit] = append(members[pin.Unit], pin.Members...)
	}
	fileOf := func(m *Member) string { return m.Pin.Spec.GetLocation().GetFile() }
	for _, pin := range shared {
		if differWithinCluster(members[pin.Unit], fileOf) {
			pin.Unit.Qualifier += " " + pin.Spec.GetLocation().GetFile()
		}
	}
}

// Applications returns the applications that the pin feeds, sorted and distinct.
func (p *Pin) Applications() []string {
	return lists.Set(lists.Map(p.Members, func(m *Member) string { return m.Application }))
}

// UnitOf returns the unit of the pin's update to a candidate. The candidate is nil for a rollback.
func (p *Pin) UnitOf(version *candidate.Version) Unit {
	name := p.bundleName()
	if name == "" || version == nil || p.Kind.SizeOf(version) != policy.Patch {
		return p.Unit
	}
	return Unit{Kind: Bundle, Name: name, Wave: p.Unit.Wave}
}

// bundleName returns the bundle that all members ask for, or "". A pin that moves with other pins is in no bundle.
func (p *Pin) bundleName() string {
	nameOf := func(m *Member) string { return m.Setting(policy.Patch, policy.KeyBundlePatches).Text }
	name := nameOf(p.Primary())
	if name == "" || name == policy.BundleOff || len(p.CommitGroup.Pins) > 1 || len(GroupNames([]*Pin{p})) > 0 {
		return ""
	}
	if slices.ContainsFunc(p.Members, func(m *Member) bool { return nameOf(m) != name }) {
		return ""
	}
	return name
}

// CompareCommitOrder orders the pins of one release that are committed separately: first its chart, then the images
// that it shares, and then its own images.
func CompareCommitOrder(a, b *Pin) int {
	rank := func(pin *Pin) int {
		if pin.Unit.Kind == SharedPin {
			return 0
		}
		return 1
	}
	return cmp.Or(
		cmp.Compare(a.Spec.GetKind(), b.Spec.GetKind()),
		cmp.Compare(rank(a), rank(b)),
		cmp.Compare(a.ID(), b.ID()),
	)
}

// Batches sorts pins that move into the sets that go in one commit, given the unit of each pin's update.
func Batches(pins []*Pin, unitOf func(*Pin) Unit) [][]*Pin {
	return connectedSets(pins, func(pin *Pin) []link {
		repository := pin.Repository.Name
		links := []link{{commitGroup: pin.CommitGroup}, {unit: unitOf(pin), repository: repository}}
		for _, name := range GroupNames([]*Pin{pin}) {
			links = append(links, link{group: name, wave: pin.Unit.Wave, repository: repository})
		}
		return links
	})
}

// Inseparable sorts the pins of one commit into the sets that were preflighted together, or that must move together.
func Inseparable(pins []*Pin) [][]*Pin {
	return connectedSets(pins, func(pin *Pin) []link {
		repository := pin.Repository.Name
		links := []link{{commitGroup: pin.CommitGroup}}
		for _, m := range pin.Members {
			if m.IsRendered {
				release := m.Namespace + "/" + m.ObjectName()
				links = append(links, link{cluster: m.Cluster, release: release, repository: repository})
			}
		}
		return links
	})
}

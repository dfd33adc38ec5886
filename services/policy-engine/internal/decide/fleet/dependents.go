package fleet

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// dependents says which pins each input goes into. It stays valid for as long as the pins are linked in the same way.
//
// A set is the pins that point to each other by any way but a release history, with their releases and images. A set is
// built as a whole. A family is the sets that release histories connect. Each is named by a position.
type dependents struct {
	// setOfPin, setOfRelease and setOfImage are in the order of the inventory.
	setOfPin, setOfRelease, setOfImage []int32
	// familyOfSet is by the set's name.
	familyOfSet     []int32
	familyOfHistory map[*ReleaseHistory]int32
	// byCluster has the sets with a member that is in a cluster, or that the cluster reports on.
	byCluster map[string][]int32
	byCatalog map[catalogKey]*catalogUse
	// observedByCommit has the sets whose health is worked out from git's history.
	observedByCommit []int32
}

type catalogKey struct {
	sourceID, name string
	kind           pawlv1.SourceKind
	isImage        bool
}

func chartCatalog(release *pawlv1.Release) catalogKey {
	from := release.GetSource()
	return catalogKey{sourceID: from.GetId(), kind: from.GetKind(), name: source.CatalogName(from, release.GetChart())}
}

func imageCatalog(image *pawlv1.Image) catalogKey {
	return catalogKey{sourceID: image.GetSource().GetId(), isImage: true}
}

// catalogUse is a catalog, and the sets that take their versions from it.
type catalogUse struct {
	source *pawlv1.Source
	chart  string
	// index is what the sets were built with.
	index *candidate.Index
	sets  []int32
}

func (u *catalogUse) findIndex(key catalogKey, inputs Inputs, indexes *candidate.Indexes) *candidate.Index {
	catalogs := inputs.Scans[key.sourceID].Catalogs
	if key.isImage {
		return indexes.Image(u.source, catalogs)
	}
	return indexes.Chart(u.source, u.chart, catalogs)
}

// unions is a disjoint-set forest. It has the parent of each element.
type unions []int32

func (u unions) find(i int32) int32 {
	for u[i] != i {
		u[i] = u[u[i]]
		i = u[i]
	}
	return i
}

func (u unions) join(a, b int32) { u[u.find(a)] = u.find(b) }

func (u unions) flatten() {
	for i := range u {
		u[i] = u.find(int32(i))
	}
}

func newDependents(b *builder) *dependents {
	inventory := b.inputs.Inventory
	positions := make(map[string]int32, len(inventory.GetPins()))
	for i, pin := range inventory.GetPins() {
		positions[pin.GetId()] = int32(i)
	}
	sets := findSets(b.fleet, positions)
	pins := len(inventory.GetPins())
	releases := len(inventory.GetReleases())
	d := &dependents{
		setOfPin:     sets[:pins],
		setOfRelease: sets[pins : pins+releases],
		setOfImage:   sets[pins+releases:],
		byCluster:    map[string][]int32{},
		byCatalog:    map[catalogKey]*catalogUse{},
	}
	d.addFamilies(b.fleet, slices.Clone(sets), positions)
	for i, release := range inventory.GetReleases() {
		set := d.setOfRelease[i]
		d.addToCluster(release.GetCluster(), set)
		d.addToCluster(release.GetHub(), set)
		d.addToCatalog(chartCatalog(release), catalogUse{source: release.GetSource(), chart: release.GetChart()}, set)
	}
	for i, image := range inventory.GetImages() {
		d.addToCluster(image.GetCluster(), d.setOfImage[i])
		d.addToCatalog(imageCatalog(image), catalogUse{source: image.GetSource()}, d.setOfImage[i])
	}
	for key, use := range d.byCatalog {
		use.index = use.findIndex(key, b.inputs, b.indexes)
	}
	for i, pin := range b.fleet.Pins {
		if slices.ContainsFunc(pin.Members, (*Member).IsObservedByCommit) {
			d.observedByCommit = append(d.observedByCommit, d.setOfPin[i])
		}
	}
	return d
}

// findSets returns the set of each pin, then of each release, and then of each image.
func findSets(f *Fleet, positions map[string]int32) unions {
	inventory := f.Inputs.Inventory
	firstRelease := int32(len(f.Pins))
	firstImage := firstRelease + int32(len(inventory.GetReleases()))
	sets := make(unions, int(firstImage)+len(inventory.GetImages()))
	for i := range sets {
		sets[i] = int32(i)
	}
	joinPin := func(element int32, pinID string) {
		if position, exists := positions[pinID]; exists {
			sets.join(element, position)
		}
	}
	for i, pin := range f.Pins {
		joinPin(int32(i), f.Groups[f.Places[i].Group].Pins[0].ID())
		for _, id := range pin.Spec.GetAffectedPins() {
			joinPin(int32(i), id)
		}
	}
	umbrellas := map[string]int32{}
	for i, release := range inventory.GetReleases() {
		element := firstRelease + int32(i)
		joinPin(element, release.GetPinId())
		if id := UmbrellaID(release); id != "" {
			if other, exists := umbrellas[id]; exists {
				sets.join(element, other)
			}
			umbrellas[id] = element
		}
	}
	for i, image := range inventory.GetImages() {
		joinPin(firstImage+int32(i), image.GetPinId())
		if image.Release != nil {
			sets.join(firstImage+int32(i), firstRelease+image.GetRelease())
		}
	}
	sets.flatten()
	return sets
}

// addFamilies takes a copy of the sets, which it joins further.
func (d *dependents) addFamilies(f *Fleet, families unions, positions map[string]int32) {
	firstPinOf := func(history *ReleaseHistory) int32 { return positions[f.members[history][0].Pin.ID()] }
	for history, members := range f.members {
		first := firstPinOf(history)
		for _, m := range members {
			families.join(positions[m.Pin.ID()], first)
		}
		for _, linked := range history.Linked {
			families.join(firstPinOf(linked), first)
		}
	}
	families.flatten()
	d.familyOfSet = families
	d.familyOfHistory = make(map[*ReleaseHistory]int32, len(f.members))
	for history := range f.members {
		d.familyOfHistory[history] = families[firstPinOf(history)]
	}
}

func (d *dependents) addToCluster(name string, set int32) {
	if name != "" {
		d.byCluster[name] = append(d.byCluster[name], set)
	}
}

func (d *dependents) addToCatalog(key catalogKey, use catalogUse, set int32) {
	if d.byCatalog[key] == nil {
		d.byCatalog[key] = new(use)
	}
	d.byCatalog[key].sets = append(d.byCatalog[key].sets, set)
}

// staleSets says of each set whether one of its inputs has changed. It reports false if the sets themselves, or what
// they depend on, may have changed. The two inputs must have the same frame.
func (d *dependents) staleSets(last, next Inputs, indexes *candidate.Indexes) (isStale []bool, hasSameLinks bool) {
	isStale = make([]bool, len(d.familyOfSet))
	mark := func(sets []int32) {
		for _, set := range sets {
			isStale[set] = true
		}
	}
	for i, cluster := range next.Inventory.GetClusters() {
		before := last.Inventory.GetClusters()[i]
		if before.GetName() != cluster.GetName() {
			return nil, false
		}
		lastReport, hadReport := last.Clusters[cluster.GetName()]
		report, hasReport := next.Clusters[cluster.GetName()]
		if cluster != before || report != lastReport || hasReport != hadReport {
			mark(d.byCluster[cluster.GetName()])
		}
	}
	for key, use := range d.byCatalog {
		index := use.findIndex(key, next, indexes)
		if index != use.index || next.Scans[key.sourceID].Error != last.Scans[key.sourceID].Error {
			mark(use.sets)
		}
		use.index = index
	}
	if next.History != last.History {
		mark(d.observedByCommit)
	}
	before := last.Inventory
	after := next.Inventory
	return isStale, markReplaced(isStale, d.setOfPin, before.GetPins(), after.GetPins(), pinsLinkAlike) &&
		markReplaced(isStale, d.setOfRelease, before.GetReleases(), after.GetReleases(), releasesLinkAlike) &&
		markReplaced(isStale, d.setOfImage, before.GetImages(), after.GetImages(), imagesLinkAlike)
}

// markReplaced marks the set of each message that is new. It reports false if such a message has other links.
func markReplaced[M comparable](isStale []bool, sets []int32, before, after []M, linkAlike func(a, b M) bool) bool {
	for i, message := range after {
		if message == before[i] {
			continue
		}
		if !linkAlike(before[i], message) {
			return false
		}
		isStale[sets[i]] = true
	}
	return true
}

func pinsLinkAlike(a, b *pawlv1.Pin) bool {
	return a.GetId() == b.GetId() &&
		a.GetKind() == b.GetKind() &&
		slices.Equal(a.GetAffectedPins(), b.GetAffectedPins())
}

func releasesLinkAlike(a, b *pawlv1.Release) bool {
	return a.GetPinId() == b.GetPinId() &&
		a.GetCluster() == b.GetCluster() &&
		a.GetHub() == b.GetHub() &&
		UmbrellaID(a) == UmbrellaID(b) &&
		chartCatalog(a) == chartCatalog(b)
}

func imagesLinkAlike(a, b *pawlv1.Image) bool {
	return a.GetPinId() == b.GetPinId() &&
		a.GetCluster() == b.GetCluster() &&
		(a.Release == nil) == (b.Release == nil) &&
		a.GetRelease() == b.GetRelease() &&
		imageCatalog(a) == imageCatalog(b)
}

// pinInputs is some pins of an inventory with their releases and images, each in the order of the inventory.
type pinInputs struct {
	pins     []*pawlv1.Pin
	releases []*pawlv1.Release
	images   []*pawlv1.Image
	// positions has the position of each pin in the inventory. It is nil for the whole inventory.
	positions []int
}

func (d *dependents) selectSets(isSelected []bool, inventory *pawlv1.Inventory) pinInputs {
	var selected pinInputs
	for i, set := range d.setOfPin {
		if isSelected[set] {
			selected.pins = append(selected.pins, inventory.GetPins()[i])
			selected.positions = append(selected.positions, i)
		}
	}
	for i, set := range d.setOfRelease {
		if isSelected[set] {
			selected.releases = append(selected.releases, inventory.GetReleases()[i])
		}
	}
	for i, set := range d.setOfImage {
		if isSelected[set] {
			selected.images = append(selected.images, inventory.GetImages()[i])
		}
	}
	return selected
}

// groupsThatReach says of each group whether it is in a stale set, or in the family of a history that has changed.
func (d *dependents) groupsThatReach(isStale []bool, changed historySet, f *Fleet) []bool {
	hasChangedHistory := make([]bool, len(d.familyOfSet))
	for history := range changed {
		hasChangedHistory[d.familyOfHistory[history]] = true
	}
	reaches := make([]bool, len(f.Groups))
	for i, set := range d.setOfPin {
		if isStale[set] || hasChangedHistory[d.familyOfSet[set]] {
			reaches[f.Places[i].Group] = true
		}
	}
	return reaches
}

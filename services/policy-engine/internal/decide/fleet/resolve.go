package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/guards"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
)

// Resolve builds the model of a round.
func Resolve(inputs Inputs, indexes *candidate.Indexes) *Fleet {
	return newBuilder(inputs, indexes).build()
}

// build lists the steps for a whole model. A step that links the pins of different releases must also be allowed for
// in an update: see dependents and pinsAreLinkedAlike.
func (b *builder) build() *Fleet {
	inventory := b.inputs.Inventory
	b.addPins(pinInputs{pins: inventory.GetPins(), releases: inventory.GetReleases(), images: inventory.GetImages()})
	b.followRenames()
	b.addControls()
	b.addApplications()
	b.addPullRequests()
	b.addReleaseHistories()
	b.markHiddenReverts()
	b.addGroups()
	b.checkGuards()
	b.checkMemberGuards()
	return b.fleet
}

// builder has the lookup tables that are needed only to build a Fleet, or to update it.
type builder struct {
	inputs  Inputs
	fleet   *Fleet
	indexes *candidate.Indexes
	// validUntil is when the clock alone may change the model. It is zero for never.
	validUntil time.Time
	// policyDependsOnSize is true if some rule or freeze matches on the size of an update.
	policyDependsOnSize bool
	// clusters and zones are by cluster name, and calendars by window name.
	clusters  map[string]*pawlv1.Cluster
	zones     map[string]*time.Location
	calendars map[string]*schedule.Calendar
	windows   map[windowKey]*Window
	// partlyKnown has the clusters that may have releases which the inventory lacks.
	partlyKnown []*pawlv1.Cluster
	// renders is set only while pins are built.
	renders map[*pawlv1.Release]*Render
	// positions has the place of each recent commit on its branch, by the name of the repository.
	positions map[string]map[string]int
	// subjects has every member as the matches of pawl.yaml see it. It is empty if no repository has that file.
	subjects      []policy.Subject
	hasPolicyFile bool
	// marks says where the problems and the subjects of each pin start, and lastly where those of the last pin end.
	marks []mark
	// proposed has the versions in each repository's pull requests.
	proposed map[*Repository]map[Topic][]*Proposed
	// renamed has the suspensions that have followed a rename, by the object that they now hold.
	renamed map[renames.Object]string
}

type mark struct{ problems, subjects int32 }

func (b *builder) addMark() {
	b.marks = append(b.marks, mark{problems: int32(len(b.fleet.Problems)), subjects: int32(len(b.subjects))})
}

func newBuilder(inputs Inputs, indexes *candidate.Indexes) *builder {
	inventory := inputs.Inventory
	b := &builder{
		inputs:    inputs,
		indexes:   indexes,
		clusters:  map[string]*pawlv1.Cluster{},
		zones:     map[string]*time.Location{},
		calendars: map[string]*schedule.Calendar{},
		positions: map[string]map[string]int{},
		windows:   map[windowKey]*Window{},
		proposed:  map[*Repository]map[Topic][]*Proposed{},

		hasPolicyFile: len(inventory.GetPolicyFile()) > 0 || len(inventory.GetMembers()) > 0,
	}
	file, problems := policy.ParseFile(inventory.GetPolicyFile())
	root := &Repository{ID: inputs.RepositoryID, InGit: inputs.InGit, HistoryError: inputs.History.GetError()}
	b.fleet = &Fleet{
		Inputs:     inputs,
		Policy:     file,
		Repository: root,
		members:    map[*ReleaseHistory][]*Member{},
	}
	if file == nil {
		b.fleet.Repository.PolicyError = problems[0]
		b.fleet.Repository.RollbackError = problems[0]
	} else {
		b.policyDependsOnSize = dependsOnSize(file)
	}
	b.addRepositories()
	b.indexClusters()
	return b
}

func (b *builder) indexClusters() {
	inventory := b.inputs.Inventory
	b.partlyKnown = nil
	for _, cluster := range inventory.GetClusters() {
		b.clusters[cluster.GetName()] = cluster
	}
	for _, cluster := range slices.Concat(inventory.GetClusters(), inventory.GetOmitted().GetClusters()) {
		if cluster.GetIncomplete() != nil || cluster.GetOtherRevision() != "" {
			b.partlyKnown = append(b.partlyKnown, cluster)
		}
	}
}

func dependsOnSize(file *policy.File) bool {
	return slices.ContainsFunc(file.Guards(nil), func(guard policy.Guard) bool { return len(guard.Match.Update) > 0 })
}

func (b *builder) report(problems ...*pawlv1.Problem) {
	b.fleet.Problems = append(b.fleet.Problems, problems...)
}

// addPins builds some pins, and links them to each other.
func (b *builder) addPins(from pinInputs) {
	releases := make(map[string][]*pawlv1.Release, len(from.releases))
	for _, release := range from.releases {
		releases[release.GetPinId()] = append(releases[release.GetPinId()], release)
	}
	images := make(map[string][]*pawlv1.Image, len(from.images))
	for _, image := range from.images {
		images[image.GetPinId()] = append(images[image.GetPinId()], image)
	}
	b.fleet.pinsByID = make(map[string]*Pin, len(from.pins))
	b.fleet.renders = make(map[*Member]*Render, len(from.pins))
	b.renders = make(map[*pawlv1.Release]*Render, len(from.releases))
	for _, spec := range from.pins {
		b.addMark()
		var pin *Pin
		if spec.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE {
			pin = b.imagePin(spec, images[spec.GetId()])
		} else {
			pin = b.chartPin(spec, releases[spec.GetId()], images[spec.GetId()])
		}
		b.addPin(pin)
	}
	b.addMark()
	b.linkUmbrellas(from.releases)
	b.linkAffectedPins()
	b.renders = nil
}

func (b *builder) chartPin(spec *pawlv1.Pin, releases []*pawlv1.Release, images []*pawlv1.Image) *Pin {
	pin := &Pin{Spec: spec}
	for _, image := range images {
		if m := b.imageMember(image); m.IsManaged {
			pin.ImagesAtVersion = append(pin.ImagesAtVersion, m)
		} else {
			delete(b.fleet.renders, m)
		}
	}
	for _, release := range releases {
		pin.Members = append(pin.Members, b.chartMember(release, spec))
	}
	pin.choosePrimary(func(m *Member) bool { return !m.Follows })
	pin.Kind = candidate.NewChart(spec, pin.Primary().Format, pin.Primary().Index)
	return pin
}

func (b *builder) imagePin(spec *pawlv1.Pin, images []*pawlv1.Image) *Pin {
	pin := &Pin{Spec: spec}
	for _, image := range images {
		pin.Members = append(pin.Members, b.imageMember(image))
	}
	pin.choosePrimary(func(m *Member) bool { return m.IsManaged })
	primary := pin.Primary()
	pin.Kind = candidate.NewImage(spec, primary.Image, primary.Index, primary.WidestSettings())
	return pin
}

func (b *builder) addPin(pin *Pin) {
	pin.Repository = b.fleet.RepositoryOf(pin.Spec.GetLocation().GetFile())
	pin.IsManaged = slices.ContainsFunc(pin.Members, func(m *Member) bool { return m.IsManaged })
	pin.External = pin.Spec.GetExternal()
	if pin.IsDirect() && pin.External == "" && !slices.ContainsFunc(pin.Members, (*Member).asksForDirectUpdates) {
		pin.External = "it is in the cluster and not in git; with delivery: cluster Pawl patches it there"
	}
	for _, m := range pin.Members {
		m.Pin = pin
		if m.IsRendered && pin.IsManaged {
			b.fleet.renders[m].addInput(m)
		}
	}
	pin.Step = newStep(pin)
	b.fleet.Pins = append(b.fleet.Pins, pin)
	b.fleet.pinsByID[pin.ID()] = pin
}

func (b *builder) linkAffectedPins() {
	for _, pin := range b.fleet.Pins {
		for _, id := range pin.Spec.GetAffectedPins() {
			if other := b.fleet.Pin(id); other != pin {
				pin.Affected = append(pin.Affected, other)
			}
		}
	}
}

// checkGuards reports the matches of pawl.yaml that select nothing. An error among them stops every pin, as any error
// in that file does.
func (b *builder) checkGuards() {
	f := b.fleet
	if f.Policy == nil {
		return
	}
	matchable := guards.Fleet{Inventory: b.inputs.Inventory, Subjects: b.subjects}
	b.addMismatches(f.Policy, matchable, f.Repositories...)
}

// expireAt notes a time at which the model changes. A time that has passed does not count.
func (b *builder) expireAt(moment time.Time) {
	if moment.After(b.inputs.Now) {
		b.validUntil = schedule.Earlier(b.validUntil, moment)
	}
}

// addMismatches reports the problems of a pawl.yaml's matches, and lets each error stop some repositories.
func (b *builder) addMismatches(file *policy.File, matchable guards.Fleet, stopped ...*Repository) {
	f := b.fleet
	for _, guard := range file.Guards(nil) {
		b.expireAt(guard.Ends)
	}
	for _, mismatch := range guards.Check(file, b.inputs.Defaults, matchable, b.inputs.Now) {
		b.report(mismatch.Problem)
		if mismatch.GetSeverity() != pawlv1.Severity_SEVERITY_ERROR {
			continue
		}
		f.ValidUntil = schedule.Earlier(f.ValidUntil, mismatch.Ends)
		for _, repository := range stopped {
			repository.PolicyError = cmp.Or(repository.PolicyError, mismatch.Problem)
			if mismatch.GovernsRollback {
				repository.RollbackError = cmp.Or(repository.RollbackError, mismatch.Problem)
			}
		}
	}
}

// ChartResolver resolves the charts of single releases, for a command that needs only a few of them.
// The members that it makes have no Pin and no History.
type ChartResolver struct {
	builder *builder
	pins    map[string]*pawlv1.Pin
}

// NewChartResolver returns a resolver for the releases of the inputs' inventory.
func NewChartResolver(inputs Inputs) *ChartResolver {
	resolver := &ChartResolver{builder: newBuilder(inputs, candidate.NewIndexes(nil)), pins: map[string]*pawlv1.Pin{}}
	resolver.builder.renders = map[*pawlv1.Release]*Render{}
	resolver.builder.fleet.renders = map[*Member]*Render{}
	for _, pin := range inputs.Inventory.GetPins() {
		resolver.pins[pin.GetId()] = pin
	}
	return resolver
}

// Resolve returns the render of a release. Its Chart is the resolved member.
func (r *ChartResolver) Resolve(release *pawlv1.Release) *Render {
	r.builder.chartMember(release, r.pins[release.GetPinId()])
	return r.builder.renders[release]
}

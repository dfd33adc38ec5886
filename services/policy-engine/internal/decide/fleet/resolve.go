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

// Resolve builds the model of a round. memo may be nil.
func Resolve(inputs Inputs, indexes *candidate.Indexes, memo *Memo) *Fleet {
	b := newBuilder(inputs, indexes)
	b.memo = memo
	memo.startRound(inputs)
	b.addPins()
	memo.endRound()
	b.linkUmbrellas()
	b.linkAffectedPins()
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

// builder has the lookup tables that are needed only while a Fleet is built.
type builder struct {
	inputs  Inputs
	fleet   *Fleet
	indexes *candidate.Indexes
	memo    *Memo
	// policyDependsOnSize is true if some rule or freeze matches on the size of an update.
	policyDependsOnSize bool
	// clusters and zones are by cluster name, and calendars by window name.
	clusters  map[string]*pawlv1.Cluster
	zones     map[string]*time.Location
	calendars map[string]*schedule.Calendar
	windows   map[windowKey]*Window
	// partlyKnown has the clusters that may have releases which the inventory lacks.
	partlyKnown []*pawlv1.Cluster
	renders     map[*pawlv1.Release]*Render
	// positions has the place of each recent commit on its branch, by the name of the repository.
	positions map[string]map[string]int
	// subjects has every member as the matches of pawl.yaml see it.
	subjects []policy.Subject
	// renamed has the suspensions that have followed a rename, by the object that they now hold.
	renamed map[renames.Object]string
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
		renders:   make(map[*pawlv1.Release]*Render, len(inventory.GetReleases())),
	}
	file, problems := policy.ParseFile(inventory.GetPolicyFile())
	root := &Repository{ID: inputs.RepositoryID, InGit: inputs.InGit, HistoryError: inputs.History.GetError()}
	b.fleet = &Fleet{
		Inputs:     inputs,
		Policy:     file,
		Repository: root,
		pinsByID:   make(map[string]*Pin, len(inventory.GetPins())),
		renders:    make(map[*Member]*Render, len(inventory.GetPins())),
		members:    map[*ReleaseHistory][]*Member{},
	}
	if file == nil {
		b.fleet.Repository.PolicyError = problems[0]
		b.fleet.Repository.RollbackError = problems[0]
	} else {
		b.policyDependsOnSize = dependsOnSize(file)
	}
	b.addRepositories()
	for _, cluster := range inventory.GetClusters() {
		b.clusters[cluster.GetName()] = cluster
	}
	for _, cluster := range slices.Concat(inventory.GetClusters(), inventory.GetOmitted().GetClusters()) {
		if cluster.GetIncomplete() != nil || cluster.GetOtherRevision() != "" {
			b.partlyKnown = append(b.partlyKnown, cluster)
		}
	}
	return b
}

func dependsOnSize(file *policy.File) bool {
	return slices.ContainsFunc(file.Guards(nil), func(guard policy.Guard) bool { return len(guard.Match.Update) > 0 })
}

func (b *builder) report(problems ...*pawlv1.Problem) {
	b.fleet.Problems = append(b.fleet.Problems, problems...)
}

func (b *builder) addPins() {
	inventory := b.inputs.Inventory
	releases := make(map[string][]*pawlv1.Release, len(inventory.GetReleases()))
	for _, release := range inventory.GetReleases() {
		releases[release.GetPinId()] = append(releases[release.GetPinId()], release)
	}
	images := make(map[string][]*pawlv1.Image, len(inventory.GetImages()))
	for _, image := range inventory.GetImages() {
		images[image.GetPinId()] = append(images[image.GetPinId()], image)
	}
	b.subjects = make([]policy.Subject, 0, len(inventory.GetReleases())+len(inventory.GetImages()))
	for _, spec := range inventory.GetPins() {
		var pin *Pin
		if spec.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE {
			pin = b.imagePin(spec, images[spec.GetId()])
		} else {
			pin = b.chartPin(spec, releases[spec.GetId()], images[spec.GetId()])
		}
		b.addPin(pin)
	}
}

func (b *builder) chartPin(spec *pawlv1.Pin, releases []*pawlv1.Release, images []*pawlv1.Image) *Pin {
	pin := &Pin{Spec: spec}
	for _, image := range images {
		if m := b.imageMember(image); m.IsManaged {
			pin.ImagesAtVersion = append(pin.ImagesAtVersion, m)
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
	b.addMismatches(guards.Check(f.Policy, b.inputs.Defaults, matchable, b.inputs.Now), f.Repositories...)
}

// addMismatches reports the problems of a pawl.yaml's matches, and lets each error stop some repositories.
func (b *builder) addMismatches(mismatches []guards.Mismatch, stopped ...*Repository) {
	f := b.fleet
	for _, mismatch := range mismatches {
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

package decide

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// Inputs is everything that a round is decided on.
type Inputs struct {
	fleet.Inputs
	// Preflights is nil to decide by version numbers alone.
	Preflights assess.Preflights
	// Files is nil to look for no fixes.
	Files fix.Files
	// Adopt decides only the floating pins, for which exact version they are to get.
	Adopt bool
	// Cache is nil to decide every pin afresh.
	Cache *Cache
}

// Round is some decided pins, and the fleet that they are part of.
type Round struct {
	Fleet *fleet.Fleet
	// Pins has the decided pins, and Groups has the same pins by evaluation group.
	Pins   []*Decided
	Groups [][]*Decided
	// evaluationGroups is in the order of Groups.
	evaluationGroups []fleet.EvaluationGroup
	// wasSettledBeforeFixes is true if the fixes have been looked for, and no pin was pending until then.
	wasSettledBeforeFixes bool
	// IsPartial is true if only a selection of the pins was decided, and IsAdoption if Inputs.Adopt was set.
	IsPartial, IsAdoption bool
	// History and Gates answer further questions at the time of the round.
	History *history.Reader
	Gates   *gate.Evaluator
	// ReadsAllPullRequests is true if a rollback depends on the pull requests of every repository.
	ReadsAllPullRequests bool
	// Whole is the round that Within has taken this round from, or nil.
	Whole *Round
}

// Decided is a pin with its result.
type Decided struct {
	Pin *fleet.Pin
	*Result
	// idleResult is the result that the pin came with, if that result is idle.
	idleResult *Result

	// Fix is what an edit of the values can do for a version that the pin cannot take as it is. It may be nil.
	Fix *pawlv1.Fix
	// FixRoute is the decision about the pull request for a fix. It is nil if the fix is not to have one.
	FixRoute *RouteDecision
	// FixObstacle says why a fix that deserves a pull request has none, if a forge could have one.
	FixObstacle string
	// AwaitsFix is true while an answer that the fix needs is still to come. IsFixUnknown is true then too, and also
	// after a transient error.
	AwaitsFix, IsFixUnknown bool
}

// Resolve returns the model of the inputs, for a caller that decides nothing.
func Resolve(inputs Inputs) *fleet.Fleet {
	return fleet.Resolve(inputs.Inputs, candidate.NewIndexes(nil))
}

// All decides every pin. The round has the pins in the order of the inventory.
func All(inputs Inputs) *Round {
	if inputs.Adopt {
		return adoptAll(Resolve(inputs))
	}
	cache := inputs.Cache
	f := cache.resolve(inputs)
	round := newRound(f)
	now := round.clock()
	round.addAllGroups(func(position int) []Result {
		return cache.decideGroupAt(position, f, now, inputs.Preflights)
	})
	addFixes(round, inputs, cache)
	cache.endRound(inputs.History == nil && round.readsHistory())
	return round
}

// Selected decides the pins of some releases or workloads, and the pins that must be decided with those.
func Selected(inputs Inputs, selection fleet.Selection) *Round {
	f := Resolve(inputs)
	round := newRound(f)
	round.IsPartial = true
	isSelected := func(pin *fleet.Pin) bool { return slices.ContainsFunc(pin.Members, selection.Has) }
	for _, group := range f.Groups {
		if slices.ContainsFunc(group.Pins, isSelected) {
			results := decideGroup(newGroupInput(f, group, inputs.Preflights), round.clock(), inputs.Preflights)
			round.addGroup(group, results)
		}
	}
	round.Pins = slices.Concat(round.Groups...)
	addFixes(round, inputs, nil)
	return round
}

func newRound(f *fleet.Fleet) *Round {
	reader := history.NewReader(f.Inputs.Now)
	return &Round{Fleet: f, History: reader, Gates: gate.NewEvaluator(f.Inputs.Now, reader)}
}

func (r *Round) clock() clock {
	now := r.Fleet.Inputs.Now
	return clock{time: now, timestamp: timestamppb.New(now), history: r.History, gates: r.Gates}
}

func (r *Round) addGroup(evaluated fleet.EvaluationGroup, results []Result) {
	group := make([]*Decided, len(evaluated.Pins))
	for i, pin := range evaluated.Pins {
		group[i] = &Decided{Pin: pin, Result: &results[i]}
	}
	r.Groups = append(r.Groups, group)
	r.evaluationGroups = append(r.evaluationGroups, evaluated)
}

// addAllGroups adds every group of the fleet, with a few large allocations in place of several for each pin.
func (r *Round) addAllGroups(resultsAt func(position int) []Result) {
	f := r.Fleet
	r.evaluationGroups = f.Groups
	r.Groups = make([][]*Decided, len(f.Groups))
	decided := make([]Decided, 0, len(f.Pins))
	pointers := make([]*Decided, 0, len(f.Pins))
	for position, group := range f.Groups {
		results := resultsAt(position)
		start := len(pointers)
		for i, pin := range group.Pins {
			decided = append(decided, Decided{Pin: pin, Result: &results[i]})
			added := &decided[len(decided)-1]
			if added.isIdle {
				added.idleResult = added.Result
			}
			pointers = append(pointers, added)
		}
		r.Groups[position] = slices.Clip(pointers[start:])
	}
	r.Pins = lists.Map(f.Places, func(place fleet.Place) *Decided { return r.Groups[place.Group][place.Pin] })
}

// inOrderOf returns the results for some pins, which must all have been decided.
func (r *Round) inOrderOf(pins []*fleet.Pin) []*Decided {
	byPin := make(map[*fleet.Pin]*Decided, len(pins))
	for _, group := range r.Groups {
		for _, decided := range group {
			byPin[decided.Pin] = decided
		}
	}
	return lists.Map(pins, func(pin *fleet.Pin) *Decided { return byPin[pin] })
}

func (r *Round) readsHistory() bool {
	return slices.ContainsFunc(r.ActivePins(), func(decided *Decided) bool { return len(decided.History) > 0 })
}

func (r *Round) hasPendingPin() bool {
	return slices.ContainsFunc(r.ActivePins(), func(decided *Decided) bool { return decided.IsPending })
}

// Needs returns what the decided pins need to be fetched.
func (r *Round) Needs() Needs {
	dependencies := lists.Map(r.ActivePins(), func(decided *Decided) Dependencies { return decided.Dependencies })
	isPending := r.hasPendingPin()
	needs := NeedsOf(dependencies, isPending)
	needs.AwaitsOnlyEdits = isPending && r.wasSettledBeforeFixes
	needs.AwaitsFixes = slices.ContainsFunc(r.ActivePins(), func(decided *Decided) bool { return decided.AwaitsFix })
	return needs
}

// Inspection repeats single steps of the pipeline for a decided pin, in order to explain its decision.
type Inspection struct{ in pinInput }

// Inspect returns the inspection of a pin that has candidates, on one route.
func (r *Round) Inspect(pin *fleet.Pin, route fleet.Route) Inspection {
	return Inspection{pinInput{
		environment: environment{history: r.History, gates: r.Gates},
		pin:         pin,
		peers:       peersOf(r.Gates, pin),
		progressOf:  func(*fleet.Pin) progress { return progress{filter: routeFilter{route: route}} },
	}}
}

// Objection says what the policy or a quarantine has against a candidate, or returns "".
func (i Inspection) Objection(version *candidate.Version) string {
	return objectionTo(i.in, version).reason
}

// WhyLater completes a sentence about a candidate that outranks the target, has no objection and has not been tried.
func (i Inspection) WhyLater(newer, target *candidate.Version) string {
	timed := func(version *candidate.Version) timedVersion {
		return timedVersion{version: version, timing: i.Timing(version)}
	}
	return whyLater(i.in.pin, i.in.step(), timed(newer), timed(target))
}

// Timing returns when the gates let a candidate that has no objection be committed.
func (i Inspection) Timing(version *candidate.Version) gate.Timing { return timingOf(i.in, version) }

package preflight

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// The current version runs, so whatever it needs in order to render, the cluster has. Pawl therefore makes up
// placeholders until that version renders, and gives the candidate the same ones. Nothing shows that the cluster
// has a value that only the candidate needs, so no placeholder is made for that.

// sides returns the current version, if there is one, and the candidate.
func (r *run) sides() []*side {
	if r.old == nil {
		return []*side{r.new}
	}
	return []*side{r.old, r.new}
}

func (r *run) assume(assumed assumptions) {
	r.assumed = assumed
	for _, s := range r.sides() {
		s.values = assumed.valuesFor(s)
	}
}

// allValues returns a side's values laid over its chart's defaults.
func (r *run) allValues(s *side) manifest.Value {
	r.Starting(s.stage)
	prepared, err := s.chart.With(s.values.Map())
	if err != nil {
		return s.values
	}
	return manifest.Value{Raw: prepared.Values()}
}

// fillUnknownInputs looks for assumptions under which both versions render.
func (r *run) fillUnknownInputs() {
	first := r.sides()[0]
	if first.err != nil && !r.fill(first, true) {
		return
	}
	if r.old == nil || r.new.err == nil {
		return
	}
	r.assumeRequiredBySchema()
	if r.new.err != nil {
		r.fill(r.new, false)
	}
}

// assumeRequiredBySchema adds what the current version's schema requires, which its templates may do without.
func (r *run) assumeRequiredBySchema() {
	violations, _ := r.violations(r.old)
	assumed := r.assumed
	for _, v := range violations {
		if v.IsMissing && r.old.mayGet(v.Path) {
			assumed = assumed.withValue(assumedValue{at: v.Path, content: placeholderFor(v.Path)})
		}
	}
	if len(assumed.values) > len(r.assumed.values) {
		r.adopt(assumed, r.assumed)
	}
}

// adopt renders both versions under new assumptions, and goes back if the current version fails under them.
func (r *run) adopt(assumed, fallback assumptions) bool {
	r.assume(assumed)
	r.renderSide(r.old)
	isAdopted := r.old == nil || r.old.err == nil
	if !isAdopted {
		r.assume(fallback)
		r.renderSide(r.old)
	}
	if r.learnAPIs() {
		r.renderSide(r.old)
	}
	r.renderSide(r.new)
	return isAdopted
}

// fill searches for assumptions under which a side renders, and adopts them. Unless mayAddValues is true, it only
// varies what is made up already, and what the cluster is taken to have.
func (r *run) fill(s *side, mayAddValues bool) bool {
	if s.unusable != nil {
		return false
	}
	start := r.assumed
	before := *s
	search := &placeholderSearch{
		run: r, side: s, mayAddValues: mayAddValues, renders: probeBudget(s.chart), seen: map[string]bool{},
		knownObjects: len(start.objects),
	}
	found, isFound := search.from(start)
	if !isFound && mayAddValues && len(start.values) > 0 {
		// The chart may refuse every content that was tried at a targetPath, and accept none at all.
		clear(search.seen)
		search.renders = probeBudget(s.chart)
		found, isFound = search.from(assumptions{})
	}
	if !isFound {
		r.assume(start)
		*s = before
		return false
	}
	found = search.withoutNeedless(found, start)
	if s == r.old {
		search.findAlternatives(found, start)
	}
	return r.adopt(found, start)
}

// placeholderSearch goes depth first. A change that leads to a failure not seen before counts as progress.
type placeholderSearch struct {
	*run
	side         *side
	mayAddValues bool
	// renders is how many are left.
	renders int
	seen    map[string]bool
	sources *sourceIndex
	// knownObjects is how many objects were assumed before the search.
	knownObjects int
	// excluded has the values that get no placeholder.
	excluded []path
}

func (p *placeholderSearch) try(assumed assumptions) error {
	p.renders--
	p.assume(assumed)
	p.notFound = nil
	p.renderSide(p.side)
	return p.side.err
}

func (p *placeholderSearch) from(assumed assumptions) (assumptions, bool) {
	if p.renders <= 0 {
		return assumed, false
	}
	failure := p.try(assumed)
	if failure == nil {
		return assumed, !p.assumesNewObject(assumed)
	}
	if p.seen[failure.Error()] {
		return assumed, false
	}
	p.seen[failure.Error()] = true
	for _, next := range p.changesFor(failure, assumed) {
		if found, isFound := p.from(next); isFound {
			return found, true
		}
	}
	return assumed, false
}

// assumesNewObject reports whether the latest render has found an object that only the candidate creates.
// The cluster cannot have that object yet.
func (p *placeholderSearch) assumesNewObject(assumed assumptions) bool {
	if p.side != p.new || p.old == nil && p.GetCurrent() != nil {
		return false
	}
	added := assumed.objects[min(p.knownObjects, len(assumed.objects)):]
	return slices.ContainsFunc(added, func(o assumedObject) bool {
		return o.isIn(p.new.final, p.parser.Namespace) && !o.isIn(p.before(), p.parser.Namespace)
	})
}

// withoutNeedless drops what the search has added on its way and the render can do without.
func (p *placeholderSearch) withoutNeedless(found, start assumptions) assumptions {
	for _, value := range slices.Backward(found.values) {
		fewer := found.withoutValue(value.at)
		if !start.hasValue(value.at) && p.renders > 0 && p.try(fewer) == nil {
			found = fewer
		}
	}
	return found
}

// changesFor returns what might mend a failure, the likeliest first.
func (p *placeholderSearch) changesFor(failure error, assumed assumptions) []assumptions {
	values := p.allValues(p.side)
	var found suspects
	if p.side.GetHasUnknownValues() || len(p.side.GetUnknownTargets())+len(p.side.GetStandIns()) > 0 {
		if p.sources == nil {
			p.sources = indexSources(p.side.chart)
		}
		found = p.sources.suspectsOf(failure, values)
	}
	direct, directLater := p.valueChanges(assumed, found.direct, values)
	nearby, nearbyLater := p.valueChanges(assumed, found.nearby, values)
	return slices.Concat(
		p.missingMaps(failure, assumed, found.direct, values), direct, p.clusterChanges(assumed, values), nearby,
		directLater, p.standInChanges(assumed), nearbyLater,
	)
}

var readsNil = regexp.MustCompile(`nil pointer evaluating|index of (untyped )?nil`)

// missingMaps is for a template that reads a key of a map that is not there. An empty map assumes the least.
func (p *placeholderSearch) missingMaps(failure error, assumed assumptions, paths []path, values manifest.Value) []assumptions {
	if !p.mayAddValues || !readsNil.MatchString(failure.Error()) {
		return nil
	}
	var changes []assumptions
	for _, at := range paths {
		parent := at[:max(len(at)-1, 0)]
		if values.Get(parent...).Raw == nil && p.side.mayGet(parent) && p.mayChange(assumed, parent, values) {
			changes = append(changes, assumed.withValue(assumedValue{at: parent, content: manifest.Value{Raw: manifest.Map{}}}))
		}
	}
	return changes
}

// valueChanges returns the likeliest content for each path and then for all at once, and apart from those the other contents.
func (p *placeholderSearch) valueChanges(assumed assumptions, paths []path, values manifest.Value) (first, later []assumptions) {
	all := assumed
	for i, at := range paths {
		if !p.mayChange(assumed, at, values) || slices.ContainsFunc(paths[:i], func(other path) bool { return slices.Equal(other, at) }) {
			continue
		}
		isStandIn := p.side.hasStandIn(at)
		now := values.Get(at...)
		for j, content := range contentsFor(at, now, isStandIn) {
			value := assumedValue{at: at, content: manifest.Value{Raw: content}, isStandIn: isStandIn}
			if j > 0 || mayTurnOffPart(at, now) {
				later = append(later, assumed.withValue(value))
				continue
			}
			first = append(first, assumed.withValue(value))
			all = all.withValue(value)
		}
	}
	if len(first) > 1 {
		first = append(first, all)
	}
	return first, later
}

func (p *placeholderSearch) mayChange(assumed assumptions, at path, values manifest.Value) bool {
	if slices.ContainsFunc(p.excluded, at.isWithin) {
		return false
	}
	isMadeUp := p.side.hasStandIn(at) || assumed.isPlaceholder(at)
	return hasRoomFor(at, values) && (isMadeUp || p.mayAddValues && p.side.mayGet(at))
}

// mayTurnOffPart is true for a value that has a text already, and for one like existingClaim. A placeholder there
// may keep the chart from making an object, whose loss would then go unseen.
func mayTurnOffPart(at path, now manifest.Value) bool {
	content, _ := now.Raw.(string)
	return content != "" || strings.HasPrefix(at[len(at)-1], "existing")
}

// contentsFor returns JSON values to try in the place of one. It never turns a switch off, nor empties anything.
func contentsFor(at path, now manifest.Value, keepsType bool) []any {
	placeholder := placeholderFor(at).Raw
	texts := []any{placeholder}
	numbers := []any{}
	for _, guess := range guesses {
		texts = append(texts, guess.text)
		numbers = append(numbers, guess.number)
	}
	collections := []any{[]any{placeholder}, manifest.Map{"name": placeholder}, []any{manifest.Map{"name": placeholder}}}
	switch content := now.Raw.(type) {
	case bool:
		if !content {
			return []any{true}
		}
	case float64:
		return numbers
	case string:
		if keepsType || content == "" {
			return texts
		}
		return slices.Concat(texts, collections, numbers[:1])
	default:
		if now.Raw == nil {
			return slices.Concat(texts[:1], collections, numbers[:1], texts[1:])
		}
		if now.Pruned().Raw == nil {
			return collections
		}
	}
	return nil
}

// standInChanges gives all the stand-ins other contents at once: the chart's defaults, then guesses.
func (p *placeholderSearch) standInChanges(assumed assumptions) []assumptions {
	standIns := slices.DeleteFunc(path{}.leaves(p.side.given), func(at path) bool { return !p.side.hasStandIn(at) })
	var changes []assumptions
	for _, content := range otherContents(p.side) {
		change := assumed
		for _, at := range standIns {
			change = change.withValue(assumedValue{at: at, content: content(at), isStandIn: true})
		}
		if len(standIns) > 0 {
			changes = append(changes, change)
		}
	}
	return changes
}

// clusterChanges gives the cluster an object that the render did not find, the last one first, or the APIs that it asks for.
func (p *placeholderSearch) clusterChanges(assumed assumptions, values manifest.Value) []assumptions {
	var changes []assumptions
	for _, name := range slices.Backward(p.notFound) {
		object := assumedObject{objectName: name, data: helm.Values{}}
		if !p.mayAddValues {
			changes = append(changes, assumed.withObject(object))
			continue
		}
		object.data = dataFor(name, p.side, values)
		annotated := object
		annotated.annotations = annotationsFor(p.side.chart)
		changes = append(changes, assumed.withObject(object), assumed.withObject(annotated))
	}
	asked := slices.DeleteFunc(apisAskedFor(p.side.chart), func(api string) bool { return slices.Contains(p.apis, api) })
	if len(asked) > 0 && assumed.apis == nil {
		assumed.apis = asked
		changes = append(changes, assumed)
	}
	return changes
}

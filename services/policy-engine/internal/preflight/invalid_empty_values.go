package preflight

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// This file finds the refusals that are due to a value that is empty in git, and that an unknown input may set.

// plausibleNumber is valid as a port, as a count and as a size.
const plausibleNumber float64 = 8080

// valueReferencePattern captures the keys of a value that a template reads by its whole path.
var valueReferencePattern = regexp.MustCompile(`\.Values\.(\w+(?:\.\w+)*)`)

// filling is a content for an empty value.
type filling struct {
	at      path
	content any
}

// emptyValueSearch fills the candidate's empty values, to see which of them mend an object. A chart may have hundreds,
// so the search fills many at once, and halves a group that mends the object or fails to render.
type emptyValueSearch struct {
	// run is a copy with its own budget of probes, so that the search takes none from the checks.
	run *run
	// values returns the candidate's values with the chart's defaults.
	values func() manifest.Value
	groups func() [][]filling
	// renders is keyed by the fillings. A render that has failed is nil.
	renders map[string]manifest.Set
}

func (r *run) newEmptyValueSearch() *emptyValueSearch {
	search := &emptyValueSearch{run: new(*r), renders: map[string]manifest.Set{}}
	search.run.resetProbes(normalProbeShare)
	search.values = sync.OnceValue(func() manifest.Value { return r.valuesWithDefaults(r.candidate) })
	search.groups = sync.OnceValue(search.listFillings)
	return search
}

// doubtAbout returns a doubt that names the empty values that mend a refused object, or "" if none does.
func (e *emptyValueSearch) doubtAbout(object *manifest.Object, isMended func(*manifest.Object) bool) string {
	input := e.run.candidate.input
	if !input.GetHasUnknownValues() && len(input.GetUnknownTargets()) == 0 {
		return ""
	}
	isFaulty := func(other *manifest.Object) bool { return !isMended(other) }
	try := func(group []filling) (mends, renders bool) {
		counterparts := e.run.counterpartsOf(object, e.render(group))
		renders = len(counterparts) > 0
		return renders && !slices.ContainsFunc(counterparts, isFaulty), renders
	}
	for _, group := range e.groups() {
		if needed := findMending(group, try); len(needed) > 0 {
			names := lists.Map(needed, func(f filling) string { return f.at.format(e.values()) })
			return fmt.Sprintf("an unknown input sets %s; supply that input with assume in pawl.yaml",
				text.List(names, 5))
		}
	}
	return ""
}

// fillingTest reports whether some fillings mend an object, and whether the object is rendered with them at all.
type fillingTest func([]filling) (mends, renders bool)

// findMending returns the fillings of a group that it takes to mend an object, or nil.
func findMending(group []filling, try fillingTest) []filling {
	if len(group) == 0 {
		return nil
	}
	mends, renders := try(group)
	if mends {
		return keepNeeded(group, nil, try)
	}
	if renders || len(group) == 1 {
		return nil
	}
	if needed := findMending(group[:len(group)/2], try); needed != nil {
		return needed
	}
	return findMending(group[len(group)/2:], try)
}

// keepNeeded drops the needless fillings from a group that, together with some others, mends an object.
func keepNeeded(group, others []filling, try fillingTest) []filling {
	if len(group) == 1 {
		return group
	}
	first := group[:len(group)/2]
	second := group[len(group)/2:]
	for _, half := range [][]filling{first, second} {
		if mends, _ := try(slices.Concat(others, half)); mends {
			return keepNeeded(half, others, try)
		}
	}
	first = keepNeeded(first, slices.Concat(others, second), try)
	second = keepNeeded(second, slices.Concat(others, first), try)
	return slices.Concat(first, second)
}

// listFillings returns a group of fillings for each form that an empty value may take.
func (e *emptyValueSearch) listFillings() [][]filling {
	var texts, numbers, namedItems, plainItems []filling
	for _, at := range e.emptyPaths() {
		placeholder := placeholderFor(at).Raw
		named := manifest.Map{"name": placeholder}
		switch e.values().Get(at...).Raw.(type) {
		case manifest.Map:
			namedItems = append(namedItems, filling{at: at, content: named})
		case manifest.List:
			namedItems = append(namedItems, filling{at: at, content: manifest.List{named}})
			plainItems = append(plainItems, filling{at: at, content: manifest.List{placeholder}})
		default:
			texts = append(texts, filling{at: at, content: placeholder})
			numbers = append(numbers, filling{at: at, content: plausibleNumber})
		}
	}
	return [][]filling{texts, numbers, plainItems, namedItems}
}

// emptyPaths returns the empty values that an unknown input may set, with those that only a template mentions.
func (e *emptyValueSearch) emptyPaths() []path {
	s := e.run.candidate
	values := e.values()
	paths := leafPaths(values)
	for _, template := range s.chart.Templates() {
		for _, match := range valueReferencePattern.FindAllStringSubmatch(template.Text, -1) {
			paths = append(paths, strings.Split(match[1], "."))
		}
	}
	slices.SortFunc(paths, slices.Compare)
	return slices.DeleteFunc(slices.CompactFunc(paths, path.equals), func(at path) bool {
		content := values.Get(at...)
		isEmpty := len(at.children(values)) == 0 && content.Pruned().Text() == ""
		return !isEmpty || !at.canBeSetIn(values) || !s.unknownInputMaySet(at)
	})
}

// render returns the candidate's objects with some values filled, or nil if that fails.
func (e *emptyValueSearch) render(group []filling) manifest.Set {
	key := fmt.Sprint(group)
	if objects, isKnown := e.renders[key]; isKnown {
		return objects
	}
	s := e.run.candidate
	values := s.values
	for _, f := range group {
		values = f.at.setIn(e.withDefaultLists(values, f.at), manifest.Value{Raw: f.content})
	}
	objects, err := e.run.probe(s, values)
	if err == nil {
		objects, err = e.run.postRender(s, objects)
	}
	if err != nil {
		objects = nil
	}
	e.renders[key] = objects
	return objects
}

// withDefaultLists copies into values the default list that a path leads through, because Helm does not merge lists.
func (e *emptyValueSearch) withDefaultLists(values manifest.Value, at path) manifest.Value {
	for i := range at {
		if list := e.values().Get(at[:i]...); list.IsList() && !values.Get(at[:i]...).IsList() {
			return at[:i].setIn(values, list)
		}
	}
	return values
}

package preflight

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// nextAssumptions returns the steps that the search can take from some assumptions: each is a change that might fix
// the failure. The likeliest change comes first.
func (p *placeholderSearch) nextAssumptions(failure error, assumed assumptions) []assumptions {
	values := p.run.valuesWithDefaults(p.side)
	var suspected suspects
	if !p.side.hasOnlyKnownValues() {
		if p.templates == nil {
			p.templates = newTemplateIndex(p.side.chart)
		}
		suspected = p.templates.findSuspects(failure, values)
	}
	likelyDirect, otherDirect := p.valueChanges(assumed, suspected.direct, values)
	likelyNearby, otherNearby := p.valueChanges(assumed, suspected.nearby, values)
	return slices.Concat(
		p.emptyMapChanges(failure, assumed, suspected.direct, values),
		likelyDirect,
		p.lookupChanges(assumed, values),
		p.apiChanges(assumed),
		likelyNearby,
		otherDirect,
		p.standInChanges(assumed),
		otherNearby,
	)
}

var nilAccessPattern = regexp.MustCompile(`nil pointer evaluating|index of (untyped )?nil`)

// emptyMapChanges is for a template that reads a key of a map that is not there. An empty map assumes the least.
func (p *placeholderSearch) emptyMapChanges(
	failure error, assumed assumptions, paths []path, values manifest.Value,
) []assumptions {
	if p.mode == varyOnly || !nilAccessPattern.MatchString(failure.Error()) {
		return nil
	}
	var changes []assumptions
	for _, at := range paths {
		parent := at.parent()
		isAbsent := values.Get(parent...).Raw == nil
		if isAbsent && p.side.unknownInputMaySet(parent) && p.mayChange(assumed, parent, values) {
			emptyMap := assumedValue{at: parent, content: manifest.Value{Raw: manifest.Map{}}}
			changes = append(changes, assumed.withValue(emptyMap))
		}
	}
	return changes
}

// valueChanges returns the changes that give contents to some paths. likely gives each path its likeliest content,
// first one path at a time and then all at once. others has the remaining contents.
func (p *placeholderSearch) valueChanges(
	assumed assumptions, paths []path, values manifest.Value,
) (likely, others []assumptions) {
	allAtOnce := assumed
	for i, at := range paths {
		if !p.mayChange(assumed, at, values) || slices.ContainsFunc(paths[:i], at.equals) {
			continue
		}
		isStandIn := p.side.hasStandIn(at)
		existing := values.Get(at...)
		for rank, content := range contentsToTry(at, existing, isStandIn) {
			value := assumedValue{at: at, content: manifest.Value{Raw: content}, isStandIn: isStandIn}
			if rank > 0 || placeholderMayHideObject(at, existing) {
				others = append(others, assumed.withValue(value))
				continue
			}
			likely = append(likely, assumed.withValue(value))
			allAtOnce = allAtOnce.withValue(value)
		}
	}
	if len(likely) > 1 {
		likely = append(likely, allAtOnce)
	}
	return likely, others
}

// mayChange reports whether the search may give a value a made-up content.
func (p *placeholderSearch) mayChange(assumed assumptions, at path, values manifest.Value) bool {
	if slices.ContainsFunc(p.excluded, at.isWithin) || !at.canBeSetIn(values) {
		return false
	}
	if p.side.hasStandIn(at) || assumed.isPlaceholder(at) {
		return true
	}
	return p.mode == addPlaceholders && p.side.unknownInputMaySet(at)
}

// placeholderMayHideObject is true for a value that holds a string already, and for a key such as existingClaim. A
// placeholder there may keep the chart from creating an object, and the loss of that object would then go unseen.
func placeholderMayHideObject(at path, existing manifest.Value) bool {
	return existing.AsString() != "" || strings.HasPrefix(at.lastKey(), "existing")
}

// standInChanges returns changes that each give all the stand-ins other contents at once.
func (p *placeholderSearch) standInChanges(assumed assumptions) []assumptions {
	standIns := slices.DeleteFunc(leafPaths(p.side.knownValues), func(at path) bool { return !p.side.hasStandIn(at) })
	if len(standIns) == 0 {
		return nil
	}
	var changes []assumptions
	for _, contentFor := range standInReplacers(p.side) {
		change := assumed
		for _, at := range standIns {
			change = change.withValue(assumedValue{at: at, content: contentFor(at), isStandIn: true})
		}
		changes = append(changes, change)
	}
	return changes
}

// lookupChanges returns changes that each give the cluster an object that the render has looked up and not found. The
// object of the last lookup comes first.
func (p *placeholderSearch) lookupChanges(assumed assumptions, values manifest.Value) []assumptions {
	var changes []assumptions
	for _, name := range slices.Backward(p.run.failedLookups) {
		object := assumedObject{objectName: name, data: helm.Values{}}
		if p.mode == varyOnly {
			changes = append(changes, assumed.withObject(object))
			continue
		}
		object.data = placeholderData(name, p.side, values)
		annotated := object
		annotated.annotations = placeholderAnnotations(p.side.chart)
		changes = append(changes, assumed.withObject(object), assumed.withObject(annotated))
	}
	return changes
}

// apiChanges returns at most one change, which gives the cluster all the APIs that the chart tests for.
func (p *placeholderSearch) apiChanges(assumed assumptions) []assumptions {
	isKnown := func(api string) bool { return slices.Contains(p.run.apis, api) }
	missing := slices.DeleteFunc(customAPIsTestedBy(p.side.chart), isKnown)
	if len(missing) == 0 || assumed.apis != nil {
		return nil
	}
	assumed.apis = missing
	return []assumptions{assumed}
}

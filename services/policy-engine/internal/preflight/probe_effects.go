package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// effectProber learns what a value does to the current render and to the candidate's render, by varying the value.
type effectProber struct {
	run *run
	// currentValues are the values with which before was rendered.
	currentValues manifest.Value
	// before and after are the output of the current chart and of the candidate.
	before, after manifest.Set
	// removed has the facts that only before has, and added the facts that only after has.
	removed, added manifest.Facts
	// noise has the fields that differ between two renders of one input, and those that never reach the cluster.
	noise map[manifest.Field]bool
	// unchecked counts the values that could not be examined because no probes were left.
	unchecked int
}

// currentVariations are tried on the current chart, in this order.
var currentVariations = []variation{withAlteredValue, withClearedValue}

// newEffectProber compares the candidate's output with before, which is the current chart's output for currentValues.
func (r *run) newEffectProber(currentValues manifest.Value, before manifest.Set) *effectProber {
	p := &effectProber{
		run:           r,
		currentValues: currentValues,
		before:        before,
		after:         r.candidate.chartOutput,
		noise:         map[manifest.Field]bool{},
	}
	p.recordNoise(r.current, currentValues, p.before)
	p.recordNoise(r.candidate, r.candidate.values, p.after)
	p.ignoreFieldsWithoutEffect()
	p.removed, p.added = p.before.Compare(p.after, p.noise)
	return p
}

// recordNoise renders a side a second time if its output may be random, and records the fields that differ.
func (p *effectProber) recordNoise(s *side, values manifest.Value, first manifest.Set) {
	if !s.chart.MayRenderRandomly(s.input.GetValues()) {
		return
	}
	second, err := p.run.probe(s, values)
	if err != nil {
		return
	}
	maps.Copy(p.noise, varyingFields(first, second))
}

// varyingFields returns the fields that differ between two renders of one input.
func varyingFields(first, second manifest.Set) map[manifest.Field]bool {
	fields := map[manifest.Field]bool{}
	varying, _ := first.Compare(second, nil)
	for fact := range varying {
		fields[fact.Field] = true
	}
	return fields
}

// rendersDiffer reports whether the upgrade changes anything but noise.
func (p *effectProber) rendersDiffer() bool {
	return len(p.removed)+len(p.added) > 0
}

// differ reports whether two renders differ in anything but noise.
func (p *effectProber) differ(a, b manifest.Set) bool {
	removed, added := a.Compare(b, p.noise)
	return len(removed)+len(added) > 0
}

// tagPattern captures the number in a tag that withoutRenderedStrings has appended to a value.
var tagPattern = regexp.MustCompile(`(?i)pawl(\d+)z`)

// withoutRenderedStrings drops the paths of the strings that the candidate copies into its output, as those values
// are not lost. It needs only one probe, in which each string has a numbered tag appended.
func (p *effectProber) withoutRenderedStrings(paths []path) []path {
	values := p.run.candidate.values
	hasTags := false
	for i, at := range paths {
		// A string may choose a branch, or have to be one of a few. So only a string that is in the output is tagged.
		if value, isString := values.Get(at...).Raw.(string); isString && p.isInCandidateOutput(value) {
			values = at.setIn(values, manifest.Value{Raw: value + "pawl" + strconv.Itoa(i) + "z"})
			hasTags = true
		}
	}
	if !hasTags {
		return paths
	}

	tagged, _ := p.run.probe(p.run.candidate, values)
	renderedTags := map[string]bool{}
	for fact := range tagged.UnsharedFacts(p.after, p.noise) {
		if !strings.Contains(fact.Line, "pawl") {
			continue
		}
		for _, match := range tagPattern.FindAllStringSubmatch(fact.Line, -1) {
			renderedTags[match[1]] = true
		}
	}
	var rest []path
	for i, at := range paths {
		if !renderedTags[strconv.Itoa(i)] {
			rest = append(rest, at)
		}
	}
	return rest
}

// isInCandidateOutput reports whether the candidate's output has the first line of a string.
func (p *effectProber) isInCandidateOutput(value string) bool {
	firstLine, _, _ := strings.Cut(strings.TrimSpace(value), "\n")
	firstLine = strings.ToLower(strings.TrimSpace(firstLine))
	if firstLine == "" {
		return false
	}
	for fact := range p.after.Facts(p.noise) {
		if strings.Contains(fact.Line, firstLine) {
			return true
		}
	}
	return false
}

// affectsDifference reports whether varying a group of values in the current chart changes any fact that the upgrade
// removes or adds. It is also true if a probe fails, or if one value of the group may hide the effect of another.
func (p *effectProber) affectsDifference(group []path) bool {
	for _, vary := range currentVariations {
		values := p.currentValues
		for _, at := range group {
			values = vary(at, values)
		}
		varied, err := p.run.probe(p.run.current, values)
		if err != nil {
			return true
		}
		caused, prevented := p.before.Compare(varied, p.noise)
		if overlaps(caused, p.removed) || overlaps(prevented, p.added) || p.mayHideAddedFacts(varied, prevented) {
			return true
		}
	}
	return false
}

// mayHideAddedFacts takes the current chart's output with a group of values varied, and the facts that are new in that
// output. One value of the group may have renamed or removed an object, or renamed an item such as a container. A fact
// that another value keeps out is then under another name, or is not rendered at all.
func (p *effectProber) mayHideAddedFacts(varied manifest.Set, prevented manifest.Facts) bool {
	variedIDs := objectIDs(varied)
	beforeIDs := objectIDs(p.before)
	losesObject := slices.ContainsFunc(p.before, func(object *manifest.Object) bool { return !variedIDs[object.ID] })
	namelessPrevented := map[manifest.Fact]bool{}
	for fact := range prevented {
		namelessPrevented[withoutNames(fact)] = true
	}
	for fact := range p.added {
		isInBoth := beforeIDs[fact.Object] && variedIDs[fact.Object]
		mayBeRemoved := losesObject && !isInBoth
		if mayBeRemoved || namelessPrevented[withoutNames(fact)] {
			return true
		}
	}
	return false
}

func objectIDs(objects manifest.Set) map[manifest.ID]bool {
	ids := make(map[manifest.ID]bool, len(objects))
	for _, object := range objects {
		ids[object.ID] = true
	}
	return ids
}

var itemNamePattern = regexp.MustCompile(`\[[^\]]+\]`)

// withoutNames returns a fact without the names of its object and of the items on its path.
func withoutNames(fact manifest.Fact) manifest.Fact {
	fact.Object = manifest.ID{Group: fact.Object.Group, Kind: fact.Object.Kind}
	fact.Path = itemNamePattern.ReplaceAllString(fact.Path, "[]")
	return fact
}

func overlaps(a, b manifest.Facts) bool {
	for fact := range a {
		if b[fact] > 0 {
			return true
		}
	}
	return false
}

// candidateMayRead reports whether varying a value changes the candidate's output. It is also true if that cannot be
// determined.
func (p *effectProber) candidateMayRead(at path) bool {
	candidate := p.run.candidate
	equalsDefault := candidate.defaults().Text(at...) == candidate.values.Text(at...)
	for i, vary := range []variation{withClearedValue, withAlteredValue, withZeroValue} {
		varied, err := p.run.probe(candidate, vary(at, candidate.values))
		if errors.Is(err, errNoProbes) {
			p.unchecked++
			return true
		}
		if err == nil && p.differ(varied, p.after) {
			return true
		}
		// A chart may validate a value that it does not use, so a failure with another content proves nothing.
		// Clearing the value then decides, unless the default is the same and clearing has changed nothing.
		isCleared := i == 0
		if err != nil && (isCleared || equalsDefault) {
			return true
		}
	}
	return false
}

// describeFacts names the first field among some facts, or its object if the whole object comes or goes.
func describeFacts(facts []manifest.Fact) string {
	first := slices.MinFunc(facts, func(a, b manifest.Fact) int {
		return cmp.Or(a.Object.Compare(b.Object), cmp.Compare(a.Path, b.Path))
	})
	if first.Path == ".apiVersion" {
		return first.Object.String()
	}
	description := fmt.Sprintf("%s of %s", first.Path[1:], first.Object)
	if slices.ContainsFunc(facts, func(other manifest.Fact) bool { return other.Field != first.Field }) {
		description += ", and more"
	}
	return description
}

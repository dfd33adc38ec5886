package preflight

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// This file reads a chart's templates to guess which values a failed render was missing. The guesses may be wrong, so
// the placeholder search tries each guess with a render.

// minQuoteLength is the length of the shortest quoted text by which a guard is recognised in an error message.
const minQuoteLength = 6

var (
	actionPattern = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	// locationPattern captures the chart's path, the file and the line in a part of an error such as
	// shop/charts/db/templates/a.yaml:12.
	locationPattern = regexp.MustCompile(`([\w./-]*?)/(templates/[^\s:()"]+):(\d+)`)
	subchartPattern = regexp.MustCompile(`/charts/([^/]+)`)
	guardPattern    = regexp.MustCompile(`\b(required|fail)\b`)
	// quotePattern captures the content of a string literal: in group 1 if it is quoted, and in group 2 if it is raw.
	quotePattern = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"|` + "`([^`]*)`")
	// escapePattern matches the parts of a string literal that do not appear in a message as they are written.
	escapePattern  = regexp.MustCompile(`%\w|\\.`)
	definePattern  = regexp.MustCompile(`^\{\{-? *define +"([^"]+)"`)
	includePattern = regexp.MustCompile(`\b(?:include|template) +"([^"]+)"`)
)

// action is one "{{ ... }}" of a template.
type action struct {
	text string
	file string
	// definedIn is the name of the named template that the action is in, if any.
	definedIn           string
	firstLine, lastLine int
	// previous is nil at the start of a file or of a named template.
	previous *action
}

// isGuard reports whether the action calls required or fail.
func (a *action) isGuard() bool {
	return guardPattern.MatchString(a.text)
}

func (a *action) isInclude() bool {
	return includePattern.MatchString(a.text)
}

// longestQuoteIn returns the length of the longest part of the action's string literals that a message contains.
func (a *action) longestQuoteIn(message string) int {
	longest := 0
	for _, quote := range quotePattern.FindAllStringSubmatch(a.text, -1) {
		for _, part := range escapePattern.Split(quote[1]+quote[2], -1) {
			if strings.Contains(message, part) {
				longest = max(longest, len(part))
			}
		}
	}
	return longest
}

// location is a line of a template that an error message names.
type location struct {
	// chartPath leads from the top chart to the chart that has the file, as in shop/charts/db.
	chartPath string
	file      string
	line      int
}

// locationsIn returns the locations in an error message, the outermost template first.
func locationsIn(message string) []location {
	var locations []location
	for _, match := range locationPattern.FindAllStringSubmatch(message, -1) {
		line, _ := strconv.Atoi(match[3]) // The pattern matches only digits.
		locations = append(locations, location{chartPath: match[1], file: match[2], line: line})
	}
	return locations
}

// valuesScope returns the path of the values of the subchart that has the location. It is empty for the top chart.
func (l location) valuesScope() path {
	var scope path
	for _, match := range subchartPattern.FindAllStringSubmatch(l.chartPath, -1) {
		scope = append(scope, match[1])
	}
	return scope
}

// templateIndex has the actions of the templates of a chart and its subcharts.
type templateIndex struct {
	actions []*action
	// byDefinition has the actions of each named template.
	byDefinition map[string][]*action
}

func newTemplateIndex(chart *helm.Chart) *templateIndex {
	index := &templateIndex{byDefinition: map[string][]*action{}}
	for _, template := range chart.Templates() {
		index.add(template)
	}
	return index
}

func (index *templateIndex) add(template helm.Template) {
	var previous *action
	var definedIn string
	line := 1
	previousStart := 0
	for _, span := range actionPattern.FindAllStringIndex(template.Text, -1) {
		start := span[0]
		line += strings.Count(template.Text[previousStart:start], "\n")
		previousStart = start
		source := template.Text[start:span[1]]
		if match := definePattern.FindStringSubmatch(source); match != nil {
			definedIn = match[1]
			previous = nil
		}
		a := &action{
			text:      simplifyChains(source),
			file:      template.Name,
			definedIn: definedIn,
			firstLine: line,
			lastLine:  line + strings.Count(source, "\n"),
			previous:  previous,
		}
		index.actions = append(index.actions, a)
		index.byDefinition[definedIn] = append(index.byDefinition[definedIn], a)
		previous = a
	}
}

// suspects are the values that a failed render may have been missing, the likeliest first.
type suspects struct {
	// direct are read by the action that failed.
	direct []path
	// nearby are named in the error message, or are read just before the action that failed.
	nearby []path
}

// findSuspects takes the failure of a render, and all the values that its templates were given.
func (index *templateIndex) findSuspects(failure error, values manifest.Value) suspects {
	message := failure.Error()
	locations := locationsIn(message)
	if len(locations) == 0 {
		return suspects{}
	}
	// The outermost template decides whose values are read, even if the failure is in a library's template.
	outermost := locations[0]
	reader := newReferenceReader(index, values, outermost)
	failing := index.failingActions(message, locations[len(locations)-1])

	var found suspects
	if named := valueNamedIn(failure); named != nil {
		found.direct = append(found.direct, reader.inScope(named))
	}
	found.nearby = reader.valuesNamedIn(locationPattern.ReplaceAllString(failureMessage(failure), ""))
	for _, a := range failing {
		found.direct = append(found.direct, reader.valuesReadBy(a, maxIndirection)...)
		// An earlier condition could avoid "required" only by skipping it, which would hide what its template renders.
		if !strings.Contains(a.text, "required ") {
			found.nearby = append(found.nearby, reader.valuesReadBefore(a)...)
		}
	}
	// A named template may be given the path of a value as a string.
	for _, caller := range slices.Concat(index.actionsAt(outermost), index.callersOf(failing)) {
		if caller.isInclude() {
			found.nearby = append(found.nearby, reader.valuesQuotedIn(caller)...)
		}
	}
	return found
}

// failingActions returns the actions that may have raised an error message.
func (index *templateIndex) failingActions(message string, innermost location) []*action {
	failing := index.guardsQuotedIn(message)
	if failing == nil {
		failing = index.actionsAt(innermost)
	}
	// One line may have both a guard and the guard's conditions.
	isFromGuard := strings.Contains(message, "execution error at")
	if isFromGuard && slices.ContainsFunc(failing, (*action).isGuard) {
		failing = slices.DeleteFunc(failing, func(a *action) bool { return !a.isGuard() })
	}
	return failing
}

// guardsQuotedIn returns the guards whose text has the longest part of a message. A guard must be found by its text,
// because Helm reports only the location of the outermost include.
func (index *templateIndex) guardsQuotedIn(message string) []*action {
	var guards []*action
	longest := minQuoteLength
	for _, a := range index.actions {
		if !a.isGuard() {
			continue
		}
		length := a.longestQuoteIn(message)
		if length > longest {
			longest = length
			guards = nil
		}
		if length == longest {
			guards = append(guards, a)
		}
	}
	return guards
}

func (index *templateIndex) actionsAt(at location) []*action {
	var found []*action
	for _, a := range index.actions {
		if a.file == at.file && a.firstLine <= at.line && at.line <= a.lastLine {
			found = append(found, a)
		}
	}
	return found
}

// callersOf returns the actions that mention a named template that has any of the given actions.
func (index *templateIndex) callersOf(actions []*action) []*action {
	var callers []*action
	for _, caller := range index.actions {
		isCalled := func(a *action) bool {
			return a.definedIn != "" && strings.Contains(caller.text, `"`+a.definedIn+`"`)
		}
		if slices.ContainsFunc(actions, isCalled) {
			callers = append(callers, caller)
		}
	}
	return callers
}

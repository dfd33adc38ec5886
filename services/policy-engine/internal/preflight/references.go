package preflight

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// This file reads templates to guess which values a failed render has missed. The guesses may be wrong:
// each is tried with a render.

const (
	// guardDistance is how many actions before a failure may hold its condition.
	guardDistance = 8
	// maxIndirection bounds the variables and includes that are followed to a value.
	maxIndirection = 3
	// minQuote is the shortest text by which a guard is recognised in a message.
	minQuote = 6
)

var (
	actionPattern   = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	locationPattern = regexp.MustCompile(`([\w./-]*?)/(templates/[^\s:()"]+):(\d+)`)
	subchartPattern = regexp.MustCompile(`/charts/([^/]+)`)
	guardPattern    = regexp.MustCompile(`\b(required|fail)\b`)
	quotePattern    = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"|` + "`([^`]*)`")
	escapePattern   = regexp.MustCompile(`%\w|\\.`)
	// chainPattern matches $variable.a.b, and index .a "b" "c".
	chainPattern      = regexp.MustCompile(`(?:\b(index|get|hasKey) +)?(\$\w*|\B)((?:\.\w+)*)((?: +"[^"]*")*)`)
	assignmentPattern = regexp.MustCompile(`(\$\w+) *:?=`)
	blockPattern      = regexp.MustCompile(`^\{\{-? *(with|range)\b`)
	definePattern     = regexp.MustCompile(`^\{\{-? *define +"([^"]+)"`)
	includePattern    = regexp.MustCompile(`\b(?:include|template) +"([^"]+)"`)
	dottedPattern     = regexp.MustCompile(`[A-Za-z]\w*(?:\.\w+)*`)
)

// action is the text between "{{" and "}}".
type action struct {
	text string
	file string
	// template is the name of the named template that it is in, if any.
	template            string
	firstLine, lastLine int
	// previous is nil at the start of a file or of a named template.
	previous *action
}

func (a *action) isGuard() bool { return guardPattern.MatchString(a.text) }

// sourceIndex has the actions of a chart's templates.
type sourceIndex struct {
	actions []*action
	// named has the actions of each named template.
	named map[string][]*action
}

func indexSources(chart *helm.Chart) *sourceIndex {
	index := &sourceIndex{named: map[string][]*action{}}
	for _, template := range chart.Templates() {
		var previous *action
		var name string
		line := 1
		counted := 0
		for _, span := range actionPattern.FindAllStringIndex(template.Text, -1) {
			line += strings.Count(template.Text[counted:span[0]], "\n")
			counted = span[0]
			text := template.Text[span[0]:span[1]]
			if defined := definePattern.FindStringSubmatch(text); defined != nil {
				name = defined[1]
				previous = nil
			}
			lastLine := line + strings.Count(text, "\n")
			previous = &action{
				text: withPlainChains(text), file: template.Name, template: name,
				firstLine: line, lastLine: lastLine, previous: previous,
			}
			index.actions = append(index.actions, previous)
			index.named[name] = append(index.named[name], previous)
		}
	}
	return index
}

// suspects is the values that a failed render may have missed, the likeliest first.
type suspects struct {
	// direct are read where the render failed, and nearby in its message or just before that place.
	direct, nearby []path
}

// suspectsOf takes all the values that the templates were given.
func (index *sourceIndex) suspectsOf(failure error, values manifest.Value) suspects {
	message := helm.Plain(failure.Error())
	locations := locationPattern.FindAllStringSubmatch(message, -1)
	if locations == nil {
		return suspects{}
	}
	// The outermost template says whose values these are, even if it has failed in a library's template.
	reader := &referenceReader{index: index, values: values}
	for _, subchart := range subchartPattern.FindAllStringSubmatch(locations[0][1], -1) {
		reader.scope = append(reader.scope, subchart[1])
	}
	for _, caller := range index.actionsAt(locations[0]) {
		if includePattern.MatchString(caller.text) {
			reader.arguments = append(reader.arguments, reader.chainsIn(caller, maxIndirection)...)
			// Inside "with" or "range", a helper is often given the dot itself.
			reader.arguments = append(reader.arguments, reader.assignedTo(".", caller, maxIndirection)...)
		}
	}
	failing := index.guardsQuotedIn(message)
	if failing == nil {
		failing = index.actionsAt(locations[len(locations)-1])
	}
	// A line may have a guard and its conditions.
	if strings.Contains(message, "execution error at") && slices.ContainsFunc(failing, (*action).isGuard) {
		failing = slices.DeleteFunc(failing, func(a *action) bool { return !a.isGuard() })
	}
	var found suspects
	if named := namedValue.FindStringSubmatch(cause(failure)); named != nil {
		found.direct = append(found.direct, reader.inScope(strings.Split(named[1], ".")))
	}
	found.nearby = reader.namedIn(locationPattern.ReplaceAllString(cause(failure), ""))
	for _, a := range failing {
		found.direct = append(found.direct, reader.pathsIn(a, maxIndirection)...)
		// An earlier condition could only get round "required", and would hide what that template makes.
		if !strings.Contains(a.text, "required ") {
			found.nearby = append(found.nearby, reader.pathsBefore(a)...)
		}
	}
	// A helper may be given the path of a value as a text.
	for _, caller := range slices.Concat(index.actionsAt(locations[0]), index.callersOf(failing)) {
		if includePattern.MatchString(caller.text) {
			found.nearby = append(found.nearby, reader.quotedIn(caller)...)
		}
	}
	return found
}

// callersOf returns the actions that include the named templates in which some actions are.
func (index *sourceIndex) callersOf(actions []*action) []*action {
	var callers []*action
	for _, caller := range index.actions {
		isCalled := func(a *action) bool { return a.template != "" && strings.Contains(caller.text, `"`+a.template+`"`) }
		if slices.ContainsFunc(actions, isCalled) {
			callers = append(callers, caller)
		}
	}
	return callers
}

// actionsAt takes a match of locationPattern.
func (index *sourceIndex) actionsAt(location []string) []*action {
	line, _ := strconv.Atoi(location[3]) // it is all digits
	return slices.DeleteFunc(slices.Clone(index.actions), func(a *action) bool {
		return a.file != location[2] || line < a.firstLine || line > a.lastLine
	})
}

// guardsQuotedIn returns the calls of required and fail that have the longest part of a message.
// Helm's own location is only that of the outermost include.
func (index *sourceIndex) guardsQuotedIn(message string) []*action {
	var guards []*action
	longest := minQuote
	for _, a := range index.actions {
		if !a.isGuard() {
			continue
		}
		length := 0
		for _, quote := range quotePattern.FindAllStringSubmatch(a.text, -1) {
			for _, part := range escapePattern.Split(quote[1]+quote[2], -1) {
				if strings.Contains(message, part) {
					length = max(length, len(part))
				}
			}
		}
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

// referenceReader turns the expressions of one chart or subchart into values paths.
type referenceReader struct {
	index  *sourceIndex
	values manifest.Value
	// scope leads to the subchart's values.
	scope path
	// arguments are the values that the outermost template has passed to an include.
	arguments []path
}

func (r *referenceReader) inScope(keys []string) path {
	if len(keys) > 0 && keys[0] == "global" {
		return keys
	}
	return slices.Concat(r.scope, keys)
}

// namedIn returns the words of a message that name a value, or a new key in a map of the values.
func (r *referenceReader) namedIn(message string) []path {
	var found []path
	for _, word := range dottedPattern.FindAllString(message, -1) {
		at := r.inScope(strings.Split(strings.TrimPrefix(word, "Values."), "."))
		parent := r.values.Get(at[:len(at)-1]...).Map()
		if _, exists := parent[at[len(at)-1]]; exists || parent != nil && strings.Contains(word, ".") {
			found = append(found, at)
		}
	}
	return found
}

// quotedIn returns the values that the quoted texts of an action name.
func (r *referenceReader) quotedIn(a *action) []path {
	var found []path
	for _, quote := range quotePattern.FindAllStringSubmatch(includePattern.ReplaceAllString(a.text, ""), -1) {
		found = append(found, r.namedIn(quote[1])...)
	}
	return found
}

func (r *referenceReader) pathsBefore(a *action) []path {
	var found []path
	for range guardDistance {
		a = a.previous
		if a == nil {
			break
		}
		found = append(found, r.pathsIn(a, maxIndirection)...)
	}
	return found
}

// pathsIn returns the values that an action reads, itself or through the templates that it includes.
func (r *referenceReader) pathsIn(a *action, depth int) []path {
	if depth == 0 {
		return nil
	}
	found := r.chainsIn(a, depth)
	for _, included := range includePattern.FindAllStringSubmatch(a.text, -1) {
		for _, inner := range r.index.named[included[1]] {
			found = append(found, r.pathsIn(inner, depth-1)...)
		}
	}
	return found
}

// chainsIn returns the values that an action reads itself.
func (r *referenceReader) chainsIn(a *action, depth int) []path {
	var found []path
	for _, chain := range chainPattern.FindAllStringSubmatch(assignmentPattern.ReplaceAllString(a.text, ""), -1) {
		variable := chain[2]
		keys := strings.Split(chain[3], ".")[1:]
		if isIndexed := chain[1] != ""; isIndexed {
			for _, quote := range quotePattern.FindAllStringSubmatch(chain[4], -1) {
				keys = append(keys, quote[1])
			}
		}
		switch i := slices.Index(keys, "Values"); {
		case i >= 0:
			found = append(found, r.inScope(keys[i+1:]))
		case len(variable) > 1:
			found = append(found, below(r.assignedTo(variable, a, depth-1), keys)...)
		case len(keys) > 0 && !slices.Contains(builtInObjects, keys[0]):
			found = append(found, below(r.assignedTo(".", a, depth-1), keys)...)
			// An argument may have come as it is, or as an entry of a dict.
			found = slices.Concat(found, below(r.arguments, keys), below(r.arguments, keys[1:]))
		}
	}
	return found
}

var builtInObjects = []string{"Release", "Chart", "Capabilities", "Files", "Template", "Subcharts"}

// assignedTo returns the values that a variable, or the dot, may hold in an action.
func (r *referenceReader) assignedTo(variable string, a *action, depth int) []path {
	var found []path
	for a = a.previous; a != nil && depth > 0; a = a.previous {
		block := blockPattern.FindStringSubmatch(a.text)
		assigned := assignmentPattern.FindStringSubmatch(a.text)
		if isDot := variable == "." && block != nil; !isDot && (assigned == nil || assigned[1] != variable) {
			continue
		}
		for _, at := range r.pathsIn(a, depth) {
			if block != nil && block[1] == "range" {
				found = append(found, at.children(r.values)...)
			} else {
				found = append(found, at)
			}
		}
	}
	return found
}

func below(parents []path, keys []string) []path {
	found := make([]path, len(parents))
	for i, parent := range parents {
		found[i] = slices.Concat(parent, keys)
	}
	return found
}

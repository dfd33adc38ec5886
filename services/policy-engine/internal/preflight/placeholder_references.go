package preflight

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const (
	// maxGuardDistance is how many actions before a failure may hold the failure's condition.
	maxGuardDistance = 8
	// maxIndirection bounds the variables and includes that are followed to reach a value.
	maxIndirection = 3
)

var (
	// chainPattern matches a chain of fields, as in $variable.a.b or index .a "b" "c". It captures the indexing
	// function, the variable, the fields and the quoted keys.
	chainPattern      = regexp.MustCompile(`(?:\b(index|get|hasKey) +)?(\$\w*|\B)((?:\.\w+)*)((?: +"[^"]*")*)`)
	assignmentPattern = regexp.MustCompile(`(\$\w+) *:?=`)
	// dotBlockPattern captures the keyword of a block that sets the dot.
	dotBlockPattern   = regexp.MustCompile(`^\{\{-? *(with|range)\b`)
	dottedWordPattern = regexp.MustCompile(`[A-Za-z]\w*(?:\.\w+)*`)
)

// builtInObjects are the fields of a template's context other than Values.
var builtInObjects = []string{"Release", "Chart", "Capabilities", "Files", "Template", "Subcharts"}

// referenceReader turns the expressions in the templates of one chart or subchart into the paths of values.
type referenceReader struct {
	index  *templateIndex
	values manifest.Value
	// scope is the path of the subchart's values. It is empty for the top chart.
	scope path
	// arguments are the values that the outermost template has passed to an include.
	arguments []path
}

func newReferenceReader(index *templateIndex, values manifest.Value, outermost location) *referenceReader {
	r := &referenceReader{index: index, values: values, scope: outermost.valuesScope()}
	for _, caller := range index.actionsAt(outermost) {
		if caller.isInclude() {
			r.arguments = append(r.arguments, r.valuesReadDirectlyBy(caller, maxIndirection)...)
			// Inside "with" or "range", a named template is often given the dot itself.
			r.arguments = append(r.arguments, r.valuesAssignedTo(".", caller, maxIndirection)...)
		}
	}
	return r
}

// inScope turns a path within the subchart's values into a path within the release's values.
func (r *referenceReader) inScope(keys []string) path {
	if len(keys) > 0 && keys[0] == "global" {
		return keys
	}
	return slices.Concat(r.scope, keys)
}

// valuesNamedIn returns the words of a message that name an existing value, or a new key in an existing map.
func (r *referenceReader) valuesNamedIn(message string) []path {
	var found []path
	for _, word := range dottedWordPattern.FindAllString(message, -1) {
		at := r.inScope(strings.Split(strings.TrimPrefix(word, "Values."), "."))
		parent := r.values.Get(at.parent()...).Map()
		_, exists := parent[at.lastKey()]
		isKeyOfMap := parent != nil && strings.Contains(word, ".")
		if exists || isKeyOfMap {
			found = append(found, at)
		}
	}
	return found
}

// valuesQuotedIn returns the values that an action's string literals name, apart from the names of templates.
func (r *referenceReader) valuesQuotedIn(a *action) []path {
	var found []path
	for _, quote := range quotePattern.FindAllStringSubmatch(includePattern.ReplaceAllString(a.text, ""), -1) {
		found = append(found, r.valuesNamedIn(quote[1])...)
	}
	return found
}

// valuesReadBefore returns the values that the actions just before an action read, the nearest first.
func (r *referenceReader) valuesReadBefore(a *action) []path {
	var found []path
	for range maxGuardDistance {
		a = a.previous
		if a == nil {
			break
		}
		found = append(found, r.valuesReadBy(a, maxIndirection)...)
	}
	return found
}

// valuesReadBy returns the values that an action reads, directly or through the templates that it includes.
func (r *referenceReader) valuesReadBy(a *action, depthLeft int) []path {
	if depthLeft == 0 {
		return nil
	}
	found := r.valuesReadDirectlyBy(a, depthLeft)
	for _, include := range includePattern.FindAllStringSubmatch(a.text, -1) {
		for _, included := range r.index.byDefinition[include[1]] {
			found = append(found, r.valuesReadBy(included, depthLeft-1)...)
		}
	}
	return found
}

// valuesReadDirectlyBy returns the values that the chains of fields in an action lead to.
func (r *referenceReader) valuesReadDirectlyBy(a *action, depthLeft int) []path {
	var found []path
	for _, match := range chainPattern.FindAllStringSubmatch(assignmentPattern.ReplaceAllString(a.text, ""), -1) {
		variable, keys := parseChain(match)
		valuesIndex := slices.Index(keys, "Values")
		isNamedVariable := variable != "" && variable != "$"
		switch {
		case valuesIndex >= 0:
			found = append(found, r.inScope(keys[valuesIndex+1:]))
		case isNamedVariable:
			found = append(found, joinEach(r.valuesAssignedTo(variable, a, depthLeft-1), keys)...)
		case len(keys) > 0 && !slices.Contains(builtInObjects, keys[0]):
			found = append(found, joinEach(r.valuesAssignedTo(".", a, depthLeft-1), keys)...)
			// An argument may have been passed as it is, or as an entry of a dict.
			found = append(found, joinEach(r.arguments, keys)...)
			found = append(found, joinEach(r.arguments, keys[1:])...)
		}
	}
	return found
}

// parseChain takes a match of chainPattern. The variable is empty for a chain that starts at the dot.
func parseChain(match []string) (variable string, keys []string) {
	keys = strings.Split(match[3], ".")[1:]
	isIndexed := match[1] != ""
	if isIndexed {
		for _, quote := range quotePattern.FindAllStringSubmatch(match[4], -1) {
			keys = append(keys, quote[1])
		}
	}
	return match[2], keys
}

// valuesAssignedTo returns the values that a variable, or the dot, may hold in an action.
func (r *referenceReader) valuesAssignedTo(variable string, a *action, depthLeft int) []path {
	if depthLeft <= 0 {
		return nil
	}
	var found []path
	for earlier := a.previous; earlier != nil; earlier = earlier.previous {
		block := dotBlockPattern.FindStringSubmatch(earlier.text)
		assignment := assignmentPattern.FindStringSubmatch(earlier.text)
		setsDot := variable == "." && block != nil
		setsVariable := assignment != nil && assignment[1] == variable
		if !setsDot && !setsVariable {
			continue
		}
		isRange := block != nil && block[1] == "range"
		for _, at := range r.valuesReadBy(earlier, depthLeft) {
			if isRange {
				found = append(found, at.children(r.values)...)
			} else {
				found = append(found, at)
			}
		}
	}
	return found
}

// joinEach appends the same keys to each of some paths.
func joinEach(parents []path, keys []string) []path {
	joined := make([]path, len(parents))
	for i, parent := range parents {
		joined[i] = slices.Concat(parent, keys)
	}
	return joined
}

const (
	chainSyntax    = `([$.][\w.]*)`
	emptyMapSyntax = `(?:dict|\(dict\))`
	// digSyntax captures the keys that dig is given, and skips its default.
	digSyntax = `\bdig((?: +"[^"]*")+) +(?:"[^"]*"|\([^()]*\)|[^\s"()|}]+)`
)

var (
	parenthesizedChainPattern = regexp.MustCompile(
		`\( *(?:default +` + emptyMapSyntax + ` +)?` + chainSyntax + ` *(?:\| *default +` + emptyMapSyntax + ` *)?\)\.`)
	digCallPattern  = regexp.MustCompile(digSyntax + `( +\(?)` + chainSyntax)
	pipedDigPattern = regexp.MustCompile(chainSyntax + ` *\| *` + digSyntax)
)

// simplifyChains rewrites the ways to read a value that may be missing, so that chainPattern matches them:
// (.a).b becomes .a.b, and dig "b" "" .a becomes index .a "b". The result is only searched, and is never rendered.
func simplifyChains(source string) string {
	source = strings.ReplaceAll(source, ".Values.AsMap", ".Values")
	for strings.Contains(source, ").") && parenthesizedChainPattern.MatchString(source) {
		source = parenthesizedChainPattern.ReplaceAllString(source, "${1}.")
	}
	if strings.Contains(source, "dig ") {
		source = digCallPattern.ReplaceAllString(source, "${2}index ${3}${1}")
		source = pipedDigPattern.ReplaceAllString(source, "index ${1}${2}")
	}
	return source
}

// Package gotemplate runs the Go templates of ResourceSets and ApplicationSets, within limits on work and output.
//
// Like a kustomize build, each template runs twice. The real run gives the values. The traced run has package origin's
// markers in the template and in the inputs, and only shows where each value came from.
package gotemplate

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

const (
	// stepWork is what one turn of a loop, one call or one value counts as.
	stepWork = 64
	// maxNesting limits the depth of a value, which may contain itself.
	maxNesting = 100
)

var (
	// ErrTooMuchWork means that the engine has used up its dialect's MaxWork.
	ErrTooMuchWork = errors.New("its templates are above the limit on work")
	errTooLong     = fmt.Errorf("its templates make more than the limit of %d MiB", git.MaxFileSize>>20)
)

// Dialect is how one controller runs its templates.
type Dialect struct {
	// Left and Right are the delimiters of an action.
	Left, Right string
	// Options must be valid options of text/template.
	Options   []string
	Functions Functions
	// InputsFunction names the function that returns the inputs. If it is empty, the inputs are the template's dot.
	InputsFunction string
	// HasOnlyFloats is true if a whole number among the inputs is a float64 too.
	HasOnlyFloats bool
	// StringMaps has the mappings among the inputs that are a map[string]string, in which a missing key gives "".
	StringMaps map[*yamltree.Node]bool
	// MaxWork limits the work of an engine's real runs, and again of its traced runs. Work is counted rather than
	// timed, so that the result is the same on every machine. A byte that is read or written counts as 1.
	MaxWork int
}

// Engine runs the templates of one object.
type Engine struct {
	// HasTestedUnknown is set when a template compares a value that only stands in for the cluster's own.
	HasTestedUnknown bool

	real, traced *runner
}

// New returns an engine that has done no work yet.
func New(dialect Dialect) *Engine {
	e := &Engine{}
	e.real = newRunner(dialect, realInput, callReal)
	e.traced = newRunner(dialect, MarkedInput, e.callTraced)
	return e
}

func realInput(leaf *yamltree.Node) string { return leaf.Value }

func callReal(_ string, call call, arguments []any) (any, error) { return call(arguments) }

// Run expands a template with an input set.
func (e *Engine) Run(text string, set *yamltree.Node) (string, error) {
	return e.real.run(text, set)
}

// RunTraced expands a marked template with the marked strings of an input set.
func (e *Engine) RunTraced(text string, set *yamltree.Node) (string, error) {
	return e.traced.run(text, set)
}

// Charge counts one step of the caller's own, which handles some bytes, towards the limit on the real runs.
func (e *Engine) Charge(bytes int) error { return e.real.charge(bytes) }

// MarkedInput returns the text that a traced run gets for a string. It leaves an empty string empty, so that
// conditions and defaults treat it as the real run does.
func MarkedInput(leaf *yamltree.Node) string {
	inline := origin.TracedYAML(leaf)
	switch {
	case leaf.Value == "" || !origin.HasMarker(leaf.Marked):
		return leaf.Value
	case inline != "" && origin.Unmarked(inline) == leaf.Value && !HasUnknownFlag(leaf.Marked[len(inline):]):
		// A marker after the last line would keep the YAML from parsing.
		return inline
	case origin.Unmarked(leaf.Marked) == leaf.Value:
		return leaf.Marked + origin.ParsedAgain.Marker()
	default:
		return leaf.Value + origin.Markers(leaf.Marked) + origin.ParsedAgain.Marker()
	}
}

// errorPrefix matches what text/template puts in front of a cause, and captures the line.
var errorPrefix = regexp.MustCompile(`^template: [^:]*:(\d+)(?::\d+)?: (?:executing "[^"]*" )?`)

// Describe returns the cause of a run's error, without its position.
func Describe(err error) string {
	if errors.Is(err, ErrTooMuchWork) {
		return ErrTooMuchWork.Error()
	}
	return errorPrefix.ReplaceAllString(err.Error(), "")
}

// LineOf returns the line of the template that an error names, or 1.
func LineOf(err error) int {
	found := errorPrefix.FindStringSubmatch(err.Error())
	if found == nil {
		return 1
	}
	line, _ := strconv.Atoi(found[1]) // The pattern admits only digits.
	return line
}

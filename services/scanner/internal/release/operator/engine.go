package operator

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

const (
	leftDelimiter  = "<<"
	rightDelimiter = ">>"

	// maxWork limits the work of one ResourceSet's real runs, and again of its traced runs. Work is counted rather than
	// timed, so that the result is the same on every machine. A byte that is read or written counts as 1.
	maxWork = 64 << 20
	// stepWork is what one turn of a loop, one call or one value counts as.
	stepWork = 64
	// maxNesting limits the depth of a value, which may contain itself.
	maxNesting = 100

	// printCheck is the name of the function that every printed value passes through.
	printCheck = "checkPrinted"
)

var (
	errTooMuchWork = errors.New("its templates are above the limit on work")
	errTooLong     = fmt.Errorf("its templates make more than the limit of %d MiB", git.MaxFileSize>>20)
)

// engine runs the templates of one ResourceSet, within limits.
type engine struct {
	real, traced *runner
	// hasTestedUnknown is true once a template has compared a value that only stands in for the cluster's own.
	hasTestedUnknown bool
}

func newEngine() *engine {
	e := &engine{}
	e.real = newRunner(realInput, callReal)
	e.traced = newRunner(markedInput, e.callTraced)
	return e
}

func realInput(leaf *yamltree.Node) string { return leaf.Value }

func callReal(_ string, call call, arguments []any) (any, error) { return call(arguments) }

// run expands a template with an input set.
func (e *engine) run(text string, set *yamltree.Node) (string, error) {
	return e.real.run(text, set)
}

// runTraced expands a marked template with the marked strings of an input set.
func (e *engine) runTraced(text string, set *yamltree.Node) (string, error) {
	return e.traced.run(text, set)
}

// markedInput leaves an empty string empty, so that conditions and defaults treat it as the real run does.
func markedInput(leaf *yamltree.Node) string {
	switch {
	case leaf.Value == "" || !origin.HasMarker(leaf.Marked):
		return leaf.Value
	case origin.Unmarked(leaf.Marked) == leaf.Value:
		return leaf.Marked + origin.ParsedAgain.Marker()
	default:
		return leaf.Value + origin.Markers(leaf.Marked) + origin.ParsedAgain.Marker()
	}
}

// toData converts a node to the types that templates work on. stringOf gives the text of a string.
func toData(node *yamltree.Node, stringOf func(*yamltree.Node) string) any {
	switch node.Kind {
	case yamltree.Map:
		data := make(map[string]any, len(node.Fields))
		for key, field := range node.Fields {
			data[key] = toData(field, stringOf)
		}
		return data
	case yamltree.List:
		data := make([]any, len(node.Items))
		for i, item := range node.Items {
			data[i] = toData(item, stringOf)
		}
		return data
	case yamltree.String:
		return stringOf(node)
	case yamltree.Bool:
		return node.IsTrue()
	case yamltree.Number:
		if whole, err := strconv.ParseInt(node.Value, 10, 64); err == nil {
			return whole
		}
		number, _ := strconv.ParseFloat(node.Value, 64) // The value is a JSON number.
		return number
	default:
		return nil
	}
}

// runner runs templates, and counts their work and their output.
type runner struct {
	functions template.FuncMap
	parsed    map[string]*template.Template
	// stringOf gives the text of an input's string, and data has the input sets that have been converted with it.
	stringOf func(*yamltree.Node) string
	data     map[*yamltree.Node]any
	// inputs and output belong to the run that is under way.
	inputs        any
	output        strings.Builder
	work, written int
}

// newRunner returns a runner that calls every function through invoke.
func newRunner(
	stringOf func(*yamltree.Node) string, invoke func(name string, call call, arguments []any) (any, error),
) *runner {
	r := &runner{parsed: map[string]*template.Template{}, stringOf: stringOf, data: map[*yamltree.Node]any{}}
	r.functions = template.FuncMap{
		"inputs":   func() any { return r.inputs },
		printCheck: func(value any) (any, error) { return value, r.chargeFor(value, 0) },
	}
	for name, call := range functions() {
		r.functions[name] = func(arguments ...any) (any, error) {
			if err := r.chargeForCall(name, arguments); err != nil {
				return nil, err
			}
			result, err := invoke(name, call, arguments)
			if err != nil {
				return nil, err
			}
			return result, r.chargeFor(result, 0)
		}
	}
	return r
}

func (r *runner) run(text string, set *yamltree.Node) (string, error) {
	if err := r.charge(len(text)); err != nil {
		return "", err
	}
	parsed, err := r.parse(text)
	if err != nil {
		return "", err
	}
	if r.data[set] == nil {
		r.data[set] = toData(set, r.stringOf)
	}
	r.inputs = r.data[set]
	r.output.Reset()
	if err := parsed.Execute(r, nil); err != nil {
		return "", err
	}
	return r.output.String(), nil
}

func (r *runner) parse(text string) (*template.Template, error) {
	if parsed := r.parsed[text]; parsed != nil {
		return parsed, nil
	}
	empty := template.New("resources").Delims(leftDelimiter, rightDelimiter).Option("missingkey=error")
	parsed, err := empty.Funcs(r.functions).Parse(text)
	if err != nil {
		return nil, err
	}
	for _, defined := range parsed.Templates() {
		addChecks(defined.Root)
	}
	r.parsed[text] = parsed
	return parsed, nil
}

// addChecks makes a template report all its work. Each block starts with an empty write, so that a loop or a recursion
// which prints nothing is counted too. Each value is measured before it is printed.
func addChecks(block *parse.ListNode) {
	if block == nil {
		return
	}
	for _, node := range block.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.ActionNode:
			check := []parse.Node{parse.NewIdentifier(printCheck).SetPos(node.Pos)}
			command := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: node.Pos, Args: check}
			node.Pipe.Cmds = append(node.Pipe.Cmds, command)
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		addChecks(branch.List)
		addChecks(branch.ElseList)
	}
	block.Nodes = append([]parse.Node{&parse.TextNode{NodeType: parse.NodeText}}, block.Nodes...)
}

// Write takes a piece of a template's output.
func (r *runner) Write(piece []byte) (int, error) {
	r.written += len(piece)
	if r.written > git.MaxFileSize {
		return 0, errTooLong
	}
	if err := r.charge(len(piece)); err != nil {
		return 0, err
	}
	return r.output.Write(piece)
}

// charge counts one step that handles some bytes.
func (r *runner) charge(bytes int) error {
	r.work += stepWork + bytes
	if r.work > maxWork {
		return errTooMuchWork
	}
	return nil
}

package gotemplate

import (
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// printCheck is the name of the function that every printed value passes through.
const printCheck = "checkPrinted"

// runner runs templates, and counts their work and their output.
type runner struct {
	dialect   Dialect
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
	dialect Dialect,
	stringOf func(*yamltree.Node) string,
	invoke func(name string, call call, arguments []any) (any, error),
) *runner {
	r := &runner{
		dialect:  dialect,
		parsed:   map[string]*template.Template{},
		stringOf: stringOf,
		data:     map[*yamltree.Node]any{},
	}
	r.functions = template.FuncMap{
		printCheck: func(value any) (any, error) { return value, r.chargeFor(value, 0) },
	}
	if dialect.InputsFunction != "" {
		r.functions[dialect.InputsFunction] = func() any { return r.inputs }
	}
	for name, call := range dialect.Functions {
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
		r.data[set] = r.toData(set)
	}
	r.inputs = r.data[set]
	r.output.Reset()
	var dot any
	if r.dialect.InputsFunction == "" {
		dot = r.inputs
	}
	if err := parsed.Execute(r, dot); err != nil {
		return "", err
	}
	return r.output.String(), nil
}

func (r *runner) parse(text string) (*template.Template, error) {
	if parsed := r.parsed[text]; parsed != nil {
		return parsed, nil
	}
	empty := template.New("template").Delims(r.dialect.Left, r.dialect.Right).Option(r.dialect.Options...)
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
	if r.work > r.dialect.MaxWork {
		return ErrTooMuchWork
	}
	return nil
}

// toData converts a node to the types that templates work on. The run's first write checks the work that this adds.
func (r *runner) toData(node *yamltree.Node) any {
	r.work += (len(node.Fields) + len(node.Items)) * stepWork / 2
	switch {
	case r.dialect.StringMaps[node]:
		data := make(map[string]string, len(node.Fields))
		for key, field := range node.Fields {
			data[key] = r.stringOf(field)
		}
		return data
	case node.Kind == yamltree.Map:
		data := make(map[string]any, len(node.Fields))
		for key, field := range node.Fields {
			data[key] = r.toData(field)
		}
		return data
	case node.Kind == yamltree.List:
		data := make([]any, len(node.Items))
		for i, item := range node.Items {
			data[i] = r.toData(item)
		}
		return data
	case node.Kind == yamltree.String:
		return r.stringOf(node)
	case node.Kind == yamltree.Bool:
		return node.IsTrue()
	case node.Kind == yamltree.Number:
		if whole, err := strconv.ParseInt(node.Value, 10, 64); err == nil && !r.dialect.HasOnlyFloats {
			return whole
		}
		number, _ := strconv.ParseFloat(node.Value, 64) // The value is a JSON number.
		return number
	default:
		return nil
	}
}

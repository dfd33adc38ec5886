package gotemplate

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"

	"github.com/Masterminds/sprig/v3"
)

// The functions that Rewrite makes a template call.
const (
	stepFunction    = "pawlStep"
	measureFunction = "pawlMeasure"
	rewriteFunction = "pawlRewrite"
)

// tplWork is what a call of tpl counts as. Helm copies all its templates for each call.
const tplWork = 32 << 10

var (
	// helmsOwn are the functions that Helm or package helm must supply, and whose work grows with their arguments.
	helmsOwn = strings.Fields(`toYaml mustToYaml toYamlPretty toToml mustToToml toJson mustToJson keys values
		randAlpha randAlphaNum randAscii randNumeric randBytes bcrypt htpasswd encryptAES`)
	// unsteady matches the functions that Helm removes, or that package helm replaces by repeatable ones.
	unsteady = regexp.MustCompile(`^(env|expandenv|getHostByName|now|uuidv4|shuffle|fail|buildCustomCert)$|^(rand|gen)`)
	// shallow are the functions that do not look inside the values that they get, which may be a chart's whole context.
	shallow = strings.Fields(`dict list tuple get index hasKey dig default coalesce ternary len`)
)

var guardedFunctions = sync.OnceValue(func() Functions {
	functions := NewFunctions(sprig.TxtFuncMap())
	maps.DeleteFunc(functions, func(name string, _ call) bool {
		return slices.Contains(helmsOwn, name) || unsteady.MatchString(name)
	})
	return functions
})

// Guard limits the work of one run of a chart's templates in Helm's engine, which has no limit of its own. The
// templates must go through Rewrite, and Helm must get Functions.
type Guard struct {
	counter *runner
	invoke  func(name string, call call, arguments []any) (any, error)
	// file and line are those of the last action that has started.
	file string
	line int
}

// NewGuard returns a guard for a real run.
func NewGuard(maxWork int) *Guard {
	return &Guard{counter: &runner{dialect: Dialect{MaxWork: maxWork}}, invoke: callReal}
}

// NewTracedGuard returns a guard for a run that has markers in its templates and values.
func NewTracedGuard(maxWork int) *Guard {
	g := NewGuard(maxWork)
	g.invoke = new(Engine).callTraced
	return g
}

// Position returns the name that Rewrite got for the template that ran last, and the line of its last action.
func (g *Guard) Position() (name string, line int) { return g.file, g.line }

// helmFrame matches the positions in Helm's error, which are those of the rewritten templates.
var helmFrame = regexp.MustCompile(`(?s)^.*(>: (error calling \w+: )?|error (at|in) \([^)]*\): )`)

// Describe returns the cause of a run's error.
func (g *Guard) Describe(err error) string {
	if g.counter.work > g.counter.dialect.MaxWork {
		return ErrTooMuchWork.Error()
	}
	return helmFrame.ReplaceAllString(err.Error(), "")
}

// Functions returns the functions that count the templates' work.
func (g *Guard) Functions() template.FuncMap {
	functions := template.FuncMap{
		stepFunction:    g.step,
		printCheck:      func(value any) (any, error) { return value, g.counter.chargeFor(value, 0) },
		measureFunction: g.measure,
		rewriteFunction: g.rewriteForTpl,
	}
	for name, call := range guardedFunctions() {
		functions[name] = func(arguments ...any) (any, error) { return g.call(name, call, arguments) }
	}
	return functions
}

func (g *Guard) step(file string, line int, text string) (string, error) {
	if file != "" {
		g.file = file
		g.line = line
	}
	return text, g.counter.charge(len(text))
}

// measure counts an argument of one of Helm's own functions. A whole number may be a length.
func (g *Guard) measure(value any) (any, error) {
	if number := reflect.ValueOf(value); number.CanInt() {
		return value, g.counter.charge(int(min(max(number.Int(), 0), int64(g.counter.dialect.MaxWork))))
	}
	return value, g.counter.chargeFor(value, 0)
}

func (g *Guard) rewriteForTpl(text string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, g.counter.charge(len(text) + tplWork/16)
	}
	if err := g.counter.charge(len(text) + tplWork); err != nil {
		return "", err
	}
	return g.Rewrite("", text)
}

func (g *Guard) call(name string, call call, arguments []any) (any, error) {
	if slices.Contains(shallow, name) {
		return g.invoke(name, call, arguments)
	}
	if name == "derivePassword" {
		return nil, errors.New("derivePassword takes too long to be run")
	}
	if err := g.counter.chargeForCall(name, arguments); err != nil {
		return nil, err
	}
	result, err := g.invoke(name, call, arguments)
	if err != nil {
		return nil, err
	}
	return result, g.counter.chargeFor(result, 0)
}

// Rewrite returns a template that has the same output as text, and that reports each of its steps to the guard.
func (g *Guard) Rewrite(name, text string) (string, error) {
	const top = "pawlTop"
	trees := map[string]*parse.Tree{}
	tree := parse.New(top)
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return "", err
	}
	r := rewriter{name: name}
	for offset := range len(text) {
		if text[offset] == '\n' {
			r.lineEnds = append(r.lineEnds, offset)
		}
	}
	var rewritten strings.Builder
	for _, defined := range slices.Sorted(maps.Keys(trees)) {
		root := trees[defined].Root
		// Of two definitions with one name, text/template keeps the one that is not empty.
		if !parse.IsEmptyTree(root) {
			r.rewriteList(root)
		}
		if defined == top {
			rewritten.WriteString(root.String())
		} else {
			fmt.Fprintf(&rewritten, "{{define %q}}%s{{end}}", defined, root)
		}
	}
	return rewritten.String(), nil
}

// rewriter changes the tree of one template, so that printing the tree gives the guarded template.
type rewriter struct {
	name string
	// lineEnds are the offsets of the template's line breaks.
	lineEnds []int
}

// step returns a node that prints as a call of the guard. The call outputs text.
func (r rewriter) step(at parse.Pos, text []byte) parse.Node {
	linesBefore, _ := slices.BinarySearch(r.lineEnds, int(at))
	call := fmt.Appendf(nil, "{{%s %q %d %q}}", stepFunction, r.name, linesBefore+1, text)
	return &parse.TextNode{NodeType: parse.NodeText, Text: call}
}

func (r rewriter) rewriteList(list *parse.ListNode) {
	if list == nil {
		return
	}
	nodes := []parse.Node{r.step(list.Pos, nil)}
	for _, node := range list.Nodes {
		if text, isText := node.(*parse.TextNode); isText {
			nodes = append(nodes, r.step(text.Pos, text.Text))
			continue
		}
		r.rewriteAction(node)
		nodes = append(nodes, r.step(node.Position(), nil), node)
	}
	list.Nodes = nodes
}

func (r rewriter) rewriteAction(node parse.Node) {
	var branch parse.BranchNode
	switch node := node.(type) {
	case *parse.ActionNode:
		rewritePipe(node.Pipe)
		if len(node.Pipe.Decl) == 0 {
			node.Pipe.Cmds = append(node.Pipe.Cmds, command(printCheck))
		}
	case *parse.TemplateNode:
		rewritePipe(node.Pipe)
	case *parse.IfNode:
		branch = node.BranchNode
	case *parse.RangeNode:
		branch = node.BranchNode
	case *parse.WithNode:
		branch = node.BranchNode
	}
	rewritePipe(branch.Pipe)
	r.rewriteList(branch.List)
	r.rewriteList(branch.ElseList)
}

// rewritePipe makes the guard see the arguments of the functions that it does not replace.
func rewritePipe(pipe *parse.PipeNode) {
	if pipe == nil {
		return
	}
	var commands []*parse.CommandNode
	for i, cmd := range pipe.Cmds {
		for _, argument := range cmd.Args {
			if chain, isChain := argument.(*parse.ChainNode); isChain {
				argument = chain.Node
			}
			inner, _ := argument.(*parse.PipeNode)
			rewritePipe(inner)
		}
		function, _ := cmd.Args[0].(*parse.IdentifierNode)
		switch {
		case function == nil:
		case function.Ident == "tpl" && len(cmd.Args) > 1:
			cmd.Args[1] = passedThrough(rewriteFunction, cmd.Args[1])
		case slices.Contains(helmsOwn, function.Ident):
			for j := 1; j < len(cmd.Args); j++ {
				cmd.Args[j] = passedThrough(measureFunction, cmd.Args[j])
			}
			if i > 0 {
				commands = append(commands, command(measureFunction))
			}
		}
		commands = append(commands, cmd)
	}
	pipe.Cmds = commands
}

func command(function string, arguments ...parse.Node) *parse.CommandNode {
	all := append([]parse.Node{parse.NewIdentifier(function)}, arguments...)
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: all}
}

func passedThrough(function string, argument parse.Node) parse.Node {
	return &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{command(function, argument)}}
}

package search

import (
	"cmp"
	"maps"
	"slices"
	"text/template/parse"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

// maxIncludeDepth bounds how far a value is followed through named templates, which may include themselves.
const maxIncludeDepth = 4

// reference is what an expression of a template evaluates to, as a path from the template's root context. It is nil
// if that is not known.
type reference *path

// templateReader finds the values that the templates of one chart name.
type templateReader struct {
	trees map[string]*parse.Tree
	// onValue is called for each value that is named, and onFields for each chain of fields, whatever it starts from.
	onValue  func(at path)
	onFields func(fields []string)
	// included has the named templates that were read, each with its argument.
	included map[string]bool
}

// templateScope is what the dot and the variables refer to at one point in a template.
type templateScope struct {
	dot       reference
	variables map[string]reference
	depth     int
}

func readTemplates(templates []helm.Template, onValue func(path), onFields func([]string)) {
	r := templateReader{
		trees:    map[string]*parse.Tree{},
		onValue:  onValue,
		onFields: onFields,
		included: map[string]bool{},
	}
	for _, template := range templates {
		tree := parse.New(template.Name)
		tree.Mode = parse.SkipFuncCheck
		trees := map[string]*parse.Tree{}
		// A template that does not parse fails the render, which reports it.
		if _, err := tree.Parse(template.Text, "", "", trees); err == nil {
			maps.Copy(r.trees, trees)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.trees)) {
		r.include(name, &path{}, 0)
	}
}

func (r templateReader) include(name string, argument reference, depth int) {
	tree := r.trees[name]
	if tree == nil || argument == nil || depth > maxIncludeDepth {
		return
	}
	call := name + " " + path.String(*argument)
	if !r.included[call] {
		r.included[call] = true
		r.readList(tree.Root, templateScope{argument, map[string]reference{"$": argument}, depth})
	}
}

func (r templateReader) readList(list *parse.ListNode, scope templateScope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			r.readPipe(node.Pipe, scope)
		case *parse.TemplateNode:
			r.include(node.Name, r.readPipe(node.Pipe, scope), scope.depth+1)
		case *parse.IfNode:
			r.readBranch(&node.BranchNode, scope)
		case *parse.WithNode:
			r.readBranch(&node.BranchNode, scope)
		case *parse.RangeNode:
			r.readBranch(&node.BranchNode, scope)
		}
	}
}

func (r templateReader) readBranch(branch *parse.BranchNode, scope templateScope) {
	inner := scope
	inner.variables = maps.Clone(scope.variables)
	subject := r.readPipe(branch.Pipe, inner)
	if branch.NodeType == parse.NodeWith {
		inner.dot = subject
	}
	if branch.NodeType == parse.NodeRange {
		inner.dot = r.follow(subject, []string{anyItem.Key})
		if declared := branch.Pipe.Decl; len(declared) > 0 {
			inner.variables[declared[0].Ident[0]] = nil
			inner.variables[declared[len(declared)-1].Ident[0]] = inner.dot
		}
	}
	r.readList(branch.List, inner)
	r.readList(branch.ElseList, scope)
}

func (r templateReader) readPipe(pipe *parse.PipeNode, scope templateScope) reference {
	if pipe == nil {
		return nil
	}
	var result reference
	for i, command := range pipe.Cmds {
		value := r.readCommand(command.Args, scope)
		if i == 0 {
			result = value
		}
	}
	for _, variable := range pipe.Decl {
		scope.variables[variable.Ident[0]] = result
	}
	return result
}

// readCommand takes the result of any function but a few to be its last argument that is a value, as for "default".
func (r templateReader) readCommand(words []parse.Node, scope templateScope) reference {
	var first, last reference
	var keys []string
	for i, word := range words {
		value := r.readWord(word, scope)
		if i == 1 {
			first = value
		}
		last = cmp.Or(value, last)
		if text, isText := word.(*parse.StringNode); isText {
			keys = append(keys, text.Text)
		} else {
			keys = append(keys, anyItem.Key)
		}
	}
	function, isCall := words[0].(*parse.IdentifierNode)
	if !isCall || len(words) < 3 {
		return last
	}
	switch function.Ident {
	case "include":
		r.include(keys[1], last, scope.depth+1)
		return nil
	case "index", "get", "hasKey":
		return r.follow(first, keys[2:])
	case "dig":
		// The keys come before the fallback and the map.
		return r.follow(last, keys[1:len(keys)-2])
	default:
		return last
	}
}

func (r templateReader) readWord(word parse.Node, scope templateScope) reference {
	switch word := word.(type) {
	case *parse.DotNode:
		return scope.dot
	case *parse.FieldNode:
		return r.follow(scope.dot, word.Ident)
	case *parse.VariableNode:
		return r.follow(scope.variables[word.Ident[0]], word.Ident[1:])
	case *parse.ChainNode:
		return r.follow(r.readWord(word.Node, scope), word.Field)
	case *parse.PipeNode:
		return r.readPipe(word, scope)
	default:
		return nil
	}
}

// follow returns what some fields of a reference refer to, and reports that if it is a value.
func (r templateReader) follow(start reference, fields []string) reference {
	r.onFields(fields)
	// Charts pass the root context around under many names, as in .context.Values.
	if i := slices.Index(fields, "Values"); i >= 0 {
		start = &path{}
		fields = fields[i:]
	}
	if start == nil {
		return nil
	}
	at := path.Join(*start, pathOfKeys(fields...)...)
	if len(at) > 0 && at[0].Key != "Values" {
		return nil
	}
	if len(at) > 1 {
		r.onValue(at[1:])
	}
	return &at
}

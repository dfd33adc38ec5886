package v3

import (
	"maps"
	"regexp"
	"slices"
	"text/template"
	"text/template/parse"
)

// callPrefix goes before the name of a replaced function in a template: "randAlpha 8" becomes
// `call (lookup "" "PawlFunctions" "" "-").randAlpha 8`.
const callPrefix = "call " + functionsLookup + "."

var callPrefixPattern = regexp.MustCompile(`\(?` + regexp.QuoteMeta(callPrefix))

// restoreCalls returns an error message of Helm's with the calls of replaced functions written as the chart has them.
func restoreCalls(message string) string {
	return callPrefixPattern.ReplaceAllString(message, "")
}

// RedirectsTplCalls returns false, because RedirectCalls never sees those texts.
func (Renderer) RedirectsTplCalls() bool {
	return false
}

// RedirectCalls rewrites a template to call the replacements. It returns a template that does not parse as it is, so
// that Helm reports the error.
func (Renderer) RedirectCalls(source []byte, functions template.FuncMap) []byte {
	parser := parse.New("t")
	parser.Mode = parse.SkipFuncCheck
	trees := map[string]*parse.Tree{}
	if _, err := parser.Parse(string(source), "", "", trees); err != nil {
		return source
	}
	calls := map[parse.Pos]string{}
	for _, tree := range trees {
		findReplacedCalls(tree.Root, functions, calls)
	}

	var rewritten []byte
	copiedUpTo := 0
	for _, position := range slices.Sorted(maps.Keys(calls)) {
		name := calls[position]
		call := callPrefix + name
		// These functions take no arguments, so they may themselves be arguments without parentheses.
		if name == "now" || name == "uuidv4" {
			call = "(" + call + ")"
		}
		rewritten = append(rewritten, source[copiedUpTo:position]...)
		rewritten = append(rewritten, call...)
		copiedUpTo = int(position) + len(name)
	}
	return append(rewritten, source[copiedUpTo:]...)
}

// findReplacedCalls adds to calls the name of each replaced function that is called below a node, by its position.
func findReplacedCalls(node parse.Node, functions template.FuncMap, calls map[parse.Pos]string) {
	if identifier, isIdentifier := node.(*parse.IdentifierNode); isIdentifier {
		if functions[identifier.Ident] != nil {
			calls[identifier.Pos] = identifier.Ident
		}
		return
	}
	for _, child := range childNodes(node) {
		findReplacedCalls(child, functions, calls)
	}
}

// childNodes returns the nodes directly below a node. An absent else branch or pipeline is a nil pointer in a Node.
func childNodes(node parse.Node) []parse.Node {
	switch node := node.(type) {
	case *parse.ListNode:
		if node == nil {
			return nil
		}
		return node.Nodes
	case *parse.PipeNode:
		if node == nil {
			return nil
		}
		var arguments []parse.Node
		for _, command := range node.Cmds {
			arguments = append(arguments, command.Args...)
		}
		return arguments
	case *parse.ActionNode:
		return []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		return []parse.Node{node.Pipe}
	case *parse.ChainNode:
		return []parse.Node{node.Node}
	case *parse.IfNode:
		return []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.RangeNode:
		return []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.WithNode:
		return []parse.Node{node.Pipe, node.List, node.ElseList}
	default:
		return nil
	}
}

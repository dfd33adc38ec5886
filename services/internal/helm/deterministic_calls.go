package helm

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"
)

// deterministicCallPrefix goes before the name of a replaced function in a template: "randAlpha 8" becomes
// `call (lookup "" "PawlFunctions" "" "-").randAlpha 8`.
const deterministicCallPrefix = "call " + functionsLookup + "."

var (
	// replacedFunctions is used only for its keys.
	replacedFunctions = deterministicFunctions(0)
	// replacedNamePattern is a quick test that saves parsing most templates.
	replacedNamePattern = regexp.MustCompile(`[\s({|](` + strings.Join(sortedKeys(replacedFunctions), "|") + `)\b`)
	randomCallPattern   = regexp.MustCompile(`\b(rand[A-Z]|gen[A-Z]|uuidv4|now\b|htpasswd|bcrypt|shuffle)`)
	callPrefixPattern   = regexp.MustCompile(`\(?` + regexp.QuoteMeta(deterministicCallPrefix))
)

// RestoreCalls returns an error message of Helm's with the calls of replaced functions written as the chart has them.
func RestoreCalls(message string) string {
	return callPrefixPattern.ReplaceAllString(message, "")
}

// MayRenderRandomly reports whether two renders of one input can differ. Only the calls in templates are replaced, so
// they can differ if tpl is given a random function by one of the chart's other files, or by the values.
func (c *Chart) MayRenderRandomly(valuesJSON []byte) bool {
	return c.hasRandomFiles || callsRandomFunction(valuesJSON)
}

func callsRandomFunction(source []byte) bool {
	return randomCallPattern.Match(extractActions(source))
}

// withDeterministicCalls rewrites a template to call the deterministic replacements. It returns a template that does
// not parse as it is, so that Helm reports the error.
func withDeterministicCalls(template []byte) []byte {
	if !replacedNamePattern.Match(extractActions(template)) {
		return template
	}
	parser := parse.New("t")
	parser.Mode = parse.SkipFuncCheck
	trees := map[string]*parse.Tree{}
	if _, err := parser.Parse(string(template), "", "", trees); err != nil {
		return template
	}
	calls := map[parse.Pos]string{}
	for _, tree := range trees {
		findReplacedCalls(tree.Root, calls)
	}

	var rewritten []byte
	copiedUpTo := 0
	for _, position := range slices.Sorted(maps.Keys(calls)) {
		name := calls[position]
		call := deterministicCallPrefix + name
		// These functions take no arguments, so they may themselves be arguments without parentheses.
		if name == "now" || name == "uuidv4" {
			call = "(" + call + ")"
		}
		rewritten = append(rewritten, template[copiedUpTo:position]...)
		rewritten = append(rewritten, call...)
		copiedUpTo = int(position) + len(name)
	}
	return append(rewritten, template[copiedUpTo:]...)
}

// findReplacedCalls adds to calls the name of each replaced function that is called below a node, by its position.
func findReplacedCalls(node parse.Node, calls map[parse.Pos]string) {
	if identifier, isIdentifier := node.(*parse.IdentifierNode); isIdentifier {
		if replacedFunctions[identifier.Ident] != nil {
			calls[identifier.Pos] = identifier.Ident
		}
		return
	}
	for _, child := range childNodes(node) {
		findReplacedCalls(child, calls)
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

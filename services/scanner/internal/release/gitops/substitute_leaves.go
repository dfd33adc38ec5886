package gitops

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

const (
	// safeWord matches a text that means the same in every style of YAML scalar, and that cannot end a scalar.
	safeWord = `[\w/](?:[\w./@+=:,-]*[\w./@+=,-])?`
	// leafSeparator joins the texts that are expanded together. No text that survivesYAML has it.
	leafSeparator = "\x01"
	// maxSimpleKey is the length up to which YAML writes a key on the line of its value.
	maxSimpleKey = 128
)

var (
	wholeWord = regexp.MustCompile(`^` + safeWord + `$`)
	// variableUse matches an escaped dollar, a variable with an optional default, or the start of any other expression.
	// Its groups are the variable's name and the default.
	variableUse = regexp.MustCompile(`\$\$|\$\{(\w+)(?::[=-](` + safeWord + `))?\}|\$\{`)
	// mayBeTyped matches every text that YAML reads as a number, a boolean or null, if the text has a word in it.
	mayBeTyped = regexp.MustCompile(`^(?:[\d_.+-][\w.+-]*|\w{1,5})$`)
	// exactNumber matches numbers that YAML writes as JSON does.
	exactNumber = regexp.MustCompile(`^(?:0|-?[1-9]\d{0,14}|(?:0|[1-9]\d{0,5})\.\d{0,3}[1-9])$`)
)

// expandLeaves gives the result of expandObject without writing and parsing YAML, which is most of that function's
// cost. It returns nil unless every variable is certain to change only the scalar that it is in.
func (s *substitution) expandLeaves(object *yamltree.Node) *yamltree.Node {
	templates, isSimple := s.appendTemplates(nil, object)
	if !isSimple {
		return nil
	}
	joined, _, err := s.expand(strings.Join(templates, leafSeparator), realValue)
	// Unset variables are reported in the order in which YAML writes the keys, which differs for keys with digits.
	if err != nil || (len(s.unknown) > 1 && !s.variables.mayHaveMore) {
		return nil
	}
	expanded := map[string]string{}
	for i, text := range strings.Split(joined, leafSeparator)[:len(templates)] {
		expanded[templates[i]] = text
	}
	return s.withExpandedLeaves(object, expanded)
}

// appendTemplates appends the strings below a node that have a dollar. isSimple is false if anything below the node
// needs expandObject.
func (s *substitution) appendTemplates(templates []string, n *yamltree.Node) (all []string, isSimple bool) {
	if n.Kind == yamltree.Number {
		return templates, exactNumber.MatchString(n.Value)
	}
	if n.Kind == yamltree.String {
		if hasDollar(n) {
			return append(templates, n.Value), survivesYAML(n.Value) && s.insertsOnlyWords(n.Value)
		}
		return templates, survivesYAML(n.Value)
	}
	for key, field := range n.Fields {
		templates, isSimple = s.appendTemplates(templates, field)
		if !isSimple || !isSimpleKey(key) {
			return nil, false
		}
	}
	for _, item := range n.Items {
		templates, isSimple = s.appendTemplates(templates, item)
		if !isSimple {
			return nil, false
		}
	}
	return templates, true
}

func isSimpleKey(key string) bool {
	return key != "<<" && len(key) <= maxSimpleKey && !strings.ContainsAny(key, "$\n") && survivesYAML(key)
}

// survivesYAML reports whether a string is certain to be unchanged after it has been written as YAML and parsed.
func survivesYAML(text string) bool {
	if strings.Contains(text, "\n") && strings.ContainsAny(text[:1], " \t\n") {
		return false
	}
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r != '\n' && r != '\t' && (!unicode.IsPrint(r) || r == unicode.ReplacementChar)
	})
}

// insertsOnlyWords reports whether each expression in a template is replaced by a word.
func (s *substitution) insertsOnlyWords(template string) bool {
	for _, groups := range variableUse.FindAllStringSubmatch(template, -1) {
		if groups[0] == "$$" {
			continue
		}
		name := groups[1]
		fallback := groups[2]
		v, isSet := s.lookUp(name)
		usesFallback := v.value == "" && fallback != ""
		// A variable that is not set is replaced by its fallback or by the word of unknownVariable.
		if name == "" || (isSet && !usesFallback && !wholeWord.MatchString(v.value)) {
			return false
		}
	}
	return true
}

// withExpandedLeaves returns a node in which each template is replaced by its expanded text, or nil if it is not sure
// of a type. The result shares the parts that have no template.
func (s *substitution) withExpandedLeaves(n *yamltree.Node, expanded map[string]string) *yamltree.Node {
	if n.IsLeaf() {
		if !hasDollar(n) {
			return n
		}
		return s.expandedLeaf(n, expanded[n.Value])
	}
	result := n
	unshare := func() *yamltree.Node {
		if result == n {
			result = &yamltree.Node{Kind: n.Kind, Fields: maps.Clone(n.Fields), Items: slices.Clone(n.Items)}
		}
		return result
	}
	for key, field := range n.Fields {
		if changed := s.withExpandedLeaves(field, expanded); changed == nil {
			return nil
		} else if changed != field {
			unshare().Fields[key] = changed
		}
	}
	for i, item := range n.Items {
		if changed := s.withExpandedLeaves(item, expanded); changed == nil {
			return nil
		} else if changed != item {
			unshare().Items[i] = changed
		}
	}
	return result
}

// expandedLeaf returns what a template becomes, given its expanded text. It returns nil if it is not sure of the type.
func (s *substitution) expandedLeaf(template *yamltree.Node, text string) *yamltree.Node {
	leaf := yamltree.NewString(text)
	if mayBeTyped.MatchString(text) {
		// YAML writes such a template without quotes, unless it starts like the marker of a document.
		if strings.ContainsAny(text[:1], ".-") {
			return nil
		}
		typed, err := yamltree.FromYAML([]byte(text))
		if err != nil {
			return nil
		}
		leaf = typed
	}
	leaf.Marked = s.tracedText(template)
	return leaf
}

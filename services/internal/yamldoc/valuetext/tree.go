package valuetext

import (
	"math"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// node is a parsed node, with its offsets in the document's text.
type node struct {
	*yaml.Node
	// owner is nil for the document's root.
	owner   *entry
	entries []*entry
	// target is the node that an alias names.
	target *node
	// properties is the node's anchor and tag.
	properties              string
	anchorAt, propertiesEnd int
	// begin is before the properties, and start is after them.
	begin, start, end int
}

// entry is a key of a map with its value, or an item of a list.
type entry struct {
	parent *node
	// key is nil for an item.
	key, value *node
	// start is at the key, the dash, or the value of an item in a flow list.
	start int
	// afterIndicator is after the colon or the dash.
	afterIndicator int
	mark           *mark
}

func (n *node) isFlow() bool        { return n.Style&yaml.FlowStyle != 0 }
func (n *node) isBlockScalar() bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }
func (n *node) isCollection() bool  { return n.Kind == yaml.MappingNode || n.Kind == yaml.SequenceNode }

func (n *node) isBlockCollection() bool { return n.isCollection() && !n.isFlow() }

// isEmpty reports whether the node has no text, like the value in "key:".
func (n *node) isEmpty() bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&^yaml.TaggedStyle == 0
}

func (n *node) brackets() string {
	if n.Kind == yaml.MappingNode {
		return "{}"
	}
	return "[]"
}

// quote returns the character that a scalar is quoted with, or "".
func (n *node) quote() string {
	switch {
	case n.Style&yaml.DoubleQuotedStyle != 0:
		return `"`
	case n.Style&yaml.SingleQuotedStyle != 0:
		return "'"
	default:
		return ""
	}
}

func (n *node) resolved() *node {
	if n.target != nil {
		return n.target
	}
	return n
}

// takes reports whether the node is the kind of collection that a step leads into.
func (n *node) takes(step valueedit.Step) bool {
	if step.IsIndex {
		return n.resolved().Kind == yaml.SequenceNode
	}
	return n.resolved().Kind == yaml.MappingNode
}

// container returns the collection in which the node is written, or nil.
func (n *node) container() *node {
	if n.owner == nil {
		return nil
	}
	return n.owner.parent
}

// merged returns the node itself and every map that it merges with "<<", in their order of precedence.
func (n *node) merged() []*node { return n.appendMerged(nil) }

func (n *node) appendMerged(found []*node) []*node {
	n = n.resolved()
	if slices.Contains(found, n) {
		return found
	}
	found = append(found, n)
	for _, e := range n.entries {
		if !e.isMerge() {
			continue
		}
		if e.value.Kind != yaml.SequenceNode {
			found = e.value.appendMerged(found)
			continue
		}
		for _, item := range e.value.entries {
			found = item.value.appendMerged(found)
		}
	}
	return found
}

// members returns a collection's own and merged entries, with those that others override.
func (n *node) members() []*entry {
	var members []*entry
	for _, part := range n.merged() {
		members = append(members, part.entries...)
	}
	return slices.DeleteFunc(members, (*entry).isMerge)
}

// named returns the entries with a key. The first is the one that counts: Helm takes the last of duplicate keys.
func (n *node) named(key string) []*entry {
	var named []*entry
	for _, part := range n.merged() {
		for _, e := range slices.Backward(part.entries) {
			if e.key != nil && !e.isMerge() && e.name() == key {
				named = append(named, e)
			}
		}
	}
	return named
}

// child returns the entry that a step leads to, or nil.
func (n *node) child(step valueedit.Step) *entry {
	if n == nil || !n.takes(step) {
		return nil
	}
	if items := n.resolved().entries; step.IsIndex && step.Index >= 0 && step.Index < len(items) {
		return items[step.Index]
	}
	if named := n.named(step.Key); !step.IsIndex && len(named) > 0 {
		return named[0]
	}
	return nil
}

// follow returns the entries on a path, as far as they exist.
func (n *node) follow(path valueedit.Path) []*entry {
	var trail []*entry
	for _, step := range path {
		e := n.child(step)
		if e == nil {
			break
		}
		trail = append(trail, e)
		n = e.value
	}
	return trail
}

func (e *entry) name() string  { return e.key.resolved().Value }
func (e *entry) isMerge() bool { return e.key != nil && e.key.Tag == "!!merge" }
func (e *entry) index() int    { return slices.Index(e.parent.entries, e) }

// holds reports whether a node is written in the entry.
func (e *entry) holds(n *node) bool { return e.start <= n.begin && n.begin < e.value.end }

// decode returns a node's value in the types of decoded JSON.
func decode(parsed *yaml.Node) any {
	parsed = yamldoc.Resolve(parsed)
	switch parsed.Kind {
	case yaml.MappingNode:
		values := map[string]any{}
		for _, e := range yamldoc.Entries(parsed) {
			values[e.Key.Value] = decode(lastValue(parsed, e))
		}
		return values
	case yaml.SequenceNode:
		items := make([]any, len(parsed.Content))
		for i, item := range parsed.Content {
			items[i] = decode(item)
		}
		return items
	default:
		return decodeScalar(parsed)
	}
}

// lastValue returns an entry's value, or that of its last duplicate.
func lastValue(mapping *yaml.Node, e yamldoc.Entry) *yaml.Node {
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		if mapping.Content[i].Value == e.Key.Value {
			return mapping.Content[i+1]
		}
	}
	return e.Value
}

func decodeScalar(scalar *yaml.Node) any {
	if isOn, isBool := yamldoc.Bool(scalar.Value); isBool && (scalar.Style == 0 || scalar.Tag == "!!bool") {
		return isOn
	}
	switch scalar.Tag {
	case "!!null":
		return nil
	case "!!int", "!!float":
		var number float64
		if err := scalar.Decode(&number); err == nil && !math.IsNaN(number) {
			return number
		}
	}
	return scalar.Value
}

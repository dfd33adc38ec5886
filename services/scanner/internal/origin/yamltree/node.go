// Package yamltree is a Kubernetes object, or a set of values, whose leaves remember where
// they were written.
package yamltree

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// Kind is a JSON type.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	String
	Map
	List
)

// Node is a JSON value. Nodes are shared between builds, so none is changed once it is made.
// Methods that read accept nil, which stands for absent.
type Node struct {
	Kind Kind
	// Value is a string's content, or the JSON of any other scalar.
	Value  string
	Fields map[string]*Node
	Items  []*Node
	// Marked is a leaf's text with a marker after each piece, saying which bytes
	// supplied it. See package files.
	Marked string
}

// NewString returns a string.
func NewString(value string) *Node { return &Node{Kind: String, Value: value} }

// NewMap returns an empty map.
func NewMap() *Node { return &Node{Kind: Map, Fields: map[string]*Node{}} }

// Field returns a map's value, even if that is null.
func (n *Node) Field(key string) *Node {
	if n == nil {
		return nil
	}
	return n.Fields[key]
}

// Get follows keys down. It returns nil when there is nothing there, or null.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		n = n.Field(key)
	}
	if n == nil || n.Kind == Null {
		return nil
	}
	return n
}

// Text returns the scalar at keys, or "".
func (n *Node) Text(keys ...string) string {
	n = n.Get(keys...)
	if n == nil {
		return ""
	}
	return n.Value
}

// IsTrue reports whether there is a true at keys.
func (n *Node) IsTrue(keys ...string) bool {
	value, _ := yamldoc.Bool(n.Text(keys...))
	return value
}

// List returns the items of the list at keys.
func (n *Node) List(keys ...string) []*Node {
	n = n.Get(keys...)
	if n == nil {
		return nil
	}
	return n.Items
}

// Item returns a list's item, or nil.
func (n *Node) Item(i int) *Node {
	if n == nil || i >= len(n.Items) {
		return nil
	}
	return n.Items[i]
}

// Keys returns a map's keys in order.
func (n *Node) Keys() []string {
	if n == nil || len(n.Fields) == 0 {
		return nil
	}
	keys := slices.AppendSeq(make([]string, 0, len(n.Fields)), maps.Keys(n.Fields))
	slices.Sort(keys)
	return keys
}

// IsLeaf reports whether the node is a scalar, or an empty map or list.
func (n *Node) IsLeaf() bool { return len(n.Fields) == 0 && len(n.Items) == 0 }

// Step is a key, or for Index above -1 a place in a list.
type Step struct {
	Key   string
	Index int
}

// Path leads down to a node.
type Path []Step

// Keys spells each step, an index as its number.
func (p Path) Keys() []string {
	keys := make([]string, len(p))
	for i, step := range p {
		keys[i] = step.Key
		if step.Index >= 0 {
			keys[i] = strconv.Itoa(step.Index)
		}
	}
	return keys
}

// String spells the path as Helm's --set does, with any stand-in for a key in its short form.
func (p Path) String() string {
	var spelled strings.Builder
	for i, step := range p {
		if step.Index >= 0 {
			spelled.WriteString("[" + strconv.Itoa(step.Index) + "]")
			continue
		}
		if i > 0 {
			spelled.WriteByte('.')
		}
		spelled.WriteString(strings.ReplaceAll(secretkey.Shorten(step.Key), ".", `\.`))
	}
	return spelled.String()
}

// Below returns the path one key further down, sharing nothing.
func (p Path) Below(key string) Path { return append(slices.Clip(p), Step{key, -1}) }

// At follows a path down. It returns nil when there is nothing there.
func (n *Node) At(path Path) *Node {
	for _, step := range path {
		if step.Index >= 0 {
			n = n.Item(step.Index)
		} else {
			n = n.Field(step.Key)
		}
	}
	return n
}

// With returns a copy that has another node at a path that exists.
func (n *Node) With(path Path, replacement *Node) *Node {
	if len(path) == 0 {
		return replacement
	}
	copied := &Node{Kind: n.Kind, Fields: maps.Clone(n.Fields), Items: slices.Clone(n.Items)}
	if below := n.At(path[:1]).With(path[1:], replacement); path[0].Index >= 0 {
		copied.Items[path[0].Index] = below
	} else {
		copied.Fields[path[0].Key] = below
	}
	return copied
}

// Leaves yields every leaf in order. The path is valid only until the next.
func (n *Node) Leaves() iter.Seq2[Path, *Node] {
	return func(yield func(Path, *Node) bool) {
		if n != nil {
			n.walk(make(Path, 0, 16), yield)
		}
	}
}

func (n *Node) walk(path Path, yield func(Path, *Node) bool) bool {
	if n.IsLeaf() {
		return yield(path, n)
	}
	for _, key := range n.Keys() {
		if !n.Fields[key].walk(append(path, Step{key, -1}), yield) {
			return false
		}
	}
	for i, item := range n.Items {
		if !item.walk(append(path, Step{Index: i}), yield) {
			return false
		}
	}
	return true
}

// Any reports whether some leaf, or some key taken as a string, satisfies match.
func (n *Node) Any(match func(leaf *Node) bool) bool {
	if n == nil || n.IsLeaf() {
		return n != nil && match(n)
	}
	for key, field := range n.Fields {
		if match(&Node{Kind: String, Value: key}) || field.Any(match) {
			return true
		}
	}
	return slices.ContainsFunc(n.Items, func(item *Node) bool { return item.Any(match) })
}

// MapKeys returns a copy in which each key is what change makes of it. The leaves are shared.
func (n *Node) MapKeys(change func(key string) string) *Node {
	if n.IsLeaf() {
		return n
	}
	copied := &Node{Kind: n.Kind}
	if n.Kind == Map {
		copied.Fields = make(map[string]*Node, len(n.Fields))
	}
	for _, key := range n.Keys() {
		copied.Fields[change(key)] = n.Fields[key].MapKeys(change)
	}
	for _, item := range n.Items {
		copied.Items = append(copied.Items, item.MapKeys(change))
	}
	return copied
}

// MapLeaves returns a copy in which each leaf is what change makes of it.
func (n *Node) MapLeaves(change func(leaf Node) Node) *Node {
	if n.IsLeaf() {
		return new(change(*n))
	}
	copied := &Node{Kind: n.Kind}
	if n.Kind == Map {
		copied.Fields = make(map[string]*Node, len(n.Fields))
	}
	for key, field := range n.Fields {
		copied.Fields[key] = field.MapLeaves(change)
	}
	for _, item := range n.Items {
		copied.Items = append(copied.Items, item.MapLeaves(change))
	}
	return copied
}

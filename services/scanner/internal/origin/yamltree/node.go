// Package yamltree represents a Kubernetes object, or a set of Helm values, as a tree whose leaves can carry markers
// that say where they were written. Package origin creates and resolves the markers.
package yamltree

import (
	"iter"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// Kind is a JSON type.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Bool
	Number
	String
	Map
	List
)

// Node is a JSON value. Builds share nodes, so a node must not be modified once it is complete. The methods that look
// up a value accept a nil receiver, which stands for an absent value.
type Node struct {
	Kind Kind
	// Value is a string's content, or the JSON of any other scalar.
	Value  string
	Fields map[string]*Node
	Items  []*Node
	// Marked is a leaf's text with a marker after each piece of it. A marker names the bytes that supplied the piece.
	Marked string
}

// NewString returns a string node without markers.
func NewString(value string) *Node { return &Node{Kind: String, Value: value} }

// NewMap returns an empty map.
func NewMap() *Node { return &Node{Kind: Map, Fields: map[string]*Node{}} }

// Field returns the value of a key in a map, or nil. Unlike Get, it returns a null as a node.
func (n *Node) Field(key string) *Node {
	if n == nil {
		return nil
	}
	return n.Fields[key]
}

// Get returns the node at a path of keys. It returns nil if the node is absent or null.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		n = n.Field(key)
	}
	if n == nil || n.Kind == Null {
		return nil
	}
	return n
}

// Text returns the Value of the scalar at a path of keys, or "".
func (n *Node) Text(keys ...string) string {
	n = n.Get(keys...)
	if n == nil {
		return ""
	}
	return n.Value
}

// IsTrue reports whether the scalar at a path of keys is a YAML boolean that means true.
func (n *Node) IsTrue(keys ...string) bool {
	value, _ := yamldoc.Bool(n.Text(keys...))
	return value
}

// List returns the items of the list at a path of keys, or nil.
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

// Keys returns a map's keys, sorted.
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

// At returns the node at a path, or nil.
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

// With returns a copy of the tree in which the node at a path is replaced. The path must exist. The copy shares the
// nodes that are not on the path.
func (n *Node) With(path Path, replacement *Node) *Node {
	if len(path) == 0 {
		return replacement
	}
	copied := &Node{Kind: n.Kind, Fields: maps.Clone(n.Fields), Items: slices.Clone(n.Items)}
	child := n.At(path[:1]).With(path[1:], replacement)
	if step := path[0]; step.Index >= 0 {
		copied.Items[step.Index] = child
	} else {
		copied.Fields[step.Key] = child
	}
	return copied
}

// Leaves yields every leaf with its path, in the order of sorted keys and list indexes. The path is overwritten by the
// next iteration, so a caller that keeps a path must clone it.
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
		if !n.Fields[key].walk(append(path, keyStep(key)), yield) {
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

// Any reports whether match is true for any leaf or any map key. A key is passed to match as a string node.
func (n *Node) Any(match func(leaf *Node) bool) bool {
	if n == nil {
		return false
	}
	if n.IsLeaf() {
		return match(n)
	}
	for key, field := range n.Fields {
		if match(&Node{Kind: String, Value: key}) || field.Any(match) {
			return true
		}
	}
	return slices.ContainsFunc(n.Items, func(item *Node) bool { return item.Any(match) })
}

// MapKeys returns a copy of the tree in which each key is replaced by change(key). The copy shares the leaves.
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

// MapLeaves returns a copy of the tree in which each leaf is replaced by change(leaf).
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

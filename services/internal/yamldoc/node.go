package yamldoc

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// Entry is one key of a mapping.
type Entry struct {
	Key *yaml.Node
	// Value may be an alias.
	Value *yaml.Node
}

// Resolve follows an alias to the node it names.
func Resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether node is absent or null.
func IsNull(node *yaml.Node) bool {
	node = Resolve(node)
	return node == nil || node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}

// Entries returns a mapping's keys, those merged in with "<<" included.
func Entries(node *yaml.Node) []Entry {
	var entries []Entry
	// Visiting each mapping once keeps cycles and alias bombs cheap.
	visited := map[*yaml.Node]bool{}
	taken := map[string]bool{}
	var collect func(*yaml.Node)
	collect = func(mapping *yaml.Node) {
		mapping = Resolve(mapping)
		if mapping == nil || mapping.Kind != yaml.MappingNode || visited[mapping] {
			return
		}
		visited[mapping] = true
		var merged []*yaml.Node
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			key := Resolve(mapping.Content[i])
			value := mapping.Content[i+1]
			switch {
			case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				merged = append(merged, value.Content...)
			case key.Tag == "!!merge":
				merged = append(merged, value)
			case !taken[key.Value]:
				taken[key.Value] = true
				entries = append(entries, Entry{Key: key, Value: value})
			}
		}
		for _, other := range merged {
			collect(other)
		}
	}
	collect(node)
	return entries
}

// Get follows keys down from node, through aliases and merges. It returns nil
// when there is nothing there, or null.
func Get(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		var next *yaml.Node
		for _, entry := range Entries(node) {
			if entry.Key.Value == key {
				next = entry.Value
				break
			}
		}
		node = next
	}
	if IsNull(node) {
		return nil
	}
	return Resolve(node)
}

// Text returns the scalar at keys as it was written, never through a number.
func Text(node *yaml.Node, keys ...string) string {
	node = Get(node, keys...)
	if node != nil && node.Kind == yaml.ScalarNode {
		return node.Value
	}
	return ""
}

// Bool reads a boolean as Kubernetes does, which includes YAML 1.1's spellings.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}

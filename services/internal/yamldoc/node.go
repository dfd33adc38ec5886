package yamldoc

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// Entry is one key of a mapping, with its value.
type Entry struct {
	Key *yaml.Node
	// Value may be an alias.
	Value *yaml.Node
}

// Resolve returns the node that an alias refers to. Any other node is returned as it is.
func Resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether node is absent or null.
func IsNull(node *yaml.Node) bool {
	node = Resolve(node)
	if node == nil {
		return true
	}
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}

// Entries returns the entries of a mapping, including those that are merged in with "<<". If a key appears twice, the
// first entry wins, and the mapping's own entries come before merged entries.
func Entries(node *yaml.Node) []Entry {
	node = Resolve(node)
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	entries := make([]Entry, 0, len(node.Content)/2)
	return appendEntries(entries, node, map[*yaml.Node]bool{}, map[string]bool{})
}

// appendEntries appends the entries of a mapping whose keys are not in seenKeys. It skips the mappings in visited, so
// that cycles and alias bombs stay cheap.
func appendEntries(entries []Entry, mapping *yaml.Node, visited map[*yaml.Node]bool, seenKeys map[string]bool) []Entry {
	mapping = Resolve(mapping)
	if mapping == nil || mapping.Kind != yaml.MappingNode || visited[mapping] {
		return entries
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
		case !seenKeys[key.Value]:
			seenKeys[key.Value] = true
			entries = append(entries, Entry{Key: key, Value: value})
		}
	}
	for _, other := range merged {
		entries = appendEntries(entries, other, visited, seenKeys)
	}
	return entries
}

// Get follows a path of keys down from node, through aliases and merges. It returns nil if the value is absent or null.
func Get(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		node = valueOf(Resolve(node), key)
	}
	if IsNull(node) {
		return nil
	}
	return Resolve(node)
}

// valueOf returns the value that Entries has for a key, or nil. It lists the entries only if some are merged in.
func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	hasMerge := false
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if written := Resolve(mapping.Content[i]); written.Tag == "!!merge" {
			hasMerge = true
		} else if written.Value == key {
			return mapping.Content[i+1]
		}
	}
	if !hasMerge {
		return nil
	}
	for _, entry := range Entries(mapping) {
		if entry.Key.Value == key {
			return entry.Value
		}
	}
	return nil
}

// Text returns the scalar at a path of keys as it was written, so that 1.10 does not become 1.1. It returns "" if
// there is no scalar.
func Text(node *yaml.Node, keys ...string) string {
	node = Get(node, keys...)
	if node != nil && node.Kind == yaml.ScalarNode {
		return node.Value
	}
	return ""
}

// Bool parses a boolean as Kubernetes does, which includes the YAML 1.1 forms such as yes and off.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}

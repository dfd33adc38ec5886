package yamldoc

import (
	"fmt"

	"go.yaml.in/yaml/v4"
)

const (
	// maxAliasedSize limits how much a file may grow when its aliases are expanded.
	maxAliasedSize = 8 << 20
	// nodeOverhead is the size that is counted for each node, in addition to the bytes of its text.
	nodeOverhead = 64
)

// Check reports YAML that parses but cannot be used: a duplicate key, an alias inside its own anchor, or aliases that
// expand the file too much. If it reports nothing, aliases are safe to follow.
func (f *File) Check() *Error { return f.check(checker{}) }

// CheckAliases is Check without the test for duplicate keys. It is for Helm values, in which the last duplicate wins.
func (f *File) CheckAliases() *Error { return f.check(checker{allowsDuplicates: true}) }

func (f *File) check(c checker) *Error {
	c.anchorSizes = map[*yaml.Node]int{}
	for _, document := range f.Documents {
		if _, err := c.measure(document, false); err != nil {
			return err
		}
	}
	return nil
}

type checker struct {
	allowsDuplicates bool
	// anchorSizes holds the expanded size of each anchored node that has been visited completely.
	anchorSizes map[*yaml.Node]int
	// aliasedSize is the sum of the expanded sizes of all aliases so far.
	aliasedSize int
}

// measure checks node and its descendants, and returns the size of node with its aliases expanded.
// mayBeSecret is true below a key that holds the content of a Secret.
func (c *checker) measure(node *yaml.Node, mayBeSecret bool) (int, *Error) {
	if node.Kind == yaml.AliasNode {
		return c.measureAlias(node)
	}
	isMapping := node.Kind == yaml.MappingNode
	if isMapping && !c.allowsDuplicates {
		if err := findDuplicateKey(node, mayBeSecret); err != nil {
			return 0, err
		}
	}
	size := nodeOverhead + len(node.Value)
	for i, child := range node.Content {
		isSecretData := isMapping && i%2 == 1 && isSecretDataKey(node.Content[i-1].Value)
		childSize, err := c.measure(child, mayBeSecret || isSecretData)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		c.anchorSizes[node] = size
	}
	return size, nil
}

func (c *checker) measureAlias(alias *yaml.Node) (int, *Error) {
	size, isComplete := c.anchorSizes[alias.Alias]
	if !isComplete && !IsNull(alias) {
		return 0, &Error{Line: alias.Line, Message: "an alias stands inside its own anchor"}
	}
	c.aliasedSize += size
	if c.aliasedSize > maxAliasedSize {
		message := fmt.Sprintf("aliases expand the file beyond the limit of %d MiB", maxAliasedSize>>20)
		return 0, &Error{Line: alias.Line, Message: message}
	}
	return size, nil
}

// isSecretDataKey reports whether a key would hold the content of a Secret. The object's kind is not checked, because
// a patch need not say that it is for a Secret.
func isSecretDataKey(key string) bool { return key == "data" || key == "stringData" }

// findDuplicateKey reports the first key that a mapping has twice. If the key may be secret, it is not quoted.
func findDuplicateKey(mapping *yaml.Node, mayBeSecret bool) *Error {
	lines := make(map[string]int, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if key.Kind != yaml.ScalarNode || key.Tag == "!!merge" {
			continue
		}
		if firstLine, seen := lines[key.Value]; seen {
			subject := fmt.Sprintf("key %q", key.Value)
			if mayBeSecret {
				subject = "this key"
			}
			message := fmt.Sprintf("invalid YAML: %s is already set at line %d", subject, firstLine)
			return &Error{Line: key.Line, Message: message}
		}
		lines[key.Value] = key.Line
	}
	return nil
}

// CheckText parses and checks YAML that is embedded in a string, such as an inline patch.
func CheckText(text string) *Error {
	file, err := Parse([]byte(text))
	if err != nil {
		return err
	}
	return file.Check()
}

package yamldoc

import (
	"fmt"

	"go.yaml.in/yaml/v4"
)

// maxAliased is how much a file's aliases may add to it, counting a byte of text as 1 and a node as nodeWeight.
const (
	maxAliased = 8 << 20
	nodeWeight = 64
)

// Check reports what parses but cannot be used: a key that is set twice, or aliases
// that go round or multiply the file. After it, aliases are safe to follow.
func (f *File) Check() *Error { return f.check(checker{}) }

// CheckAliases is Check for values, in which the last of two equal keys wins.
func (f *File) CheckAliases() *Error { return f.check(checker{allowsDuplicates: true}) }

func (f *File) check(c checker) *Error {
	c.weights = map[*yaml.Node]int{}
	for _, document := range f.Documents {
		c.weigh(document)
	}
	return c.fault
}

type checker struct {
	// weights has an anchored node once all of it has been seen.
	weights map[*yaml.Node]int
	aliased int
	fault   *Error

	allowsDuplicates bool
	// isInData is true below a key that holds a Secret's content. A patch need not say that it is for a Secret.
	isInData bool
}

func (c *checker) weigh(node *yaml.Node) int {
	if c.fault != nil {
		return 0
	}
	if node.Kind == yaml.AliasNode {
		weight, complete := c.weights[node.Alias]
		c.aliased += weight
		if !complete && !IsNull(node) {
			c.fault = &Error{Line: node.Line, Message: "an alias stands inside its own anchor"}
		} else if c.aliased > maxAliased {
			c.fault = &Error{Line: node.Line, Message: fmt.Sprintf("aliases expand the file beyond the limit of %d MiB", maxAliased>>20)}
		}
		return weight
	}
	if node.Kind == yaml.MappingNode && !c.allowsDuplicates {
		c.fault = duplicateKey(node, c.isInData)
	}
	weight := nodeWeight + len(node.Value)
	wasInData := c.isInData
	for i, child := range node.Content {
		c.isInData = wasInData || node.Kind == yaml.MappingNode && i%2 == 1 && holdsData(node.Content[i-1].Value)
		weight += c.weigh(child)
	}
	c.isInData = wasInData
	if node.Anchor != "" {
		c.weights[node] = weight
	}
	return weight
}

func holdsData(key string) bool { return key == "data" || key == "stringData" }

func duplicateKey(mapping *yaml.Node, mayBeSecret bool) *Error {
	lines := make(map[string]int, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if key.Kind != yaml.ScalarNode || key.Tag == "!!merge" {
			continue
		}
		first, seen := lines[key.Value]
		if seen && mayBeSecret {
			message := fmt.Sprintf("invalid YAML: this key is already set at line %d", first)
			return &Error{Line: key.Line, Message: message}
		}
		if seen {
			return &Error{Line: key.Line, Message: fmt.Sprintf("invalid YAML: key %q is already set at line %d", key.Value, first)}
		}
		lines[key.Value] = key.Line
	}
	return nil
}

// CheckText parses and checks YAML that stands inside something else.
func CheckText(text string) *Error {
	file, fault := Parse([]byte(text))
	if fault != nil {
		return fault
	}
	return file.Check()
}

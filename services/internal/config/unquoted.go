package config

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// checkUnquotedValues finds a value that lacks quotes, so that YAML reads its commas or braces as syntax. Such a value
// may be a password. It must be refused before the decoder quotes a part of it as an unknown key or a bad address.
// Any other error in the file is left for the decoder to report.
func checkUnquotedValues(content []byte) *yamldoc.Error {
	file, err := yamldoc.Parse(content)
	if err != nil || len(file.Documents) == 0 {
		return nil
	}
	return findUnquotedValue(file.Documents[0])
}

func findUnquotedValue(node *yaml.Node) *yamldoc.Error {
	isFlow := node.Style&yaml.FlowStyle != 0
	if isFlow && node.Kind == yaml.MappingNode && len(node.Content) == 2 && isOmitted(node.Content[1]) {
		return &yamldoc.Error{Line: node.Line, Message: "a value that starts with { needs quotes"}
	}
	for i, child := range node.Content {
		if err := findUnquotedValue(child); err != nil {
			return err
		}
		if isFlow && continuesPreviousValue(node, i) {
			return &yamldoc.Error{Line: child.Line, Message: "a value with a comma needs quotes inside { } or [ ]"}
		}
	}
	return nil
}

// continuesPreviousValue reports whether child i of a flow collection looks like the rest of the value before it, cut
// off at a comma. In a mapping the rest shows as a key without a value, and in a list as the end of a URL.
func continuesPreviousValue(collection *yaml.Node, i int) bool {
	children := collection.Content
	if i == 0 || !followsComma(children[i-1], children[i]) {
		return false
	}
	if collection.Kind == yaml.MappingNode {
		isKey := i%2 == 0
		return isKey && isOmitted(children[i+1])
	}
	return isURLCutInLogin(children[i-1], children[i:])
}

// followsComma reports whether first is an unquoted scalar, and second is a scalar that starts one character after it.
func followsComma(first, second *yaml.Node) bool {
	if first.Kind != yaml.ScalarNode || second.Kind != yaml.ScalarNode || first.Style != 0 {
		return false
	}
	commaColumn := first.Column + utf8.RuneCountInString(first.Value)
	return second.Line == first.Line && second.Column == commaColumn+1
}

// isOmitted reports whether a key has no value at all, not even an explicit null.
func isOmitted(value *yaml.Node) bool { return yamldoc.IsNull(value) && value.Value == "" }

// isURLCutInLogin reports whether first is a URL that ends inside its login, and a later item has the @ and the host.
func isURLCutInLogin(first *yaml.Node, later []*yaml.Node) bool {
	_, authority, hasScheme := strings.Cut(first.Value, "://")
	if !hasScheme || strings.ContainsAny(authority, "/@") {
		return false
	}
	for _, item := range later {
		if strings.Contains(item.Value, "://") {
			return false
		}
		if strings.Contains(item.Value, "@") {
			return true
		}
	}
	return false
}

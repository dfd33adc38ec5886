package config

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// checkSplitValues leaves any other fault in the file for the decoder to report.
func checkSplitValues(content []byte) *yamldoc.Error {
	file, fault := yamldoc.Parse(content)
	if fault != nil || len(file.Documents) == 0 {
		return nil
	}
	return findSplitValue(file.Documents[0])
}

// findSplitValue finds an unquoted value inside braces or brackets that YAML has taken apart. The value may be
// a password, so it must be refused before a part of it is quoted as an unknown key or a bad address.
func findSplitValue(node *yaml.Node) *yamldoc.Error {
	isFlow := node.Style&yaml.FlowStyle != 0
	if isFlow && node.Kind == yaml.MappingNode && len(node.Content) == 2 && isOmitted(node.Content[1]) {
		return &yamldoc.Error{Line: node.Line, Message: "a value that starts with { needs quotes"}
	}
	for i, child := range node.Content {
		if fault := findSplitValue(child); fault != nil {
			return fault
		}
		if i == 0 || !isFlow || !followsComma(node.Content[i-1], child) {
			continue
		}
		isKeyAlone := node.Kind == yaml.MappingNode && i%2 == 0 && isOmitted(node.Content[i+1])
		if isKeyAlone || node.Kind == yaml.SequenceNode && splitsLogin(node.Content[i-1], node.Content[i:]) {
			return &yamldoc.Error{Line: child.Line, Message: "a value with a comma needs quotes inside { } or [ ]"}
		}
	}
	return nil
}

// followsComma reports whether only one character lies between two unquoted scalars.
func followsComma(first, second *yaml.Node) bool {
	return first.Kind == yaml.ScalarNode && second.Kind == yaml.ScalarNode && first.Style == 0 &&
		first.Line == second.Line && first.Column+utf8.RuneCountInString(first.Value)+1 == second.Column
}

func isOmitted(value *yaml.Node) bool { return yamldoc.IsNull(value) && value.Value == "" }

// splitsLogin reports whether first is a URL that ends in its login, and a later item has the rest.
func splitsLogin(first *yaml.Node, later []*yaml.Node) bool {
	_, authority, isURL := strings.Cut(first.Value, "://")
	if !isURL || strings.ContainsAny(authority, "/@") {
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

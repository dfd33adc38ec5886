package yamldoc

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// IsPlain reports whether the file keeps to the part of YAML that maps directly to JSON, and that kustomize's older
// parser reads as this package does. Plain YAML has no tags, merge keys or dates, only strings as keys, and each
// number, boolean and null in its usual spelling.
func (f *File) IsPlain() bool {
	if !isPlainText(f.content) {
		return false
	}
	for _, document := range f.Documents {
		if !isPlainNode(document, document.Line, false) {
			return false
		}
	}
	return true
}

// HasFoldedLines reports whether a folded block (">") has a value of several lines. YAML libraries may add a line break
// when they write such a block again.
func (f *File) HasFoldedLines() bool { return slices.ContainsFunc(f.Documents, hasFoldedLines) }

func hasFoldedLines(node *yaml.Node) bool {
	if node.Style&yaml.FoldedStyle != 0 {
		return strings.Contains(strings.TrimSuffix(node.Value, "\n"), "\n")
	}
	return slices.ContainsFunc(node.Content, hasFoldedLines)
}

// unusualTexts are read differently by the two parsers, or are changed when kustomize splits a file into documents.
var unusualTexts = []string{"\t", `\/`, "\u0085", "\u2028", "\u2029", byteOrderMark}

// schemaComment matches a comment that kustomize may read as a field's OpenAPI schema.
var schemaComment = regexp.MustCompile(`#\s*\{\s*"(?:[^$]|\$[^i])`)

func isPlainText(content []byte) bool {
	for _, text := range unusualTexts {
		if bytes.Contains(content, []byte(text)) {
			return false
		}
	}
	for line := range bytes.Lines(content) {
		if !isPlainLine(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))) {
			return false
		}
	}
	return !schemaComment.Match(content)
}

func isPlainLine(line []byte) bool {
	if bytes.IndexByte(line, '\r') >= 0 {
		return false
	}
	if rest, isSeparator := bytes.CutPrefix(line, []byte("---")); isSeparator {
		comment := bytes.TrimLeft(rest, " ")
		return len(comment) == 0 || comment[0] == '#' && len(comment) < len(rest)
	}
	return !bytes.HasPrefix(line, []byte("...")) && !bytes.HasPrefix(line, []byte("%"))
}

var plainAnchor = regexp.MustCompile(`^[\w-]+$`)

// isPlainNode checks a node of the document that starts at firstLine. isInFlow is true between brackets or braces.
func isPlainNode(node *yaml.Node, firstLine int, isInFlow bool) bool {
	if node.Style&yaml.TaggedStyle != 0 || node.Anchor != "" && !plainAnchor.MatchString(node.Anchor) {
		return false
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias.Line >= firstLine
	}
	if node.Kind == yaml.ScalarNode {
		return isPlainScalar(node, isInFlow)
	}
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if isKey && (child.Kind != yaml.ScalarNode || child.ShortTag() != "!!str") {
			return false
		}
		// The older parser refuses a key in braces that ends on a later line.
		if isKey && node.Style&yaml.FlowStyle != 0 && node.Content[i+1].Line != child.Line {
			return false
		}
		if !isPlainNode(child, firstLine, isInFlow || node.Style&yaml.FlowStyle != 0) {
			return false
		}
	}
	return true
}

var (
	plainNumber = regexp.MustCompile(`^(0|-?[1-9]\d{0,8}|-?(0|[1-9]\d{0,8})\.\d{0,4}[1-9])$`)
	fileMode    = regexp.MustCompile(`^0[0-7]{3}$`)
	// numberLike matches the unquoted strings that another parser may take for a number.
	numberLike = regexp.MustCompile(`^[-+.\d][_]*([-+]?0[bBoOxX][-+\w]*|[\d_]*\.?[\d_]*([eE][-+\d_]*)?)$`)
)

func isPlainScalar(node *yaml.Node, isInFlow bool) bool {
	if node.Style != 0 {
		return true
	}
	switch node.ShortTag() {
	case "!!str":
		if isInFlow && (strings.Contains(node.Value, "?") || strings.Trim(node.Value, ":") != node.Value) {
			return false
		}
		return len(node.Value) < 2 || node.Value[0] > '9' || !numberLike.MatchString(node.Value)
	case "!!bool":
		return node.Value == "true" || node.Value == "false"
	case "!!int", "!!float":
		return IsPlainNumber(node.Value) || fileMode.MatchString(node.Value)
	default:
		// Kustomize's patches keep "key: null", but may drop or change "key:".
		return node.ShortTag() == "!!null" && node.Value != ""
	}
}

// IsPlainNumber reports whether text is a short decimal number that YAML and JSON libraries read and write unchanged.
func IsPlainNumber(text string) bool { return plainNumber.MatchString(text) }

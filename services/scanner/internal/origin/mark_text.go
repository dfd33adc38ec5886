package origin

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// maxNestedYAML is the length of the longest text whose YAML is marked scalar by scalar. A longer text is marked as
// a whole.
const maxNestedYAML = 1 << 20

// markText returns the marked text of a string or a file that may hold YAML. whole is the site of the entire text, and
// nested is the text parsed as YAML, or nil if it does not parse.
//
// The result is the traced YAML, followed by a trailer with the marker of whole. If the YAML cannot be marked, data is
// marked like any scalar, and a patch is not marked at all.
func markText(whole *Site, nested *layer, use textUse) string {
	if !canMarkAsYAML(nested, use) {
		if use == asPatch {
			return ""
		}
		return markScalar(whole)
	}
	isTest := func(operation *yamltree.Node) bool { return operation.Text("op") == "test" }
	var documents []*yamltree.Node
	for _, document := range nested.parsed.Documents {
		var marked *yamltree.Node
		if use == asPatch {
			marked = nested.markDocument(document, kustomizeInput)
			// The marker of a kind says where an object is defined, which is never in a patch.
			if kind := marked.Field("kind"); kind != nil {
				kind.Marked = ""
			}
		} else {
			marked = nested.markDocument(document, plainData)
		}
		// A JSON patch's test would fail against marked values, and the real build has already run it.
		marked.Items = slices.DeleteFunc(marked.Items, isTest)
		documents = append(documents, marked)
	}
	return Traced(documents) + trailerPrefix + whole.marker
}

// canMarkAsYAML reports whether a layer, which may be nil, starts with a mapping or is a JSON patch.
func canMarkAsYAML(l *layer, use textUse) bool {
	if l == nil || len(l.parsed.Documents) == 0 || len(l.content) > maxNestedYAML {
		return false
	}
	kind := l.parsed.Documents[0].Kind
	isJSONPatch := use == asPatch && kind == yaml.SequenceNode
	return kind == yaml.MappingNode || isJSONPatch
}

// variableDefault captures the default in a variable such as ${NAME:=default}.
var variableDefault = regexp.MustCompile(`\$\{\w+(?::[-=+?]|=)([^${}]+)\}`)

// markScalar returns a site's value followed by its marker. The default of each variable in the value gets a site and
// a marker too, as in "${V:=1.4.2<2>}<1>".
func markScalar(site *Site) string {
	if !strings.Contains(site.Value, "${") {
		return site.Value + site.marker
	}
	var marked strings.Builder
	copied := 0
	for _, found := range variableDefault.FindAllStringSubmatchIndex(site.Value, -1) {
		start := found[2]
		end := found[3]
		marked.WriteString(site.Value[copied:end])
		marked.WriteString(site.newSubsite(start, end).marker)
		copied = end
	}
	return marked.String() + site.Value[copied:] + site.marker
}

// SplitLiteral splits a generator's KEY=VALUE literal, and removes any quotes around the value. The Marked text of a
// literal's node covers only that value.
func SplitLiteral(literal string) (key, value string) {
	key, value, _ = strings.Cut(literal, "=")
	last := len(value) - 1
	startsWithQuote := last > 0 && (value[0] == '"' || value[0] == '\'')
	if startsWithQuote && value[last] == value[0] {
		value = value[1:last]
	}
	return key, value
}

// markLiteral returns the marked value of a generator's literal. A literal without "=" is marked as a whole.
func markLiteral(site *Site) string {
	if !strings.Contains(site.Value, "=") {
		return markScalar(site)
	}
	key, value := SplitLiteral(site.Value)
	start := len(key) + len("=")
	if isQuoted := len(site.Value)-start > len(value); isQuoted {
		start++
	}
	return markScalar(site.newSubsite(start, start+len(value)))
}

// markVariables returns the layer's content with a marker after the value on each KEY=VALUE line.
func (l *layer) markVariables() string {
	var marked strings.Builder
	offset := 0
	lineNumber := 0
	for line := range strings.Lines(string(l.content)) {
		lineNumber++
		body := strings.TrimRight(line, "\r\n")
		key, value, isAssignment := strings.Cut(body, "=")
		isComment := strings.HasPrefix(strings.TrimLeft(key, " \t\ufeff"), "#")
		if isAssignment && !isComment {
			site := l.file.registerSite(&Site{Value: value, layer: l, offset: offset + len(key) + 1, line: lineNumber})
			body = key + "=" + markScalar(site)
		}
		marked.WriteString(body + "\n")
		offset += len(line)
	}
	return marked.String()
}

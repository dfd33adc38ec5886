package manifest

import (
	"maps"
	"strings"
)

// section is one top-level field of a large object, or the whole of any other object. Objects share the sections that
// were parsed from the same text, so a comparison can skip those sections.
type section struct {
	content Value
	// source is the text that content was parsed from. It is nil if Pawl has built the content.
	source *source
	// within is where content is in its source. It is empty except for an item of a List.
	within []string
	// lines is nil until the section's facts are needed.
	lines []line
}

// parseInSections parses a document one top-level key at a time. A CRD or a dashboard is nearly all spec or data,
// which stays the same while its labels change. isParsed is false for an unusual document, which must be parsed whole.
func (p *Parser) parseInSections(document string) (objects Set, isParsed bool) {
	content := Map{}
	var sections []*section
	for _, source := range splitSections(document) {
		parsed := p.parseSection(source)
		if parsed == nil {
			return nil, false
		}
		maps.Copy(content, parsed.content.Map())
		sections = append(sections, parsed)
	}
	_, isList := content["items"]
	hasDuplicateKey := len(content) != len(sections)
	isSecret := content["kind"] == "Secret" // A Secret's facts depend on data and stringData together.
	if isList || hasDuplicateKey || isSecret {
		return nil, false
	}
	objects, err := p.objectsIn(Value{content})
	if err != nil {
		return nil, false
	}
	for _, object := range objects {
		object.sections = sections
	}
	return objects, true
}

// parseSection returns nil unless the text is one key, written plainly, with its value.
func (p *Parser) parseSection(text string) *section {
	if cached := p.Cache.sections[text]; cached != nil {
		return cached
	}
	text = strings.Clone(text) // A substring would keep the whole render in memory.
	fields, written, err := decode(text)
	if err != nil || len(fields) != 1 {
		return nil
	}
	if _, isPlainKey := fields[firstKey(text)]; !isPlainKey {
		return nil
	}
	parsed := &section{content: Value{fields}, source: written}
	p.Cache.addSection(text, parsed)
	return parsed
}

// firstKey returns the text before a section's first colon, after any comments and blank lines.
func firstKey(source string) string {
	for source[0] == '#' || source[0] == '\n' {
		_, source, _ = strings.Cut(source, "\n")
	}
	key, _, _ := strings.Cut(source, ":")
	return key
}

// otherLineBreaks are YAML's line breaks apart from "\n".
var otherLineBreaks = []string{"\r", "\u0085", "\u2028", "\u2029"}

// splitSections cuts a document before each line that starts with a lower-case letter, except the first such line. It
// returns nil for a document that has more than comments before that first line, and for a document with any other
// line that is not indented, such as an end marker.
func splitSections(document string) []string {
	for _, lineBreak := range otherLineBreaks {
		if strings.Contains(document, lineBreak) {
			return nil
		}
	}
	var sections []string
	hasSeenKey := false
	sectionStart := 0
	lineStart := 0
	for current := range strings.Lines(document) {
		first := current[0]
		continuesValue := first == ' ' || strings.HasPrefix(current, "- ")
		switch {
		case 'a' <= first && first <= 'z':
			if hasSeenKey {
				sections = append(sections, document[sectionStart:lineStart])
				sectionStart = lineStart
			}
			hasSeenKey = true
		case first == '#' || first == '\n':
		case !hasSeenKey || !continuesValue:
			return nil
		}
		lineStart += len(current)
	}
	if !hasSeenKey {
		return nil
	}
	return append(sections, document[sectionStart:])
}

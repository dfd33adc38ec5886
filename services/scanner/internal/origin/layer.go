package origin

import (
	"bytes"
	"errors"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// layer is a text that has sites in it. The outermost layer is a whole file. A scalar that has sites inside it, such
// as an inline patch, is a nested layer.
type layer struct {
	file *File
	// parent is the scalar whose value is this layer's content. It is nil for a whole file.
	parent  *Site
	content []byte
	// parsed is nil unless the content is read as YAML.
	parsed *yamldoc.File
}

// parseLayer returns a layer whose content is read as YAML. parent is nil for a whole file.
func parseLayer(file *File, parent *Site, content []byte) (*layer, *yamldoc.Error) {
	parsed, syntaxErr := parseAndCheck(content)
	if syntaxErr != nil {
		return nil, syntaxErr
	}
	return &layer{file: file, parent: parent, content: content, parsed: parsed}, nil
}

func parseAndCheck(content []byte) (*yamldoc.File, *yamldoc.Error) {
	parsed, syntaxErr := yamldoc.Parse(content)
	if syntaxErr == nil {
		syntaxErr = parsed.Check()
	}
	if syntaxErr != nil {
		return nil, syntaxErr
	}
	return parsed, nil
}

// isVerbatim reports whether the layer's line breaks and quotes appear in the file unchanged.
func (l *layer) isVerbatim() bool { return l.parent == nil || l.parent.isVerbatimBlock() }

// isVerbatimBlock reports whether the site is a literal block scalar ("|") in a layer that is itself verbatim.
func (s *Site) isVerbatimBlock() bool {
	return s.node != nil && s.node.Style&yaml.LiteralStyle != 0 && s.layer.isVerbatim()
}

var errBytesNotFound = errors.New("its bytes cannot be found inside the text around it")

// fileOffset converts the offset of a text in the layer to the text's offset in the file. Indentation and escapes
// shift offsets between a layer and the layer around it, so fileOffset counts occurrences: the nth occurrence of the
// text in a scalar's value is taken to be the nth occurrence after the scalar's start.
func (l *layer) fileOffset(offset int, text string) (int, error) {
	for inner := l; inner.parent != nil; inner = inner.parent.layer {
		earlier := bytes.Count(inner.content[:offset], []byte(text))
		start := inner.parent.start()
		index := indexOfOccurrence(inner.parent.layer.content[start:], []byte(text), earlier)
		if index < 0 {
			return 0, errBytesNotFound
		}
		offset = start + index
	}
	return offset, nil
}

// indexOfOccurrence returns the index of text in content after skipping some occurrences. It returns -1 if there are
// too few occurrences, or if text is empty.
func indexOfOccurrence(content, text []byte, skip int) int {
	if len(text) == 0 {
		return -1
	}
	end := 0
	for range skip + 1 {
		next := bytes.Index(content[end:], text)
		if next < 0 {
			return -1
		}
		end += next + len(text)
	}
	return end - len(text)
}

package origin

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

var errCannotAddKey = errors.New("it is written in a form that Pawl cannot add a key to")

// Rename returns an edit that gives the site's key another name.
func (s *Site) Rename(name string) (*pawlv1.Edit, error) {
	if s.key == nil {
		return nil, errCannotAddKey
	}
	keySite := &Site{layer: s.layer, node: s.key}
	span, err := keySite.Span()
	return &pawlv1.Edit{Span: span, Value: name, Verbatim: true}, err
}

// InsertBefore returns an edit that puts "key: value" in front of the site's own key.
func (s *Site) InsertBefore(key, value string) (*pawlv1.Edit, error) {
	if s.key == nil {
		return nil, errCannotAddKey
	}
	return s.layer.insertEntry(s.mapping, s.key, key+": "+value)
}

// Annotate returns an edit that adds an annotation to the document that the site is in.
func (s *Site) Annotate(key, value string) (*pawlv1.Edit, error) {
	entry := key + ": " + doubleQuote(value)
	metadata := yamldoc.Get(s.document, "metadata")
	if metadata == nil || metadata.Kind != yaml.MappingNode || len(metadata.Content) == 0 {
		return nil, errCannotAddKey
	}
	for _, field := range yamldoc.Entries(metadata) {
		if field.Key.Value == "annotations" {
			return s.layer.addToAnnotations(field, entry)
		}
	}

	firstKey := metadata.Content[0]
	if isFlowStyle(metadata) {
		return s.layer.insertEntry(metadata, firstKey, "annotations: {"+entry+"}")
	}
	const minIndent = 2
	indent := strings.Repeat(" ", max(firstKey.Column-s.document.Content[0].Column, minIndent))
	return s.layer.insertEntry(metadata, firstKey, "annotations:", indent+entry)
}

// addToAnnotations returns an edit that adds an entry to an existing annotations field, which may be empty or null.
func (l *layer) addToAnnotations(field yamldoc.Entry, entry string) (*pawlv1.Edit, error) {
	annotations := field.Value
	switch {
	case annotations.Kind == yaml.MappingNode && len(annotations.Content) > 0:
		return l.insertEntry(annotations, annotations.Content[0], entry)
	case annotations.Kind == yaml.MappingNode:
		return l.replaceText(l.parsed.Start(annotations), "{", "{"+entry)
	case annotations.Kind == yaml.ScalarNode && annotations.Value == "":
		return l.replaceText(l.parsed.Start(field.Key), "annotations:", "annotations: {"+entry+"}")
	default:
		return nil, errCannotAddKey
	}
}

func doubleQuote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

func isFlowStyle(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

// insertEntry returns an edit that inserts an entry into a mapping, before nextKey. In block style the entry's lines
// get the indentation and the line ending of nextKey. In flow style the entry must be a single line.
func (l *layer) insertEntry(mapping, nextKey *yaml.Node, lines ...string) (*pawlv1.Edit, error) {
	// An edit replaces text, so the entry and the start of nextKey replace the start of nextKey.
	start := l.parsed.Start(nextKey)
	keyText := nextKey.Value
	if isQuoted := nextKey.Style != 0; isQuoted {
		keyText = string(l.content[start]) + keyText
	}
	edit, err := l.replaceText(start, keyText, "")
	if err != nil {
		return nil, err
	}
	separator := ", "
	if !isFlowStyle(mapping) {
		separator = l.file.lineBreakAndIndent(int(edit.GetSpan().GetOffset()))
	}
	edit.Value = strings.Join(lines, separator) + separator + keyText
	return edit, nil
}

// lineBreakAndIndent returns the text that starts a new line at the column of an offset. It uses the same line ending
// as the line above the offset.
func (f *File) lineBreakAndIndent(offset int) string {
	before := f.Content[:offset]
	lineStart := bytes.LastIndexAny(before, "\r\n") + 1
	lineBreak := "\n"
	if bytes.HasSuffix(before[:lineStart], []byte("\r\n")) {
		lineBreak = "\r\n"
	}
	return lineBreak + strings.Repeat(" ", utf8.RuneCount(before[lineStart:]))
}

// replaceText returns an edit that replaces the text at an offset of the layer.
func (l *layer) replaceText(start int, text, replacement string) (*pawlv1.Edit, error) {
	if !l.isVerbatim() || !bytes.HasPrefix(l.content[start:], []byte(text)) {
		return nil, errCannotAddKey
	}
	offset, err := l.fileOffset(start, text)
	if err != nil {
		return nil, err
	}
	span := &pawlv1.Span{Offset: int64(offset), Text: text, Value: text, Location: l.file.At(offset)}
	return &pawlv1.Edit{Span: span, Value: replacement, Verbatim: true}, nil
}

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

var errNoRoom = errors.New("it is written in a form that Pawl cannot add a key to")

// DocumentKind returns the kind of the object or patch that the site is written in, or "".
func (s *Site) DocumentKind() string { return yamldoc.Text(s.document, "kind") }

// Rename returns an edit that gives the site's key another name.
func (s *Site) Rename(name string) (*pawlv1.Edit, error) {
	if s.key == nil {
		return nil, errNoRoom
	}
	span, err := (&Site{layer: s.layer, node: s.key}).Span()
	return &pawlv1.Edit{Span: span, Value: name, Verbatim: true}, err
}

// InsertBefore returns an edit that puts "key: value" in front of the site's own key.
func (s *Site) InsertBefore(key, value string) (*pawlv1.Edit, error) {
	if s.key == nil {
		return nil, errNoRoom
	}
	return s.layer.insert(s.mapping, s.key, func(bool, string) string { return key + ": " + value })
}

// Annotate returns an edit that adds an annotation to the document that the site is in.
func (s *Site) Annotate(key, value string) (*pawlv1.Edit, error) {
	entry := key + ": " + string(quoted(value))
	metadata := yamldoc.Get(s.document, "metadata")
	if metadata == nil || metadata.Kind != yaml.MappingNode || len(metadata.Content) == 0 {
		return nil, errNoRoom
	}
	for _, field := range yamldoc.Entries(metadata) {
		switch annotations := field.Value; {
		case field.Key.Value != "annotations":
		case annotations.Kind == yaml.MappingNode && len(annotations.Content) > 0:
			return s.layer.insert(annotations, annotations.Content[0], func(bool, string) string { return entry })
		case annotations.Kind == yaml.MappingNode:
			return s.layer.replace(s.layer.parsed.Start(annotations), "{", "{"+entry)
		case annotations.Kind == yaml.ScalarNode && annotations.Value == "":
			return s.layer.replace(s.layer.parsed.Start(field.Key), "annotations:", "annotations: {"+entry+"}")
		default:
			return nil, errNoRoom
		}
	}
	step := strings.Repeat(" ", max(metadata.Content[0].Column-s.document.Content[0].Column, 2))
	return s.layer.insert(metadata, metadata.Content[0], func(isFlow bool, newLine string) string {
		if isFlow {
			return "annotations: {" + entry + "}"
		}
		return "annotations:" + newLine + step + entry
	})
}

func quoted(value string) []byte {
	return []byte(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`)
}

// insert puts an entry before a key, on a line of its own unless the mapping is in flow style.
func (l *layer) insert(mapping, before *yaml.Node, spell func(isFlow bool, newLine string) string) (*pawlv1.Edit, error) {
	start := l.parsed.Start(before)
	text := before.Value
	if before.Style != 0 {
		text = string(l.content[start]) + text
	}
	edit, err := l.replace(start, text, "")
	if err != nil {
		return nil, err
	}
	if mapping.Style&yaml.FlowStyle != 0 {
		edit.Value = spell(true, "") + ", " + text
		return edit, nil
	}
	above := l.file.Content[:edit.GetSpan().GetOffset()]
	lineStart := bytes.LastIndexAny(above, "\r\n") + 1
	newLine := "\n"
	if bytes.HasSuffix(above[:lineStart], []byte("\r\n")) {
		newLine = "\r\n"
	}
	newLine += strings.Repeat(" ", utf8.RuneCount(above[lineStart:]))
	edit.Value = spell(false, newLine) + newLine + text
	return edit, nil
}

func (l *layer) replace(start int, text, replacement string) (*pawlv1.Edit, error) {
	if !l.isVerbatim() || !bytes.HasPrefix(l.content[start:], []byte(text)) {
		return nil, errNoRoom
	}
	offset, err := l.inFile(start, text)
	if err != nil {
		return nil, err
	}
	span := &pawlv1.Span{Offset: int64(offset), Text: text, Value: text, Location: l.file.At(offset)}
	return &pawlv1.Edit{Span: span, Value: replacement, Verbatim: true}, nil
}

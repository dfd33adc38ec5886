package origin

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// layer is a text with sites in it: a file, or a scalar that itself holds YAML.
type layer struct {
	file *File
	// holder is the scalar; nil for a file.
	holder  *Site
	content []byte
	// parsed is nil unless the text is read as YAML.
	parsed *yamldoc.File
}

func parseLayer(file *File, holder *Site, content []byte) (*layer, *yamldoc.Error) {
	parsed, fault := yamldoc.Parse(content)
	if fault == nil {
		fault = parsed.Check()
	}
	if fault != nil {
		return nil, fault
	}
	return &layer{file: file, holder: holder, content: content, parsed: parsed}, nil
}

// isVerbatim reports whether the layer's lines and quotes stand in the file as they are.
func (l *layer) isVerbatim() bool {
	return l.holder == nil || l.holder.node != nil && l.holder.node.Style&yaml.LiteralStyle != 0 && l.holder.layer.isVerbatim()
}

var errLost = errors.New("its bytes cannot be found inside the text around it")

// inFile turns the offset of some text in the layer into one in the file. Indentation and
// escapes lie between the two, so it goes by counting the text's occurrences.
func (l *layer) inFile(offset int, text string) (int, error) {
	for ; l.holder != nil; l = l.holder.layer {
		earlier := bytes.Count(l.content[:offset], []byte(text))
		at := l.holder.start()
		for outer := l.holder.layer.content; ; at += len(text) {
			next := bytes.Index(outer[at:], []byte(text))
			if next < 0 || text == "" {
				return 0, errLost
			}
			at = at + next
			earlier = earlier - 1
			if earlier < 0 {
				break
			}
		}
		offset = at
	}
	return offset, nil
}

// Site is a scalar as it is written, or a part of one.
type Site struct {
	// Value is its text, never through a number.
	Value string

	marker string
	layer  *layer
	// node is nil for plain text, which has an offset and a line in its layer instead.
	node         *yaml.Node
	offset, line int
	// key and mapping are nil unless it is a mapping's value.
	key, mapping, document *yaml.Node
}

// File returns the file that the site is in.
func (s *Site) File() *File { return s.layer.file }

// Key returns the name that the site is the value of, or "".
func (s *Site) Key() string {
	if s.key != nil {
		return s.key.Value
	}
	if s.node != nil {
		return ""
	}
	before := s.layer.content[:s.offset]
	key, _, _ := strings.Cut(string(before[bytes.LastIndexAny(before, "\n{")+1:]), "=")
	return strings.Trim(key, " \t:")
}

// IsCollection reports whether the site is a list or a mapping.
func (s *Site) IsCollection() bool { return s.node != nil && s.node.Kind != yaml.ScalarNode }

// IsShared reports whether an alias may repeat the site, or other text holds it.
func (s *Site) IsShared() bool {
	return s.node == nil || s.layer.holder != nil || isAnchored(s.document, s.node, false)
}

// isAnchored reports whether wanted, or something around it, has an anchor.
func isAnchored(node, wanted *yaml.Node, isInside bool) bool {
	isInside = isInside || node.Anchor != ""
	if node == wanted {
		return isInside
	}
	return slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return isAnchored(child, wanted, isInside) })
}

func (s *Site) start() int {
	if s.node == nil {
		return s.offset
	}
	return s.layer.parsed.Start(s.node)
}

// Location returns the site's line.
func (s *Site) Location() *pawlv1.Location {
	line := s.line
	if s.node != nil {
		line = s.node.Line
	}
	if holder := s.layer.holder; holder != nil {
		if !s.layer.isVerbatim() {
			return holder.Location()
		}
		line += int(holder.Location().GetLine())
	}
	return problem.At(s.File().Path, line)
}

// Span returns the site's bytes in its file.
func (s *Site) Span() (*pawlv1.Span, error) {
	span := &pawlv1.Span{Offset: int64(s.offset), Text: s.Value, Value: s.Value, Embedded: true}
	if s.node != nil {
		var err error
		span, _, err = s.layer.parsed.Span(s.node)
		if err != nil {
			return nil, err
		}
	}
	offset, err := s.layer.inFile(int(span.GetOffset()), span.GetText())
	if err != nil {
		return nil, err
	}
	span.Offset = int64(offset)
	span.Location = s.File().At(offset)
	span.Embedded, span.Bare = span.GetEmbedded() || s.layer.holder != nil, span.GetBare() && s.layer.isVerbatim()
	return span, nil
}

// TakesAnyText reports whether the site would still hold a string if it were given what looks like a number.
func (s *Site) TakesAnyText() bool {
	return s.node != nil && (s.node.Style != 0 || s.layer.isVerbatim())
}

// At returns the line of an offset.
func (f *File) At(offset int) *pawlv1.Location {
	return problem.At(f.Path, yamldoc.LineOf(f.Content, offset))
}

// RestOfLine returns what follows an offset on its line.
func (f *File) RestOfLine(offset int) string {
	rest := f.Content[offset:]
	if end := bytes.IndexAny(rest, "\r\n"); end >= 0 {
		rest = rest[:end]
	}
	return string(rest)
}

// part returns a site for a piece of the site's own text.
func (s *Site) part(from, to int) *Site {
	within := &layer{file: s.File(), holder: s, content: []byte(s.Value)}
	return s.File().newSite(&Site{layer: within, Value: s.Value[from:to], offset: from, line: 1 + strings.Count(s.Value[:from], "\n")})
}

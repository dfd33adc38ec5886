package origin

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// Site is the place in a file where a scalar, or a part of a scalar, is written.
type Site struct {
	// Value is the text as written. It is never parsed as a number, so 1.10 stays 1.10.
	Value string

	marker string
	layer  *layer

	// node is the YAML node, and document is the YAML document that it is in. Both are nil for a site in plain text,
	// such as the value in a KEY=VALUE line.
	node, document *yaml.Node
	// key and mapping are set if the node is a value in a mapping.
	key, mapping *yaml.Node

	// offset and line locate a site in plain text within its layer.
	offset, line int
}

// File returns the file that the site is in.
func (s *Site) File() *File { return s.layer.file }

// Key returns the name of the mapping key or variable whose value the site is, or "".
func (s *Site) Key() string {
	if s.key != nil {
		return s.key.Value
	}
	if s.node != nil {
		return ""
	}
	// The site is the value in a line "KEY=value", or the default in "${KEY:=value}".
	before := s.layer.content[:s.offset]
	keyStart := bytes.LastIndexAny(before, "\n{") + 1
	key, _, _ := strings.Cut(string(before[keyStart:]), "=")
	return strings.Trim(key, " \t:")
}

// DocumentKind returns the kind of the object or patch that the site is written in, or "".
func (s *Site) DocumentKind() string { return yamldoc.Text(s.document, "kind") }

// IsCollection reports whether the site is a list or a mapping.
func (s *Site) IsCollection() bool { return s.node != nil && s.node.Kind != yaml.ScalarNode }

// IsShared reports whether the site may be used in more places than where it is written: it is in plain text, it is
// nested in another scalar, or an alias may repeat it.
func (s *Site) IsShared() bool {
	return s.node == nil || s.layer.parent != nil || isAnchored(s.document, s.node)
}

// isAnchored reports whether wanted, or a node on the way from root to wanted, has an anchor.
func isAnchored(root, wanted *yaml.Node) bool {
	if root.Anchor != "" {
		return contains(root, wanted)
	}
	return slices.ContainsFunc(root.Content, func(child *yaml.Node) bool { return isAnchored(child, wanted) })
}

// contains reports whether wanted is root or is below root.
func contains(root, wanted *yaml.Node) bool {
	if root == wanted {
		return true
	}
	return slices.ContainsFunc(root.Content, func(child *yaml.Node) bool { return contains(child, wanted) })
}

// TakesAnyText reports whether the site can be given text that looks like a number and still hold a string. That is
// so if the scalar is quoted already, or if quotes can be added to it.
func (s *Site) TakesAnyText() bool {
	if s.node == nil {
		return false
	}
	return s.node.Style != 0 || s.layer.isVerbatim()
}

// start returns the site's offset in its layer.
func (s *Site) start() int {
	if s.node == nil {
		return s.offset
	}
	return s.layer.parsed.Start(s.node)
}

// Location returns the site's file and line. For a site inside a scalar whose lines are not the file's lines, it
// returns the location of that scalar.
func (s *Site) Location() *pawlv1.Location {
	line := s.line
	if s.node != nil {
		line = s.node.Line
	}
	if parent := s.layer.parent; parent != nil {
		if !s.layer.isVerbatim() {
			return parent.Location()
		}
		line += int(parent.Location().GetLine())
	}
	return problem.At(s.File().Path, line)
}

// Span returns the site's bytes in its file.
func (s *Site) Span() (*pawlv1.Span, error) {
	span, err := s.spanInLayer()
	if err != nil {
		return nil, err
	}
	offset, err := s.layer.fileOffset(int(span.GetOffset()), span.GetText())
	if err != nil {
		return nil, err
	}
	span.Offset = int64(offset)
	span.Location = s.File().At(offset)
	span.Embedded = span.GetEmbedded() || s.layer.parent != nil
	span.Bare = span.GetBare() && s.layer.isVerbatim()
	return span, nil
}

func (s *Site) spanInLayer() (*pawlv1.Span, error) {
	if s.node == nil {
		return &pawlv1.Span{Offset: int64(s.offset), Text: s.Value, Value: s.Value, Embedded: true}, nil
	}
	span, _, err := s.layer.parsed.Span(s.node)
	return span, err
}

// newSubsite registers and returns a site for s.Value[from:to].
func (s *Site) newSubsite(from, to int) *Site {
	return s.File().registerSite(&Site{
		Value:  s.Value[from:to],
		layer:  &layer{file: s.File(), parent: s, content: []byte(s.Value)},
		offset: from,
		line:   1 + strings.Count(s.Value[:from], "\n"),
	})
}

package valuetext

import (
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// inserted is the origin of a byte that the original file does not have.
const inserted = -1

// buffer is a file that is being edited. It knows where each byte came from, so that its edits never reach into text
// that merely resembles what has changed.
type buffer struct {
	text string
	// origins holds the offset of each byte in the original file.
	origins []int
}

func newBuffer(content []byte) *buffer {
	b := &buffer{text: string(content), origins: make([]int, len(content))}
	for i := range b.origins {
		b.origins[i] = i
	}
	return b
}

func (b *buffer) splice(start, end int, text string) {
	b.text = b.text[:start] + text + b.text[end:]
	b.origins = slices.Replace(b.origins, start, end, slices.Repeat([]int{inserted}, len(text))...)
}

// edits returns the edits that turn the request's content into the buffer's text.
func (b *buffer) edits(request Request) []*pawlv1.Edit {
	var edits []*pawlv1.Edit
	var oldStart, newStart int
	for at, origin := range append(slices.Clone(b.origins), len(request.Content)) {
		if origin == inserted {
			continue
		}
		if old := string(request.Content[oldStart:origin]); old != b.text[newStart:at] {
			edits = append(edits, newEdit(request, oldStart, old, b.text[newStart:at]))
		}
		oldStart = origin + 1
		newStart = at + 1
	}
	return edits
}

// newEdit returns an edit without the whole words that the old and the new text share at their start and their end.
func newEdit(request Request, offset int, old, text string) *pawlv1.Edit {
	prefix := 0
	for i := 0; i < min(len(old), len(text)) && old[i] == text[i]; i++ {
		if isBoundary(old[i]) {
			prefix = i + 1
		}
	}
	old = old[prefix:]
	text = text[prefix:]
	suffix := 0
	for i := 1; i <= min(len(old), len(text)) && old[len(old)-i] == text[len(text)-i]; i++ {
		if isBoundary(old[len(old)-i]) {
			suffix = i
		}
	}
	old = old[:len(old)-suffix]
	line := yamldoc.LineOf(request.Content, offset+prefix)
	span := &pawlv1.Span{
		Offset:   int64(offset + prefix),
		Text:     old,
		Value:    old,
		Location: &pawlv1.Location{File: request.File, Line: int32(line)},
		Embedded: len(request.Embedded) > 0,
	}
	return &pawlv1.Edit{Span: span, Value: text[:len(text)-suffix], Verbatim: true}
}

func isBoundary(c byte) bool { return strings.IndexByte(" \t\n:,\"'", c) >= 0 }

package valuetext

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
)

// fragment is the text of a value with its comments, in a form that can be written at any indentation.
type fragment struct {
	// head holds the comment lines above the value's key.
	head []string
	// keyQuote is the quote that the value's key had.
	keyQuote string
	// block is the kind of a block collection, and 0 for any other value.
	block yaml.Kind
	// isBlockScalar is true if lines[0] is a header such as "|".
	isBlockScalar bool
	// lines[0] is what follows the colon or the dash. The other lines are relative to the first entry of a block
	// collection, or else to the key.
	lines []string
	// comment follows the last line of a value that is neither a block collection nor a block scalar.
	comment string
	// tail holds the comment lines below such a value.
	tail []string
	// flow holds the lines of the value in a flow collection. It is nil if the value needs block style.
	flow []string
	// flowHasComments is true if flow is right only on lines of its own.
	flowHasComments bool
}

// word returns the fragment for a text that is the same in both styles.
func word(text string) fragment { return fragment{lines: []string{text}, flow: []string{text}} }

func (f fragment) hasComments() bool {
	return len(f.head) > 0 || f.comment != "" || len(f.tail) > 0 || f.flowHasComments
}

// withComment adds a comment beside the value. If the value has one there already, the new comment goes above it.
func (f fragment) withComment(comment string) fragment {
	isBlock := f.block != 0 || f.isBlockScalar
	switch {
	case comment == "":
	case f.comment != "" || isBlock && strings.Contains(f.lines[0], "#"):
		f.head = append(slices.Clone(f.head), strings.TrimSpace(comment))
	case isBlock:
		f.lines = slices.Concat([]string{strings.TrimLeft(f.lines[0]+comment, blanks)}, f.lines[1:])
	default:
		f.comment = comment
	}
	return f
}

// cut returns the text of an entry's value. A copy has no anchors, since a name must not be defined twice.
func (d *document) cut(e *entry, isCopy bool) fragment {
	value := e.value
	f := fragment{head: d.head(e), isBlockScalar: value.isBlockScalar()}
	if e.key != nil {
		f.keyQuote = e.key.quote()
	}
	base := d.column(e.start)
	if e.parent.isFlow() {
		base = d.column(d.firstOnLine(e.start))
	}
	end := value.end
	if value.isBlockCollection() || value.isBlockScalar() {
		end = d.tailEnd(e)
	} else {
		f.comment = d.lineComment(e)
		if !e.parent.isFlow() || d.ownsLines(e) {
			f.tail = outdent(splitLines(d.text[d.lineEnd(end):d.tailEnd(e)])[1:], base)
		}
	}
	text := d.textOf(e.afterIndicator, end, isCopy)
	if value.isBlockCollection() {
		f.block = value.Kind
		base = d.column(value.start)
		if !d.startsLine(value.start) {
			text = "\n" + strings.Repeat(" ", base) + d.textOf(value.start, end, isCopy)
		}
	}
	lines := splitLines(strings.TrimLeft(text, blanks))
	f.lines = slices.Concat(lines[:1], outdent(lines[1:], base))
	if fitsFlow(value) {
		f.flow = f.lines
		if value.isEmpty() {
			f.flow = []string{strings.TrimSpace(f.lines[0] + " null")}
		}
	}
	return f
}

func fitsFlow(value *node) bool {
	if value.isBlockCollection() || value.isBlockScalar() {
		return false
	}
	return value.Kind != yaml.ScalarNode || value.quote() != "" || isPlainInFlow(value.Value)
}

// textOf returns a range of the text, for a copy without its anchors.
func (d *document) textOf(start, end int, isCopy bool) string {
	var text strings.Builder
	for _, n := range d.anchors {
		if !isCopy || n.anchorAt < start || n.anchorAt >= end {
			continue
		}
		before := d.text[start:n.anchorAt]
		start = n.anchorAt + len("&") + len(n.Anchor)
		if d.endsLine(start) || d.commentAt(start) != "" {
			before = strings.TrimRight(before, blanks)
		} else {
			start = min(d.skipAny(start, blanks), end)
		}
		text.WriteString(before)
	}
	return text.String() + d.text[start:end]
}

// label returns what stands before a value in block style: a key with its colon, or a dash.
func (s style) label(step valueedit.Step, f fragment) string {
	if step.IsIndex {
		return "-"
	}
	return s.key(step.Key, f.keyQuote) + ":"
}

// blockEntry returns the lines of a whole entry in block style, in column 0.
func (s style) blockEntry(step valueedit.Step, f fragment) []string {
	head, lines := s.blockValue(step.IsIndex, f)
	lines[0] = s.label(step, f) + lines[0]
	return slices.Concat(head, lines)
}

// blockValue returns the comment lines above an entry in column 0, and the lines from its colon or dash on.
func (s style) blockValue(isItem bool, f fragment) (head, lines []string) {
	first := f.lines[0]
	rest := f.lines[1:]
	head = f.head
	switch {
	case f.block == 0:
	case !isItem:
		rest = indent(rest, s.indentOf(f.block))
	case first != "":
		rest = indent(rest, len("- "))
	default:
		// The first entry goes on the line of the dash, so its comments go above the dash.
		start := slices.IndexFunc(rest, func(line string) bool {
			text := strings.TrimSpace(line)
			return text != "" && text[0] != '#'
		})
		head = slices.Concat(head, rest[:start])
		first = rest[start]
		rest = indent(rest[start+1:], len("- "))
	}
	if first != "" {
		first = " " + first
	}
	lines = slices.Concat([]string{first}, rest)
	lines[len(lines)-1] += f.comment
	return head, append(lines, f.tail...)
}

// flowEntry returns the lines of a whole entry in flow style, with its comments. The separator follows the value.
func (s style) flowEntry(step valueedit.Step, f fragment, separator string) []string {
	lines := slices.Clone(f.flow)
	if !step.IsIndex {
		lines[0] = s.label(step, f) + " " + lines[0]
	}
	lines[len(lines)-1] += separator + f.comment
	return slices.Concat(f.head, lines, f.tail)
}

// nest wraps a value in new maps and lists, so that the path leads to it. If spreads is true, their flow form has an
// entry on a line of its own.
func (s style) nest(path valueedit.Path, f fragment, spreads bool) fragment {
	for _, step := range slices.Backward(path) {
		outer := fragment{block: yaml.MappingNode, flowHasComments: f.hasComments()}
		brackets := "{}"
		if step.IsIndex {
			outer.block = yaml.SequenceNode
			brackets = "[]"
		}
		outer.lines = slices.Concat([]string{""}, s.blockEntry(step, f))
		switch {
		case f.flow == nil:
		case spreads || f.hasComments():
			inner := indent(s.flowEntry(step, f, ""), s.mapIndent)
			outer.flow = slices.Concat([]string{brackets[:1]}, inner, []string{brackets[1:]})
		default:
			outer.flow = splitLines(brackets[:1] + strings.Join(s.flowEntry(step, f, ""), "\n") + brackets[1:])
		}
		f = outer
	}
	return f
}

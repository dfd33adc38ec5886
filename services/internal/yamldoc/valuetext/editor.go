package valuetext

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
)

// fate is what becomes of an entry once the targets are written. A later fate takes precedence over an earlier one.
type fate int

const (
	stays fate = iota
	// emptied means that the entry goes and its comments stay.
	emptied
	deleted
	// moved means that the entry's comments are written at its target.
	moved
)

// mark is what the editor knows about an entry. It follows the entry while the text around it changes.
type mark struct {
	fate fate
	// isWritten is true once the entry's value has been written to a target.
	isWritten bool
	// keepsHead is true if the entry has got a new value under its old comment.
	keepsHead bool
}

// editor edits one document. It removes sources last, so that a new key can take its place beside the old key.
type editor struct {
	request Request
	window  *window
	style   style
	buffer  *buffer
	// original is the document from which sources are read, and current is the document as it is now.
	original, current *document
	// size is the length of the document in the buffer, and marks is keyed by the start of each entry in it.
	size  int
	marks map[int]*mark
}

func newEditor(request Request, w *window) *editor {
	e := &editor{
		request: request,
		window:  w,
		style:   styleOf(w.document, request),
		buffer:  newBuffer(request.Content),
		size:    w.end - w.start,
		marks:   map[int]*mark{},
	}
	e.buffer.splice(len(request.Content), len(request.Content), w.file[len(request.Content):])
	return e
}

// run makes the request's edits, and returns the edited file.
func (e *editor) run(end ending) (*buffer, error) {
	if err := e.rescan(); err != nil {
		return nil, err
	}
	if end == endingStripped {
		if err := e.stripLastScalar(); err != nil {
			return nil, err
		}
	}
	e.original = e.current
	loads, err := e.readSources()
	if err != nil {
		return nil, err
	}
	for _, l := range loads {
		if err := e.write(l); err != nil {
			return nil, err
		}
	}
	if err := e.removeMarked(); err != nil {
		return nil, err
	}
	if err := e.aliasRepeatedAnchors(); err != nil {
		return nil, err
	}
	if wasPadded := len(e.window.file) > len(e.request.Content); wasPadded && end != endingWithNewline {
		unpadded := strings.TrimSuffix(strings.TrimSuffix(e.buffer.text, "\n"), "\r")
		e.buffer.splice(len(unpadded), len(e.buffer.text), "")
	}
	return e.buffer, nil
}

// splice replaces a range of the current document. Several splices go from back to front, and end with a rescan.
func (e *editor) splice(start, end int, text string) {
	e.buffer.splice(e.window.start+start, e.window.start+end, text)
	growth := len(text) - (end - start)
	e.size += growth
	marks := make(map[int]*mark, len(e.marks))
	for at, m := range e.marks {
		if at < start {
			marks[at] = m
		} else if at >= end {
			marks[at+growth] = m
		}
	}
	e.marks = marks
}

func (e *editor) rescan() error {
	current, err := scan(e.buffer.text[e.window.start : e.window.start+e.size])
	if err != nil && strings.Contains(err.Error(), "names no anchor") {
		return errors.New("the edit would put an alias before its anchor")
	}
	if err != nil {
		return fmt.Errorf("the edit would leave YAML that cannot be read (%s)", err.Error())
	}
	for _, found := range current.entries {
		if e.marks[found.start] == nil {
			e.marks[found.start] = &mark{}
		}
		found.mark = e.marks[found.start]
	}
	e.current = current
	return nil
}

// wholeLines returns lines as text in a column, each with its newline.
func (e *editor) wholeLines(lines []string, column int) string {
	return strings.Join(append(indent(lines, column), ""), e.window.newline)
}

// continuedLines returns lines as text that starts in the middle of a line, and has no final newline.
func (e *editor) continuedLines(lines []string, column int) string {
	return strings.Join(slices.Concat(lines[:1], indent(lines[1:], column)), e.window.newline)
}

func (e *editor) stripLastScalar() error {
	d := e.current
	if len(d.entries) == 0 {
		return nil
	}
	last := d.entries[len(d.entries)-1].value
	if !last.isBlockScalar() || strings.ContainsAny(d.text[last.start:d.findAny(last.start, whiteSpace)], "+-") {
		return nil
	}
	e.splice(last.start+1, last.start+1, "-")
	return e.rescan()
}

// readSources returns what each edit writes, and marks the entries that go.
func (e *editor) readSources() ([]load, error) {
	var loads []load
	for _, edit := range e.request.Edits {
		l := load{edit: edit, target: e.request.Root.Path.Join(valueedit.PathOf(edit.GetTarget())...)}
		if edit.GetAction() != pawlv1.ValueAction_VALUE_ACTION_SET {
			l.trail = e.original.root.follow(e.request.Root.Path.Join(valueedit.PathOf(edit.GetSource())...))
		}
		if err := e.readValue(&l); err != nil {
			return nil, err
		}
		if valueedit.RemovesSource(edit) {
			if err := e.markSource(l); err != nil {
				return nil, err
			}
		}
		if edit.GetAction() != pawlv1.ValueAction_VALUE_ACTION_DELETE {
			loads = append(loads, l)
		}
	}
	return loads, nil
}

// markSource marks the source of a move or a deletion, and the parents below the root that it leaves empty.
func (e *editor) markSource(l load) error {
	source := l.source()
	if l.edit.GetAction() == pawlv1.ValueAction_VALUE_ACTION_MOVE {
		source.mark.fate = moved
	}
	source.mark.fate = max(source.mark.fate, deleted)
	for depth := len(l.trail) - 1; depth >= len(e.request.Root.Path); depth-- {
		holder := e.original.root
		if depth > 0 {
			holder = l.trail[depth-1].value
		}
		if err := markOverridden(holder, l.trail[depth]); err != nil {
			return err
		}
		isLive := func(member *entry) bool { return member.mark.fate == stays }
		if depth == len(e.request.Root.Path) || slices.ContainsFunc(holder.members(), isLive) {
			break
		}
		parent := l.trail[depth-1].mark
		parent.fate = max(parent.fate, emptied)
	}
	return nil
}

// markOverridden marks the earlier duplicates of a key that goes, which would count in its place. A merged key would
// too, but other maps may need it.
func markOverridden(holder *node, gone *entry) error {
	if gone.key == nil {
		return nil
	}
	for _, other := range holder.named(gone.name())[1:] {
		if other.parent == gone.parent {
			other.mark.fate = deleted
		} else if gone.mark.fate != emptied {
			return refuse(gone.start, `%s overrides a key that "<<" merges in, which would take its place`, gone.name())
		}
	}
	return nil
}

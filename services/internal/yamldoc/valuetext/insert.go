package valuetext

import (
	"errors"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
)

// insert adds an entry after its neighbour. The entry's key is the step of the load's target at the given depth.
func (e *editor) insert(neighbour *entry, l load, depth int) error {
	d := e.current
	step := l.target[depth]
	isFlow := neighbour.parent.isFlow()
	f := e.style.nest(l.target[depth+1:], e.fragmentOf(l), isFlow && d.ownsLines(neighbour))
	if isFlow {
		return e.insertInFlow(neighbour, step, f)
	}
	at := d.nextLine(d.tailEnd(neighbour))
	if user := e.firstUserOfAnchors(neighbour, l); user != nil && !step.IsIndex {
		at = d.headStart(user)
	}
	e.splice(at, at, e.wholeLines(e.style.blockEntry(step, f), d.column(neighbour.start)))
	return e.rescan()
}

func (e *editor) insertInFlow(neighbour *entry, step valueedit.Step, f fragment) error {
	d := e.current
	end := neighbour.value.end
	if f.flow == nil || f.hasComments() && !d.ownsLines(neighbour) {
		return again(e.unfold(neighbour.parent))
	}
	if !d.ownsLines(neighbour) {
		text := e.continuedLines(e.style.flowEntry(step, f, ""), d.column(d.firstOnLine(end)))
		e.splice(end, end, commaAfter(neighbour)+" "+text)
		return e.rescan()
	}
	_, hasComma := d.comma(neighbour)
	separator := ""
	if hasComma {
		separator = ","
	}
	at := d.nextLine(d.tailEnd(neighbour))
	e.splice(at, at, e.wholeLines(e.style.flowEntry(step, f, separator), d.column(neighbour.start)))
	if !hasComma {
		e.splice(end, end, commaAfter(neighbour))
	}
	return e.rescan()
}

// commaAfter returns the comma to write after an entry. Directly after a colon, it would be read as part of the key.
func commaAfter(e *entry) string {
	if e.value.isEmpty() {
		return " ,"
	}
	return ","
}

// fill writes the first entry of an empty "{}" or "[]", in block style where that is possible.
func (e *editor) fill(holder *node, path valueedit.Path, value fragment) error {
	d := e.current
	f := e.style.nest(path, value, e.style.isJSON && strings.Count(d.text, "\n") > 1)
	isInFlow := e.style.isJSON || holder.owner != nil && holder.container().isFlow()
	if isInFlow && (f.flow == nil || f.hasComments()) {
		return again(e.unfold(holder))
	}
	var comments []string
	for _, at := range d.commentsIn(holder.start, holder.end) {
		comments = append(comments, d.commentAt(at))
	}
	switch {
	case isInFlow:
		text := e.continuedLines(f.flow, d.column(d.firstOnLine(holder.start)))
		e.splice(holder.start+1, holder.start+1, text[1:len(text)-1])
	case holder.owner == nil:
		e.splice(holder.start, holder.end, e.continuedLines(slices.Concat(comments, f.lines[1:]), e.window.margin))
	default:
		f.lines = slices.Concat([]string{holder.properties}, comments, f.lines[1:])
		return e.replace(holder.owner, f, true)
	}
	return e.rescan()
}

// replace gives an entry another value. In flow style, the entry's comments stay whatever keepsComments says.
func (e *editor) replace(old *entry, f fragment, keepsComments bool) error {
	d := e.current
	if old.parent.isFlow() {
		return e.replaceInFlow(old, f)
	}
	end := d.tailEnd(old)
	if keepsComments {
		f = f.withComment(d.lineComment(old))
		end = d.lineEnd(old.value.end)
	}
	head, lines := e.style.blockValue(old.key == nil, f)
	e.splice(old.afterIndicator, end, e.continuedLines(lines, d.column(old.start)))
	above := d.lineStart(old.start)
	e.splice(above, above, e.wholeLines(head, d.column(d.firstOnLine(old.start))))
	return e.rescan()
}

func (e *editor) replaceInFlow(old *entry, f fragment) error {
	d := e.current
	if f.flow == nil || f.hasComments() {
		return again(e.unfold(old.parent))
	}
	text := e.continuedLines(f.flow, d.column(d.firstOnLine(old.start)))
	if old.key != nil && old.value.begin == old.afterIndicator {
		text = missingColon(old) + " " + text
	}
	e.splice(old.value.begin, old.value.end, text)
	e.marks[old.start] = old.mark
	return e.rescan()
}

// missingColon returns the colon that a key without a value may lack in a flow map.
func missingColon(e *entry) string {
	if e.afterIndicator == e.key.end {
		return ":"
	}
	return ""
}

// unfold turns the outermost flow collection around a node into block style, to make room for a comment or a value
// that flow style cannot hold. It changes only the text between the entries.
func (e *editor) unfold(n *node) error {
	d := e.current
	for n.owner != nil && n.container().isFlow() {
		n = n.container()
	}
	if e.style.isJSON || len(n.entries) == 0 {
		return errors.New("the value cannot be written in JSON")
	}
	if d.hasMarkerAfter(n.end) {
		return errors.New(markerOnSharedLine)
	}
	column := e.unfoldedColumn(n)
	dash := ""
	if n.entries[0].key == nil {
		dash = "- "
	}
	comment := d.commentAt(n.end)
	last := n.entries[len(n.entries)-1].value.end
	e.splice(last, n.end+len(comment), e.commentsBetween(last, n.end, column))
	for i, current := range slices.Backward(n.entries) {
		e.spaceColon(current)
		start := n.propertiesEnd
		if i > 0 {
			start = n.entries[i-1].value.end
		} else if n.owner == nil {
			start = n.start
		}
		gap := e.commentsBetween(start, current.start, column)
		if i == 0 {
			gap = besideKey(comment, gap, e.window.newline+strings.Repeat(" ", column))
		}
		switch {
		case i == 0 && n.owner == nil && gap == "":
		case i == 0 && gap == "" && n.owner.key == nil && n.properties == "":
			gap = " "
		default:
			gap += e.window.newline + strings.Repeat(" ", column)
		}
		e.splice(start, current.start, gap+dash)
		delete(e.marks, start+len(gap)+len(dash))
		e.marks[start+len(gap)] = current.mark
	}
	return e.rescan()
}

func (e *editor) unfoldedColumn(n *node) int {
	switch {
	case n.owner == nil:
		return e.current.column(n.start)
	case n.owner.key == nil:
		return e.current.column(n.owner.start) + len("- ")
	default:
		return e.current.column(n.owner.start) + e.style.indentOf(n.Kind)
	}
}

// besideKey puts the comment that followed a flow collection before the comments that followed its opening bracket.
func besideKey(comment, others, lineBreak string) string {
	if comment != "" && strings.HasPrefix(others, " ") {
		return comment + lineBreak + strings.TrimLeft(others, " ")
	}
	return comment + others
}

// spaceColon gives a key the colon and the space that block style needs.
func (e *editor) spaceColon(current *entry) {
	if current.key == nil || current.value.begin > current.afterIndicator {
		return
	}
	text := missingColon(current)
	if !current.value.isEmpty() {
		text += " "
	}
	e.splice(current.afterIndicator, current.afterIndicator, text)
}

// commentsBetween returns only the comments of a range, each still beside or below the text before it.
func (e *editor) commentsBetween(start, end, column int) string {
	d := e.current
	var text strings.Builder
	for _, at := range d.commentsIn(start, end) {
		if at < d.lineEnd(start) {
			text.WriteString(" ")
		} else {
			text.WriteString(e.window.newline + strings.Repeat(" ", column))
		}
		text.WriteString(d.commentAt(at))
	}
	return text.String()
}

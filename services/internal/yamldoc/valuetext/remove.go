package valuetext

import (
	"regexp"
	"slices"
	"strings"
)

// removeMarked removes the marked entries from back to front. So a child goes before its emptied parent, and an alias
// before its anchor.
func (e *editor) removeMarked() error {
	return repeat(func() error {
		for _, candidate := range slices.Backward(e.current.entries) {
			if candidate.mark.fate != stays && !goesWithParent(candidate) {
				return again(e.remove(candidate))
			}
		}
		return nil
	})
}

func goesWithParent(e *entry) bool {
	for owner := e.parent.owner; owner != nil; owner = owner.parent.owner {
		if owner.mark.fate >= deleted {
			return true
		}
	}
	return false
}

func (e *editor) remove(gone *entry) error {
	if err := e.handOverAnchors(gone); err != nil {
		return err
	}
	switch {
	case gone.parent.isFlow():
		e.removeFromFlow(gone)
	case gone.parent.owner != nil && e.current.startsLine(gone.start):
		e.removeLines(gone)
		if len(gone.parent.entries) == 1 {
			e.splice(gone.parent.propertiesEnd, gone.parent.propertiesEnd, " "+gone.parent.brackets())
		}
	default:
		e.removeFromTop(gone)
	}
	return e.rescan()
}

// removeFromTop removes an entry of the document's root, or an entry that is on the line of its parent's dash.
func (e *editor) removeFromTop(gone *entry) {
	d := e.current
	isOnly := len(gone.parent.entries) == 1
	if d.startsLine(gone.start) {
		if isOnly {
			after := d.nextLine(d.tailEnd(gone))
			e.splice(after, after, e.wholeLines([]string{gone.parent.brackets()}, d.column(gone.start)))
		}
		e.removeLines(gone)
		return
	}
	end := d.tailEnd(gone)
	kept := e.keptComments(gone, end)
	if isOnly {
		lines := append([]string{gone.parent.brackets()}, kept...)
		e.splice(gone.start, end, e.continuedLines(lines, d.column(gone.start)))
		return
	}
	text := ""
	for _, comment := range kept {
		text += comment + e.window.newline + strings.Repeat(" ", d.column(gone.start))
	}
	e.splice(gone.start, d.skipAny(end, whiteSpace), text)
}

// removeLines removes an entry that has lines of its own.
func (e *editor) removeLines(gone *entry) {
	d := e.current
	start := d.headStart(gone)
	if e.leavesHead(gone) {
		start = d.lineStart(gone.start)
	}
	end := d.tailEnd(gone)
	e.splice(start, d.nextLine(end), e.wholeLines(e.keptComments(gone, end), d.column(gone.start)))
}

// keptComments returns the comments in an entry that outlive it. They must move to its column, or a block scalar
// above them would take them as text.
func (e *editor) keptComments(gone *entry, end int) []string {
	if gone.mark.fate != emptied {
		return nil
	}
	var kept []string
	for _, at := range e.current.commentsIn(gone.start, end) {
		kept = append(kept, e.current.commentAt(at))
	}
	return kept
}

// disabledSetting matches a comment that is YAML which someone has switched off.
var disabledSetting = regexp.MustCompile(`^#+\s*(- \S|[a-z][\w./-]*:( \S+)?\s*$)`)

// leavesHead reports whether the comment above an entry stays. A deleted key takes its comment along, unless that
// may be about something else and the document has it nowhere else.
func (e *editor) leavesHead(gone *entry) bool {
	d := e.current
	if gone.mark.fate != deleted {
		return gone.mark.fate == emptied
	}
	head := d.head(gone)
	isRepeated := slices.ContainsFunc(d.entries, func(other *entry) bool {
		return other.mark.fate == stays && slices.Equal(d.head(other), head)
	})
	return !isRepeated && (d.headStart(gone) == 0 || slices.ContainsFunc(head, disabledSetting.MatchString))
}

func (e *editor) removeFromFlow(gone *entry) {
	d := e.current
	comma, hasComma := d.comma(gone)
	start := gone.start
	if d.ownsLines(gone) {
		e.removeLines(gone)
	} else {
		if hasComma {
			end := d.skipAny(comma+1, blanks)
			if d.comments[end] {
				end = comma + 1
			}
			e.splice(comma, end, "")
		} else if !d.startsLine(start) {
			start = len(strings.TrimRight(d.text[:start], blanks))
		}
		text := ""
		for _, comment := range e.keptComments(gone, gone.value.end) {
			text += " " + comment + e.window.newline + strings.Repeat(" ", d.column(gone.start))
		}
		e.splice(start, gone.value.end, text)
	}
	// JSON allows no comma after the last entry.
	if i := gone.index(); i > 0 && !hasComma {
		comma, _ = d.comma(gone.parent.entries[i-1])
		e.splice(comma, comma+1, "")
	}
}

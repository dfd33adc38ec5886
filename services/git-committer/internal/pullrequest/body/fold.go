package body

import (
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// maxVisibleRows keeps a list from pushing the lists after it off the first screen.
const maxVisibleRows = 6

// foldedList is a list or a table of which only the first rows are visible.
type foldedList struct {
	// heading comes once. tableHeader comes again before the folded rows.
	heading, tableHeader string
	rows                 []string
	// noun is what a row is called.
	noun string
	// minVisible is how many of the first rows are too important to fold.
	minVisible int
}

// render returns the list in at most limit bytes.
func (l foldedList) render(limit int) string {
	const closing = "\n</details>\n"
	visible := max(maxVisibleRows, l.minVisible)
	if len(l.rows) <= visible+1 {
		visible = len(l.rows) // the summary would take as much room as the one row
	}
	p := &page{capacity: limit - len(closing)}
	shown := l.tableHeader + strings.Join(l.rows[:visible], "")
	if visible == len(l.rows) || len(l.heading+shown) > p.capacity/2 {
		p.addRows(l.heading+l.tableHeader, l.rows, 1)
		return p.String()
	}
	p.add(l.heading + shown)
	folded := l.rows[visible:]
	if !p.add("\n<details><summary>" + text.Count(len(folded), "more "+l.noun) + "</summary>\n\n") {
		return p.String()
	}
	p.addRows(l.tableHeader, folded, 1)
	return p.String() + closing
}

// htmlReplacer escapes text for an HTML element. It makes no numeric entity, which would look like a reference.
var htmlReplacer = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// htmlCode is CodeSpan for the summary of a details element, in which no forge reads Markdown.
func htmlCode(s string, maxLength int) string {
	return "<code>" + htmlReplacer.Replace(strings.Trim(CodeSpan(s, maxLength), "`")) + "</code>"
}

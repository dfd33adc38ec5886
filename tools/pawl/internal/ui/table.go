package ui

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

const (
	gutter = 2
	// noteColumn is the least room in which a note is still worth keeping on its row.
	noteColumn = 40
	noteIndent = "    "
)

// Row is one line of a table.
type Row struct {
	// Style colours the first cell.
	Style Style
	Cells []string
}

// Table prints rows under a header. Empty cells print as "-", so that fields can be counted.
func (p *Printer) Table(header []string, rows []Row) { p.table(header, rows, false) }

// TableWithNotes is Table for a last column of sentences. On a terminal that is too narrow
// for them, each goes below its row.
func (p *Printer) TableWithNotes(header []string, rows []Row) { p.table(header, rows, true) }

func (p *Printer) table(header []string, rows []Row, hasNotes bool) {
	if len(rows) == 0 {
		return
	}
	p.Gap()
	rows = slices.Insert(rows, 0, Row{Cells: header})
	widths := make([]int, len(header))
	for i := range rows {
		rows[i].Cells = lists.Map(rows[i].Cells, func(cell string) string { return cmp.Or(text.Line(cell), "-") })
		for column, cell := range rows[i].Cells {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	if p.format == Markdown {
		p.markdownTable(rows)
		return
	}
	last := 0
	used := 0
	// On a terminal, the columns that do not fit go below their row.
	for ; last < len(header)-1 && (p.width == 0 || last == 0 || used+widths[last] <= p.width); last++ {
		used += widths[last] + gutter
	}
	needed := widths[last]
	if hasNotes {
		needed = min(noteColumn, needed)
	}
	below := p.width > 0 && (last < len(header)-1 || p.width-used < needed)
	for i, row := range rows {
		note := strings.Join(row.Cells[last:], ": ")
		cells := row.Cells[:last]
		line := p.alignCells(row.Style, cells, widths)
		switch {
		case below && (i == 0 || note == "-"):
			line = strings.TrimRight(line, " ")
		case below:
			line = strings.TrimRight(line, " ") + "\n" + noteIndent + p.paint(Dim, wrap(note, len(noteIndent), p.width))
		case hasNotes && p.width > 0:
			line += wrap(note, used, p.width)
		default:
			line += note
		}
		if i == 0 {
			line = p.paint(Bold, line)
		}
		p.buffer.WriteString(line + "\n")
	}
}

func (p *Printer) alignCells(style Style, cells []string, widths []int) string {
	var line strings.Builder
	for column, cell := range cells {
		line.WriteString(p.paint(style, cell) + strings.Repeat(" ", widths[column]+gutter-utf8.RuneCountInString(cell)))
		style = Plain
	}
	return line.String()
}

// wrap breaks a sentence that starts at column indent, so that it stays within width.
func wrap(sentence string, indent, width int) string {
	var wrapped strings.Builder
	column := indent
	for i, word := range strings.Fields(sentence) {
		length := utf8.RuneCountInString(word)
		if i > 0 && column+1+length > width {
			wrapped.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		} else if i > 0 {
			wrapped.WriteByte(' ')
			column++
		}
		wrapped.WriteString(word)
		column += length
	}
	return wrapped.String()
}

func (p *Printer) markdownTable(rows []Row) {
	for i, row := range rows {
		p.buffer.WriteString("| " + strings.Join(lists.Map(row.Cells, escapeMarkdown), " | ") + " |\n")
		if i == 0 {
			p.buffer.WriteString(strings.Repeat("|---", len(row.Cells)) + "|\n")
		}
	}
}

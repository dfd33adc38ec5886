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
	// gutter is the number of spaces between columns.
	gutter = 2
	// minNoteWidth is the narrowest column in which a note is wrapped. With less room the note goes below its row.
	minNoteWidth = 40
	noteIndent   = "    "
	// emptyCell is printed for an empty cell, so that a script can count a row's fields.
	emptyCell = "-"
)

// Row is one line of a table.
type Row struct {
	// Style colours the first cell.
	Style Style
	Cells []string
}

// lastColumn says what the last column of a table holds.
type lastColumn int

const (
	// plainColumn holds values, which are not wrapped.
	plainColumn lastColumn = iota
	// notesColumn holds sentences, which are wrapped on a terminal.
	notesColumn
)

// Table prints rows under a header, or nothing if there are no rows. On a terminal, the cells that do not fit are
// printed below their row.
func (p *Printer) Table(header []string, rows []Row) { p.table(header, rows, plainColumn) }

// TableWithNotes is like Table, for a table whose last column holds sentences. On a terminal they are wrapped.
func (p *Printer) TableWithNotes(header []string, rows []Row) { p.table(header, rows, notesColumn) }

// TitledTable is like TableWithNotes, with a title directly above the header. It is for a terminal.
func (p *Printer) TitledTable(title string, header []string, rows []Row) {
	if len(rows) > 0 {
		p.Heading(Bold, title)
		p.tableWithoutGap(header, rows, notesColumn)
	}
}

func (p *Printer) table(header []string, rows []Row, last lastColumn) {
	if len(rows) > 0 {
		p.Gap()
		p.tableWithoutGap(header, rows, last)
	}
}

func (p *Printer) tableWithoutGap(header []string, rows []Row, last lastColumn) {
	rows = slices.Insert(rows, 0, Row{Cells: header})
	for i := range rows {
		rows[i].Cells = lists.Map(rows[i].Cells, sanitizeCell)
	}
	if p.format == Markdown {
		p.markdownTable(rows)
		return
	}
	p.textTable(rows, last)
}

func sanitizeCell(cell string) string { return cmp.Or(text.Line(cell), emptyCell) }

func isFilled(cell string) bool { return cell != emptyCell }

// textTable prints a table whose header is the first row. Each row is printed as some aligned cells and then a tail.
// The tail is the last cell, together with any cells before it that do not fit the terminal.
func (p *Printer) textTable(rows []Row, last lastColumn) {
	widths := columnWidths(rows)
	alignedColumns, alignedWidth := p.fitColumns(widths)
	tailWidth := widths[alignedColumns]
	if last == notesColumn {
		tailWidth = min(minNoteWidth, tailWidth)
	}
	isTerminal := p.width > 0
	tailFits := alignedColumns == len(widths)-1 && alignedWidth+tailWidth <= p.width
	tailGoesBelow := isTerminal && !tailFits

	for i, row := range rows {
		isHeader := i == 0
		line := p.alignCells(row.Style, row.Cells[:alignedColumns], widths)
		tail := strings.Join(row.Cells[alignedColumns:], ": ")
		switch {
		case tailGoesBelow:
			line = strings.TrimRight(line, " ")
			if !isHeader && slices.ContainsFunc(row.Cells[alignedColumns:], isFilled) {
				line += "\n" + noteIndent + p.paint(Dim, wrap(tail, len(noteIndent), p.width))
			}
		case isTerminal && last == notesColumn:
			line += wrap(tail, alignedWidth, p.width)
		default:
			line += tail
		}
		if isHeader {
			line = p.paint(Bold, line)
		}
		p.buffer.WriteString(line + "\n")
	}
}

// columnWidths returns the width of the widest cell in each column. There must be at least one row.
func columnWidths(rows []Row) []int {
	widths := make([]int, len(rows[0].Cells))
	for _, row := range rows {
		for column, cell := range row.Cells {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	return widths
}

// fitColumns returns how many of the columns before the last fit the terminal, and their width with gutters. The first
// column always counts as fitting.
func (p *Printer) fitColumns(widths []int) (count, totalWidth int) {
	for _, width := range widths[:len(widths)-1] {
		if p.width > 0 && count > 0 && totalWidth+width > p.width {
			break
		}
		count++
		totalWidth += width + gutter
	}
	return count, totalWidth
}

// alignCells pads each cell to the width of its column. Only the first cell gets the style.
func (p *Printer) alignCells(style Style, cells []string, widths []int) string {
	var line strings.Builder
	for column, cell := range cells {
		padding := widths[column] + gutter - utf8.RuneCountInString(cell)
		line.WriteString(p.paint(style, cell) + strings.Repeat(" ", padding))
		style = Plain
	}
	return line.String()
}

// SplitTable is like Table, for a table that may be too wide for the terminal. It prints as many columns as fit, and
// the remaining columns as further tables that each repeat the first column.
func (p *Printer) SplitTable(header []string, rows []Row) {
	rows = slices.Concat([]Row{{Cells: header}}, rows)
	widths := columnWidths(lists.Map(rows, func(row Row) Row { return Row{Cells: lists.Map(row.Cells, sanitizeCell)} }))
	first := 1
	for first < len(widths) {
		end := p.endOfSplit(widths, first)
		part := lists.Map(rows, func(row Row) Row {
			return Row{Style: row.Style, Cells: slices.Concat(row.Cells[:1], row.Cells[first:end])}
		})
		p.Table(part[0].Cells, part[1:])
		first = end
	}
}

// endOfSplit returns the index after the last column that fits beside column 0, starting from column first. Column
// first always counts as fitting.
func (p *Printer) endOfSplit(widths []int, first int) int {
	totalWidth := widths[0]
	for column := first; column < len(widths); column++ {
		totalWidth += gutter + widths[column]
		if p.width > 0 && column > first && totalWidth > p.width {
			return column
		}
	}
	return len(widths)
}

// wrap breaks a sentence that starts at column indent into lines that end before column width.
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

package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// ManyClusters is the most that get a column each unasked. Beyond it, each wave gets one.
const ManyClusters = 8

var cellStyles = map[matrix.State]ui.Style{
	matrix.Error: ui.Red, matrix.Unhealthy: ui.Red, matrix.Blocked: ui.Yellow, matrix.Held: ui.Yellow,
	matrix.Waiting: ui.Yellow, matrix.Update: ui.Green, matrix.Unmanaged: ui.Dim,
}

// Select adds the matrix, and keeps to the decisions that are in what the filter selects of it.
func (s *Status) Select(filter matrix.Filter) {
	type pin struct{ repository, id string }
	selected := map[pin]bool{}
	for _, r := range s.Repositories {
		m := matrix.New(r.Name, r.layout, r.decisions).Select(filter)
		s.Matrix = append(s.Matrix, m)
		for cell := range m.Cells() {
			for _, p := range cell.Pins() {
				selected[pin{r.Name, p.ID}] = true
			}
		}
	}
	s.isFiltered = filter != (matrix.Filter{})
	if s.isFiltered {
		s.Decisions = slices.DeleteFunc(s.Decisions, func(d Decision) bool { return !selected[pin{d.Repository, d.ID}] })
	}
}

// spellCell has no spaces, so that a row's fields can be split on them.
func spellCell(c *matrix.Cell) string {
	spelled := cmp.Or(c.Version, "*")
	notes := c.Notes()
	if c.Target != "" {
		spelled += "→" + c.Target
	}
	if c.State != matrix.Current {
		notes = slices.Insert(notes, 0, string(c.State))
	}
	if len(notes) > 0 {
		spelled += "(" + strings.Join(notes, ",") + ")"
	}
	return strings.NewReplacer("PR #", "#", "runs ", "runs:", "image ", "image:", " ", "").Replace(spelled)
}

// showMatrix prints a column for each cluster or for each wave. A release takes a line for each way that it reads in a wave.
func (s *Status) showMatrix(p *ui.Printer, m *matrix.Matrix) {
	groups := m.Waves()
	byWave := len(m.Columns) > ManyClusters && !s.Wide
	if !byWave {
		groups = nil
		for i, column := range m.Columns {
			groups = append(groups, matrix.Wave{Name: column.Wave, First: i, End: i + 1})
		}
	}
	var rows []ui.Row
	if slices.ContainsFunc(groups, func(w matrix.Wave) bool { return w.Name != "" }) {
		rows = append(rows, ui.Row{Cells: append([]string{"WAVE"}, lists.Map(groups, func(w matrix.Wave) string { return w.Name })...)})
	}
	rows = append(rows, ui.Row{Style: ui.Bold, Cells: append([]string{"RELEASE"}, lists.Map(groups, func(w matrix.Wave) string {
		return compactList(lists.Map(m.Columns[w.First:w.End], func(c matrix.Column) string { return c.Cluster }))
	})...)})
	for _, row := range m.Rows {
		rows = append(rows, matrixLines(m, row, groups)...)
	}
	if len(s.Matrix) > 1 {
		p.Heading(ui.Bold, m.Repository)
	}
	showInBlocks(p, rows)
}

func matrixLines(m *matrix.Matrix, row matrix.Row, groups []matrix.Wave) (lines []ui.Row) {
	aligned := m.Aligned(row)
	title := row.Title()
	if row.Kind != "" {
		title += ":" + row.Image
	}
	style := cellStyles[matrix.MostUrgent(slices.DeleteFunc(slices.Clone(aligned), func(c *matrix.Cell) bool { return c == nil })).Worst()]
	for column, group := range groups {
		folded := matrix.Fold(aligned[group.First:group.End])
		isOne := group.End-group.First == 1
		if isOne && aligned[group.First] != nil {
			folded = []matrix.Alike{{Cell: aligned[group.First]}}
		}
		for i, alike := range folded {
			if i == len(lines) {
				lines = append(lines, ui.Row{Style: style, Cells: append([]string{title}, make([]string, len(groups))...)})
			}
			lines[i].Cells[column+1] = spellCell(alike.Cell)
			if !isOne {
				lines[i].Cells[column+1] += fmt.Sprintf("×%d", alike.Count)
			}
		}
	}
	return lines
}

// showInBlocks prints as many columns as fit the terminal, and the rest in further tables with the same first column.
func showInBlocks(p *ui.Printer, rows []ui.Row) {
	const gutter = 2
	widths := make([]int, len(rows[0].Cells))
	for _, row := range rows {
		for i, cell := range row.Cells {
			widths[i] = max(widths[i], 1, utf8.RuneCountInString(text.Line(cell)))
		}
	}
	for first, end := 1, 1; first < len(widths); first = end {
		for used := widths[0]; end < len(widths) && (end == first || p.Width() == 0 || used+gutter+widths[end] <= p.Width()); end++ {
			used += gutter + widths[end]
		}
		block := lists.Map(rows, func(row ui.Row) ui.Row {
			return ui.Row{Style: row.Style, Cells: slices.Concat(row.Cells[:1], row.Cells[first:end])}
		})
		p.Table(block[0].Cells, block[1:])
	}
}

// showReasons puts what is most urgent last, where it stays on the screen.
func (s *Status) showReasons(p *ui.Printer, m *matrix.Matrix) {
	var rows []ui.Row
	for _, r := range slices.Backward(m.Reasons(matrix.IsNotCurrent)) {
		rows = append(rows, ui.Row{Style: cellStyles[r.State], Cells: []string{string(r.State), r.Subject(), r.Version, r.Target, compactList(r.Clusters), r.Text}})
	}
	p.TableWithNotes([]string{"STATE", "NAME", "CURRENT", "TARGET", "CLUSTERS", "REASON"}, rows)
}

func (s *Status) showReleases(p *ui.Printer) {
	for _, m := range s.Matrix {
		if len(m.Rows) > 0 {
			s.showMatrix(p, m)
			s.showReasons(p, m)
		}
	}
	if s.isFiltered && len(s.Decisions) == 0 {
		p.Gap()
		p.Line(ui.Plain, "No release fits the filters.")
		return
	}
	s.showTotals(p)
}

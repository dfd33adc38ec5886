package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// MaxClusterColumns is the most clusters for which the matrix has a column for each cluster. With more clusters it has
// a column for each wave, unless Status.Wide is set.
const MaxClusterColumns = 8

var cellStyles = map[matrix.State]ui.Style{
	matrix.Error:     ui.Red,
	matrix.Unhealthy: ui.Red,
	matrix.Blocked:   ui.Yellow,
	matrix.Held:      ui.Yellow,
	matrix.Declined:  ui.Yellow,
	matrix.Stuck:     ui.Red,
	matrix.Waiting:   ui.Yellow,
	matrix.Update:    ui.Green,
	matrix.Unmanaged: ui.Dim,
}

// BuildMatrix builds each repository's matrix of releases by cluster, and applies the filter to it. A filter that is
// not empty also drops the decisions for pins outside the filtered matrix. It returns an error if the filter names
// something that does not exist.
func (s *Status) BuildMatrix(filter matrix.Filter) error {
	whole := s.wholeMatrices()
	if err := filter.CheckNames(whole...); err != nil {
		return err
	}
	s.markUsedApprovals(whole)
	type pinKey struct{ repository, id string }
	selected := map[pinKey]bool{}
	for _, unfiltered := range whole {
		m := unfiltered.Select(filter)
		s.Matrix = append(s.Matrix, m)
		for cell := range m.Cells() {
			for _, pin := range cell.Pins() {
				selected[pinKey{m.Repository, pin.ID}] = true
			}
		}
	}
	s.isFiltered = filter != (matrix.Filter{})
	if s.isFiltered {
		s.Decisions = slices.DeleteFunc(s.Decisions, func(d Decision) bool {
			return !selected[pinKey{d.Repository, d.ID}]
		})
	}
	return nil
}

// wholeMatrices returns each fleet's matrix, without a filter.
func (s *Status) wholeMatrices() []*matrix.Matrix {
	failures := lists.Map(s.Repositories, func(r *Repository) matrix.WriteFailure {
		return matrix.WriteFailure{Repository: r.Name, Commits: r.failedWrite, PullRequests: r.PullRequestError}
	})
	return lists.Map(s.fleets(), func(r *Repository) *matrix.Matrix {
		if r.DecidedAt.IsZero() || (r.Error != "" && len(r.decisions) == 0) {
			return matrix.Undecided(r.Name)
		}
		return matrix.New(r.Name, r.layout, r.decisions, failures...)
	})
}

func (s *Status) markUsedApprovals(whole []*matrix.Matrix) {
	for i := range s.Controls {
		control := &s.Controls[i]
		control.Used = matrix.IsUsedApproval(control.message, whole...)
	}
}

func (s *Status) showReleases(p *ui.Printer) {
	for _, m := range s.Matrix {
		if len(m.Rows) > 0 {
			s.showMatrix(p, m)
			showReasons(p, m)
		}
		for _, unknown := range m.Unknowns() {
			p.Line(ui.Red, unknown)
		}
	}
	if s.isFiltered && len(s.Decisions) == 0 {
		p.Gap()
		p.Line(ui.Plain, "No release fits the filters.")
		return
	}
	showFixes(p, s.Decisions, shortFix)
	s.showTotals(p)
	s.showStuckCount(p)
}

// showStuckCount follows the totals of pins, in which the pin of a failed release may well be current.
func (s *Status) showStuckCount(p *ui.Printer) {
	stuck := 0
	unhealthy := 0
	for _, m := range s.Matrix {
		for cell := range m.Cells() {
			if cell.Is(matrix.Stuck) {
				stuck++
			}
			if cell.Is(matrix.Unhealthy) {
				unhealthy++
			}
		}
	}
	if unhealthy > 0 {
		p.Line(ui.Red, fmt.Sprintf("%s stuck, %d unhealthy", text.Count(stuck, "release"), unhealthy))
	} else if stuck > 0 {
		p.Line(ui.Yellow, text.Count(stuck, "release")+" stuck")
	}
}

func (s *Status) showMatrix(p *ui.Printer, m *matrix.Matrix) {
	columns := s.tableColumns(m)
	waveNames := []string{"WAVE"}
	clusterNames := []string{"RELEASE"}
	hasWaves := false
	for _, column := range columns {
		clusters := lists.Map(m.Columns[column.First:column.End], func(c matrix.Column) string { return c.Cluster })
		clusterNames = append(clusterNames, compactList(clusters))
		waveNames = append(waveNames, column.Name)
		hasWaves = hasWaves || column.Name != ""
	}

	header := clusterNames
	var rows []ui.Row
	if hasWaves {
		header = waveNames
		rows = append(rows, ui.Row{Style: ui.Bold, Cells: clusterNames})
	}
	for _, row := range m.Rows {
		rows = append(rows, tableRows(m, row, columns)...)
	}
	if len(s.Matrix) > 1 {
		p.Heading(ui.Bold, m.Repository)
	}
	p.SplitTable(header, rows)
}

// tableColumns returns the range of clusters that each printed column covers: a whole wave, or a single cluster.
func (s *Status) tableColumns(m *matrix.Matrix) []matrix.Wave {
	if len(m.Columns) > MaxClusterColumns && !s.Wide {
		return m.Waves()
	}
	var columns []matrix.Wave
	for i, column := range m.Columns {
		columns = append(columns, matrix.Wave{Name: column.Wave, First: i, End: i + 1})
	}
	return columns
}

// tableRows returns the printed rows for one row of the matrix. There are several if the clusters of a wave differ.
func tableRows(m *matrix.Matrix, row matrix.Row, columns []matrix.Wave) []ui.Row {
	title := row.Title()
	if row.Kind != "" {
		title += ":" + row.Image
	}
	// cells has an entry for each cluster, which is nil if the cluster does not have the release.
	cells := m.Aligned(row)
	present := slices.DeleteFunc(slices.Clone(cells), func(cell *matrix.Cell) bool { return cell == nil })
	style := cellStyles[matrix.MostUrgent(present).Worst()]

	var rows []ui.Row
	for columnIndex, column := range columns {
		contents := formatCells(cells[column.First:column.End])
		if unknown := m.CountUnknown(cells, column.First, column.End); column.End-column.First > 1 && unknown > 0 {
			contents = append(contents, fmt.Sprintf("unknown×%d", unknown))
		} else if unknown > 0 {
			contents = append(contents, "unknown")
		}
		for rowIndex, content := range contents {
			if rowIndex == len(rows) {
				added := ui.Row{Style: style, Cells: make([]string, 1+len(columns))}
				added.Cells[0] = title
				rows = append(rows, added)
			}
			rows[rowIndex].Cells[1+columnIndex] = content
		}
	}
	return rows
}

// formatCells formats the cells that share a printed column. Equal cells are merged, and shown with their count.
func formatCells(cells []*matrix.Cell) []string {
	if len(cells) == 1 && cells[0] != nil {
		return []string{formatCell(cells[0])}
	}
	return lists.Map(matrix.GroupCells(cells), func(group matrix.CellGroup) string {
		return fmt.Sprintf("%s×%d", formatCell(group.Cell), group.Count)
	})
}

// noteCompactor removes the spaces from a note, so that a script can split a row on spaces.
var noteCompactor = strings.NewReplacer("PR #", "#", "runs ", "runs:", "image ", "image:", " ", "-")

// formatCell formats a cell as VERSION→TARGET(STATE,NOTES), and leaves out the parts that do not apply.
func formatCell(cell *matrix.Cell) string {
	formatted := cmp.Or(cell.Label, "*")
	if cell.Target != "" {
		formatted += "→" + cell.Target
	}
	formatted = strings.ReplaceAll(formatted, " ", "")
	notes := lists.Map(cell.Notes(), noteCompactor.Replace)
	if cell.State != matrix.Current {
		notes = slices.Insert(notes, 0, string(cell.State))
	}
	if len(notes) > 0 {
		formatted += "(" + strings.Join(notes, ",") + ")"
	}
	return formatted
}

// showReasons says why releases are not current. The most urgent reason comes last, so that it stays on the screen.
func showReasons(p *ui.Printer, m *matrix.Matrix) {
	var rows []ui.Row
	for _, reason := range slices.Backward(m.Reasons(matrix.IsNotCurrent)) {
		rows = append(rows, ui.Row{Style: cellStyles[reason.Urgency()], Cells: []string{
			string(reason.State), reason.Subject(), reason.Label, reason.Target, compactList(reason.Clusters),
			reason.Text,
		}})
	}
	p.TableWithNotes([]string{"STATE", "NAME", "CURRENT", "TARGET", "CLUSTERS", "REASON"}, rows)
}

package dashboard

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// maxVisibleColumns is about how many of a wave's columns are in sight without scrolling.
const maxVisibleColumns = 4

// rowStates are the states that are counted under a release's name.
var rowStates = []matrix.State{
	matrix.Error, matrix.Unhealthy, matrix.Blocked, matrix.Held, matrix.Declined, matrix.Waiting, matrix.Update,
}

// grid is a matrix laid out as an HTML table, with a column for each cluster or for each wave.
type grid struct {
	// Waves is the upper row of headings. It is empty if the repository has no waves.
	Waves         []waveHeading
	Columns       []gridColumn
	Rows          []gridRow
	SelectedCells int
}

type waveHeading struct {
	Name, Note string
	ColumnSpan int
}

type gridColumn struct {
	Name string
	// Labels and URL are set for a cluster's column. The URL filters the page by that cluster.
	Labels, URL string
	// StartsWave is true for a wave's first column.
	StartsWave bool

	// first and end say which columns of the matrix are shown here: Columns[first:end].
	first, end int
}

type gridRow struct {
	matrix.Row
	URL         string
	StateCounts []stateCount
	// CellsHTML holds the row's <td> elements.
	CellsHTML template.HTML
}

func (p *fleetPage) newGrid(repo *repository, m *matrix.Matrix) grid {
	var g grid
	layout := repo.Decisions.GetLayout()
	for _, wave := range m.Waves() {
		columns := p.columnsOfWave(m, wave)
		g.Columns = append(g.Columns, columns...)
		if len(layout.GetWaves()) > 0 {
			heading := newWaveHeading(layout, wave.Name, len(columns))
			// Waves select releases, so a cluster whose releases cannot be read may be in any wave.
			isComplete := func(column matrix.Column) bool { return column.Incomplete == "" }
			if wave.Name == "" && !slices.ContainsFunc(m.Columns[wave.First:wave.End], isComplete) {
				heading.Name = "wave unknown"
			}
			g.Waves = append(g.Waves, heading)
		}
	}
	renderer := cellRenderer{matrix: m, byWave: p.ByWave, contentHTML: map[cellContent]string{}}
	for _, row := range m.Rows {
		aligned := m.Aligned(row)
		g.Rows = append(g.Rows, gridRow{
			Row:         row,
			URL:         releaseURL(repo.GetName(), row.Namespace, row.Name, ""),
			StateCounts: countStates(aligned, rowStates),
			CellsHTML:   renderer.renderRow(g.Columns, aligned),
		})
	}
	for range m.Cells() {
		g.SelectedCells++
	}
	return g
}

// columnsOfWave returns a column for each of a wave's clusters, or if the page is by wave, one for them all.
func (p *fleetPage) columnsOfWave(m *matrix.Matrix, wave matrix.Wave) []gridColumn {
	if p.ByWave {
		name := text.Count(wave.End-wave.First, "cluster")
		return []gridColumn{{Name: name, StartsWave: true, first: wave.First, end: wave.End}}
	}
	var columns []gridColumn
	for i := wave.First; i < wave.End; i++ {
		column := m.Columns[i]
		columns = append(columns, gridColumn{
			Name:       column.Cluster,
			Labels:     strings.Join(formatLabels(column), ", "),
			URL:        p.URLWith("cluster", column.Cluster),
			StartsWave: i == wave.First,
			first:      i,
			end:        i + 1,
		})
	}
	return columns
}

func newWaveHeading(layout *pawlv1.Layout, wave string, columns int) waveHeading {
	note := soakNote(layout, wave)
	// Most of a large wave is scrolled out of sight, so its heading says how large it is.
	if columns > maxVisibleColumns {
		note = strings.TrimSuffix(text.Count(columns, "cluster")+", "+note, ", ")
	}
	return waveHeading{Name: cmp.Or(wave, "no wave"), Note: note, ColumnSpan: columns}
}

// soakNote returns text such as "soak 2h", or "" if the wave has no soak.
func soakNote(layout *pawlv1.Layout, name string) string {
	for _, wave := range layout.GetWaves() {
		if soak := wave.GetSoak().AsDuration(); wave.GetName() == name && soak > 0 {
			return "soak " + schedule.FormatDuration(soak)
		}
	}
	return ""
}

// cellContent is what a cell shows. It is the data of the template "cellContent".
type cellContent struct {
	State, Worst           matrix.State
	Version, Target, Notes string
	// Count is how many clusters the cell stands for in a wave's column. It is 0 in a cluster's column.
	Count int
}

// cellRenderer writes the HTML of a grid's cells. A fleet has thousands of cells with few distinct contents, and
// executing a template for each cell is slow, so each content is rendered only once.
type cellRenderer struct {
	matrix      *matrix.Matrix
	byWave      bool
	contentHTML map[cellContent]string
}

// renderRow returns a <td> for each column. aligned has the row's cell for each column of the matrix.
func (r cellRenderer) renderRow(columns []gridColumn, aligned []*matrix.Cell) template.HTML {
	var html strings.Builder
	for _, column := range columns {
		if column.StartsWave {
			html.WriteString(`<td class="starts">`)
		} else {
			html.WriteString("<td>")
		}
		if r.byWave {
			for _, group := range matrix.GroupCells(aligned[column.first:column.end]) {
				r.writeCell(&html, group.Cell, group.Count)
			}
		} else if cell := aligned[column.first]; cell != nil {
			r.writeCell(&html, cell, 0)
		}
		r.writeUnknown(&html, r.matrix.CountUnknown(aligned, column.first, column.end))
		html.WriteString("</td>")
	}
	return template.HTML(html.String()) //nolint:gosec // writeCell escapes everything that is not a constant
}

// writeUnknown stands in for the cells of a number of clusters that may or may not have the release.
func (r cellRenderer) writeUnknown(html *strings.Builder, clusters int) {
	if clusters == 0 {
		return
	}
	html.WriteString(`<span class="cell unknown"><i><span aria-hidden="true">?</span> unknown`)
	if r.byWave {
		fmt.Fprintf(html, " ×%d", clusters)
	}
	html.WriteString("</i></span>")
}

func (r cellRenderer) writeCell(html *strings.Builder, cell *matrix.Cell, count int) {
	content := cellContent{
		State:   cell.State,
		Worst:   cell.Worst(),
		Version: cell.Label,
		Target:  cell.Target,
		Notes:   strings.Join(cell.Notes(), " · "),
		Count:   count,
	}
	// A pin that is current must not make a failed release look well.
	if content.State == matrix.Current && content.Worst == matrix.Unhealthy {
		content.State = matrix.Unhealthy
	}
	class := string(content.Worst)
	if cell.FilteredOut {
		class += " aside"
	}
	address := releaseURL(r.matrix.Repository, cell.Namespace, cell.Name, cell.Cluster)
	escape := template.HTMLEscapeString
	// Cells are not tab stops: grid.js moves among them with the arrow keys. Without JavaScript, a keyboard user
	// reaches a release's clusters through the release's own page.
	fmt.Fprintf(html, `<a class="cell %s" tabindex="-1" href="%s" title="%s">%s</a>`,
		escape(class), escape(address), escape(worstReason(cell)), r.renderContent(content))
}

func (r cellRenderer) renderContent(content cellContent) string {
	if r.contentHTML[content] == "" {
		var html strings.Builder
		_ = templates().ExecuteTemplate(&html, "cellContent", content) // It only prints fields, so it cannot fail.
		r.contentHTML[content] = html.String()
	}
	return r.contentHTML[content]
}

// worstReason returns the reason for a cell's worst state, which may come from its health or one of its images.
func worstReason(cell *matrix.Cell) string {
	worst := cell.Worst()
	if worst == matrix.Unhealthy {
		return cell.HealthWithReason()
	}
	for _, image := range cell.Images {
		if worst != cell.Urgency() && image.Urgency() == worst {
			return image.Image + ": " + image.Reason()
		}
	}
	return cell.Reason()
}

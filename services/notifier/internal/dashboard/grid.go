package dashboard

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"strings"

	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const manyColumns = 4

// grid is a matrix as its table shows it: with a column for each cluster, or for each wave.
type grid struct {
	// Waves is empty if the repository has none.
	Waves, Columns []heading
	Rows           []gridRow
	Selected       int
}

type heading struct {
	Name, Note, URL string
	Span            int
	// Starts is true for a wave's first column.
	Starts bool
}

type gridRow struct {
	matrix.Row
	URL     string
	Tallies []tally
	Cells   template.HTML
}

// releaseURL is from the dashboard's top.
func releaseURL(repository, namespace, name, cluster string) string {
	address := "releases/" + url.PathEscape(cmp.Or(namespace, noNamespace)) + "/" + url.PathEscape(name) + "?repo=" + url.QueryEscape(repository)
	if cluster != "" {
		address += "&cluster=" + url.QueryEscape(cluster)
	}
	return address
}

func (p *fleetPage) grid(r *repository, m *matrix.Matrix) (g grid) {
	var spans []matrix.Wave
	for _, wave := range m.Waves() {
		head := heading{Name: cmp.Or(wave.Name, "no wave"), Note: soakOf(r.Judgement.GetLayout(), wave.Name), Span: wave.End - wave.First}
		if p.ByWave {
			spans = append(spans, wave)
			head.Span = 1
			g.Columns = append(g.Columns, heading{Name: text.Count(wave.End-wave.First, "cluster"), Starts: true})
		}
		// Most of a large wave is scrolled out of sight.
		if head.Span > manyColumns {
			head.Note = strings.TrimSuffix(text.Count(head.Span, "cluster")+", "+head.Note, ", ")
		}
		for i := wave.First; i < wave.End && !p.ByWave; i++ {
			column := m.Columns[i]
			spans = append(spans, matrix.Wave{First: i, End: i + 1})
			g.Columns = append(g.Columns, heading{Name: column.Cluster, Note: strings.Join(labelsOf(column), ", "), URL: p.With("cluster", column.Cluster), Starts: i == wave.First})
		}
		if len(r.Judgement.GetLayout().GetWaves()) > 0 {
			g.Waves = append(g.Waves, head)
		}
	}
	faces := faces{}
	for _, row := range m.Rows {
		aligned := m.Aligned(row)
		var html strings.Builder
		for i, span := range spans {
			html.WriteString(map[bool]string{false: "<td>", true: `<td class="starts">`}[g.Columns[i].Starts])
			shown := []matrix.Alike{{Cell: aligned[span.First]}}
			if p.ByWave {
				shown = matrix.Fold(aligned[span.First:span.End])
			}
			for _, alike := range shown {
				if c := alike.Cell; c != nil {
					faces.write(&html, releaseURL(r.GetName(), c.Namespace, c.Name, c.Cluster), alike)
				}
			}
			html.WriteString("</td>")
		}
		g.Rows = append(g.Rows, gridRow{
			row, releaseURL(r.GetName(), row.Namespace, row.Name, ""),
			tallyOf(aligned, []matrix.State{matrix.Error, matrix.Unhealthy, matrix.Blocked, matrix.Held, matrix.Waiting, matrix.Update}),
			template.HTML(html.String()), //nolint:gosec // faces.write escapes all that is not a constant
		})
	}
	for range m.Cells() {
		g.Selected++
	}
	return g
}

func soakOf(layout *pawlv1.Layout, wave string) string {
	for _, w := range layout.GetWaves() {
		if soak := w.GetSoak().AsDuration(); w.GetName() == wave && soak > 0 {
			return "soak " + schedule.SpellDuration(soak)
		}
	}
	return ""
}

// face is what a cell shows.
type face struct {
	State, Worst           matrix.State
	Version, Target, Notes string
	Count                  int
}

// faces remembers their markup. A fleet has thousands of cells and few faces, and a template takes long over each.
type faces map[face]string

func (known faces) write(html *strings.Builder, address string, c matrix.Alike) {
	f := face{c.State, c.Worst(), c.Version, c.Target, strings.Join(c.Notes(), " · "), c.Count}
	if known[f] == "" {
		var markup strings.Builder
		_ = templates.ExecuteTemplate(&markup, "face", f) // it only prints fields
		known[f] = markup.String()
	}
	class := string(f.Worst)
	if c.Aside {
		class += " aside"
	}
	// Without a script to move among them, cells are no tab stops; a release's own page has its clusters.
	escape := template.HTMLEscapeString
	fmt.Fprintf(html, `<a class="cell %s" tabindex="-1" href="%s" title="%s">%s</a>`, escape(class), escape(address), escape(reasonOf(c.Cell)), known[f])
}

// reasonOf is that of whatever makes the cell as bad as it is.
func reasonOf(c *matrix.Cell) string {
	worst := c.Worst()
	if worst == matrix.Unhealthy {
		return c.Ailment()
	}
	for _, image := range c.Images {
		if worst != c.State && image.State == worst {
			return image.Image + ": " + image.Decision.GetReason()
		}
	}
	return c.Decision.GetReason()
}

package dashboard

import (
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
)

// maxReasons keeps the list below the matrix from outgrowing it.
const maxReasons = 100

type fleetPage struct {
	frame
	Filter matrix.Filter
	// Repository is the one that is asked for, if any.
	Repository string
	ByWave     bool
	// Fault is what is wrong with the filter.
	Fault string
	// The values that the fields suggest.
	ClusterNames, Waves, Namespaces, Labels []string
	Tallies                                 []tally
	Total                                   int
	Parts                                   []part

	query url.Values
}

// tally is how many releases are in a state.
type tally struct {
	State matrix.State
	Count int
}

// part is one repository's.
type part struct {
	*repository
	Grid         grid
	Reasons      []matrix.Reason
	OtherReasons int
}

// With links to the same page with one parameter changed.
func (p *fleetPage) With(key, value string) string {
	query := maps.Clone(p.query)
	query.Set(key, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if len(query) == 0 {
		return "./"
	}
	return "./?" + query.Encode()
}

// IsFiltered reports whether there is anything to clear.
func (p *fleetPage) IsFiltered() bool { return p.Filter != matrix.Filter{} || p.Repository != "" }

func (d *dashboard) serveFleet(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	p := &fleetPage{frame: d.frame(r, "fleet", "Fleet"), query: query, Repository: query.Get("repo"), ByWave: query.Get("by") == "wave", Filter: matrix.Filter{
		Text: query.Get("q"), State: query.Get("state"), Cluster: query.Get("cluster"), Wave: query.Get("wave"), Namespace: query.Get("namespace"), Label: query.Get("label"),
	}}
	if err := p.Filter.Check(); err != nil {
		p.Fault = err.Error()
		d.render(w, r, http.StatusBadRequest, "fleet", p)
		return
	}
	anyState := p.Filter
	anyState.State = ""
	var counted []*matrix.Cell
	for _, each := range p.Repositories {
		if p.Repository != "" && p.Repository != each.GetName() {
			continue
		}
		p.suggest(each.Matrix)
		counted = slices.AppendSeq(counted, each.Matrix.Select(anyState).Cells())
		selected := each.Matrix.Select(p.Filter)
		reasons := selected.Reasons(matrix.Pin.NeedsAttention)
		shown := min(len(reasons), maxReasons)
		p.Parts = append(p.Parts, part{each, p.grid(each, selected), reasons[:shown], len(reasons) - shown})
	}
	p.Total = len(counted)
	p.Tallies = tallyOf(counted, matrix.States)
	if chosen := matrix.State(p.Filter.State); chosen != "" && !slices.ContainsFunc(p.Tallies, func(t tally) bool { return t.State == chosen }) {
		p.Tallies = append(p.Tallies, tally{chosen, p.selected()})
	}
	d.render(w, r, http.StatusOK, "fleet", p)
}

func (p *fleetPage) selected() (n int) {
	for _, each := range p.Parts {
		n += each.Grid.Selected
	}
	return n
}

// tallyOf leaves out the states that no cell is in.
func tallyOf(cells []*matrix.Cell, states []matrix.State) (tallies []tally) {
	for _, state := range states {
		t := tally{State: state}
		for _, c := range cells {
			if c != nil && !c.Aside && c.Is(state) {
				t.Count++
			}
		}
		if t.Count > 0 {
			tallies = append(tallies, t)
		}
	}
	return tallies
}

func (p *fleetPage) suggest(m *matrix.Matrix) {
	for _, column := range m.Columns {
		p.ClusterNames = append(p.ClusterNames, column.Cluster)
		p.Labels = append(p.Labels, labelsOf(column)...)
	}
	for c := range m.Cells() {
		if c.Wave != "" && !slices.Contains(p.Waves, c.Wave) {
			p.Waves = append(p.Waves, c.Wave)
		}
	}
	p.Namespaces = append(p.Namespaces, lists.Map(m.Rows, func(r matrix.Row) string { return r.Namespace })...)
	p.ClusterNames, p.Labels, p.Namespaces = lists.Set(p.ClusterNames), lists.Set(p.Labels), lists.Set(p.Namespaces)
}

func labelsOf(column matrix.Column) []string {
	return lists.Map(slices.Sorted(maps.Keys(column.Labels)), func(key string) string { return key + "=" + column.Labels[key] })
}

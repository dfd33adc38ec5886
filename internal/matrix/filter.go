package matrix

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

// Filter selects the cells that fit all its fields. An empty field selects all.
type Filter struct {
	// Text is words, each of which must be part of NAMESPACE/NAME, the chart, an image, a version or the cluster.
	Text string
	// The others are alternatives, joined by commas. Clusters, waves and namespaces may be globs.
	State, Cluster, Wave, Namespace string
	// Label is KEY=VALUE or KEY. All that are joined by commas must fit.
	Label string
}

func items(joined string) []string {
	return strings.FieldsFunc(joined, func(r rune) bool { return r == ',' || r == ' ' })
}

// Check finds what could select nothing because of a slip.
func (f Filter) Check() error {
	names := lists.Map(States, func(s State) string { return string(s) })
	for _, state := range items(f.State) {
		if !slices.Contains(names, state) {
			return fmt.Errorf("%q is not a state; %s", state, text.Suggest(state, names))
		}
	}
	for _, glob := range slices.Concat(items(f.Cluster), items(f.Wave), items(f.Namespace)) {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("%q is not a valid glob", glob)
		}
	}
	return nil
}

// globs returns a test for one field. A wave's name may hold spaces and commas, so the whole is tried too.
func globs(joined string) func(string) bool {
	each := items(joined)
	return func(name string) bool {
		return len(each) == 0 || name == joined || slices.ContainsFunc(each, func(glob string) bool {
			fits, _ := path.Match(glob, name) // Check reports it
			return fits
		})
	}
}

func (f Filter) fitsLabels(column Column) bool {
	return !slices.ContainsFunc(items(f.Label), func(label string) bool {
		key, wanted, hasValue := strings.Cut(label, "=")
		value, has := column.Labels[key]
		return !has || hasValue && value != wanted
	})
}

func (c *Cell) mentions(words []string) bool {
	if len(words) == 0 {
		return true
	}
	parts := []string{c.Namespace + "/" + c.Name, c.ref.GetChart(), c.Cluster, c.Running}
	for _, p := range c.Pins() {
		parts = append(parts, p.Image, p.Version, p.Target)
	}
	all := strings.ToLower(strings.Join(parts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
}

// Select keeps the rows and the columns in which the filter selects a cell.
func (m *Matrix) Select(f Filter) *Matrix {
	if f == (Filter{}) {
		return m
	}
	cluster := globs(f.Cluster)
	wave := globs(f.Wave)
	namespace := globs(f.Namespace)
	words := strings.Fields(strings.ToLower(f.Text))
	states := items(f.State)
	allowed := map[string]bool{}
	for _, column := range m.Columns {
		allowed[column.Cluster] = cluster(column.Cluster) && f.fitsLabels(column)
	}
	selected := &Matrix{Repository: m.Repository, Rows: []Row{}}
	used := map[string]bool{}
	for _, row := range m.Rows {
		row.Cells = slices.Clone(row.Cells)
		isKept := false
		for i := range row.Cells {
			c := &row.Cells[i]
			inState := len(states) == 0 || slices.ContainsFunc(states, func(s string) bool { return c.Is(State(s)) })
			c.Aside = !inState || !allowed[c.Cluster] || !wave(c.Wave) || !namespace(c.Namespace) || !c.mentions(words)
			if !c.Aside {
				isKept = true
				used[c.Cluster] = true
			}
		}
		if isKept {
			selected.Rows = append(selected.Rows, row)
		}
	}
	selected.Columns = slices.DeleteFunc(slices.Clone(m.Columns), func(c Column) bool { return !used[c.Cluster] })
	for i, row := range selected.Rows {
		selected.Rows[i].Cells = slices.DeleteFunc(row.Cells, func(c Cell) bool { return !used[c.Cluster] })
	}
	return selected
}

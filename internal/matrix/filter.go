package matrix

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

// Filter selects the cells that match all its fields. An empty field matches every cell.
type Filter struct {
	// Text holds words, each of which must be part of NAMESPACE/NAME, the chart, an image, a version or the cluster.
	Text string
	// State, Cluster, Wave and Namespace each hold alternatives, separated by commas. All but State may be globs.
	State, Cluster, Wave, Namespace string
	// Label holds cluster labels as KEY=VALUE or KEY, separated by commas. All of them must match.
	Label string
}

// splitList splits a filter's field at commas and spaces.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// Check returns an error for an unknown state or a malformed glob, which would silently select nothing.
func (f Filter) Check() error {
	names := lists.Map(States, func(state State) string { return string(state) })
	for _, state := range splitList(f.State) {
		if !slices.Contains(names, state) {
			return fmt.Errorf("%q is not a state; %s", state, text.Suggest(state, names))
		}
	}
	for _, glob := range slices.Concat(splitList(f.Cluster), splitList(f.Wave), splitList(f.Namespace)) {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("%q is not a valid glob", glob)
		}
	}
	return nil
}

// globList is a filter's field that holds globs.
type globList struct {
	written string
	globs   []string
}

func newGlobList(written string) globList {
	return globList{written: written, globs: splitList(written)}
}

// matches reports whether the list is empty or has a glob that matches name. The list is also tried whole, because
// a wave's name may contain spaces and commas.
func (g globList) matches(name string) bool {
	if len(g.globs) == 0 || name == g.written {
		return true
	}
	return slices.ContainsFunc(g.globs, func(glob string) bool {
		matches, _ := path.Match(glob, name) // Filter.Check reports a malformed glob.
		return matches
	})
}

// cellMatcher is a Filter that has been parsed once for all the cells of a matrix.
type cellMatcher struct {
	words, states     []string
	waves, namespaces globList
	// clusters says, by name, whether a cluster matches the filter's Cluster and Label.
	clusters map[string]bool
}

func newCellMatcher(filter Filter, columns []Column) cellMatcher {
	matcher := cellMatcher{
		words:      strings.Fields(strings.ToLower(filter.Text)),
		states:     splitList(filter.State),
		waves:      newGlobList(filter.Wave),
		namespaces: newGlobList(filter.Namespace),
		clusters:   map[string]bool{},
	}
	names := newGlobList(filter.Cluster)
	labels := splitList(filter.Label)
	for _, column := range columns {
		matcher.clusters[column.Cluster] = names.matches(column.Cluster) && column.hasLabels(labels)
	}
	return matcher
}

func (m cellMatcher) matches(cell *Cell) bool {
	isInState := len(m.states) == 0 ||
		slices.ContainsFunc(m.states, func(state string) bool { return cell.Is(State(state)) })
	return isInState &&
		m.clusters[cell.Cluster] &&
		m.waves.matches(cell.Wave) &&
		m.namespaces.matches(cell.Namespace) &&
		cell.containsWords(m.words)
}

// hasLabels reports whether the cluster has every label, each written as KEY=VALUE or KEY.
func (c Column) hasLabels(labels []string) bool {
	for _, label := range labels {
		key, wanted, wantsValue := strings.Cut(label, "=")
		value, hasKey := c.Labels[key]
		if !hasKey {
			return false
		}
		if wantsValue && value != wanted {
			return false
		}
	}
	return true
}

// containsWords reports whether every word, given in lower case, occurs in the cell's names or versions.
func (c *Cell) containsWords(words []string) bool {
	if len(words) == 0 {
		return true
	}
	parts := []string{c.Namespace + "/" + c.Name, c.release.GetChart(), c.Cluster, c.Running}
	for _, pin := range c.Pins() {
		parts = append(parts, pin.Image, pin.Label, pin.Target)
	}
	searched := strings.ToLower(strings.Join(parts, " "))
	for _, word := range words {
		if !strings.Contains(searched, word) {
			return false
		}
	}
	return true
}

// Select returns a matrix with only the rows and the columns in which the filter selects a cell. The other cells of
// those rows and columns are marked FilteredOut. An incomplete column stays if the filter selects its cluster, since
// it may hide a release that the filter would select.
func (m *Matrix) Select(filter Filter) *Matrix {
	if filter == (Filter{}) {
		return m
	}
	matcher := newCellMatcher(filter, m.Columns)
	selected := &Matrix{Repository: m.Repository, Rows: []Row{}, layout: m.layout}
	keptClusters := map[string]bool{}
	for _, column := range m.Columns {
		mayBeInWave := column.Wave == "" || matcher.waves.matches(column.Wave)
		keptClusters[column.Cluster] = column.Incomplete != "" && matcher.clusters[column.Cluster] && mayBeInWave
	}
	for _, row := range m.Rows {
		row.Cells = slices.Clone(row.Cells)
		keepsRow := false
		for i := range row.Cells {
			cell := &row.Cells[i]
			cell.FilteredOut = !matcher.matches(cell)
			if !cell.FilteredOut {
				keepsRow = true
				keptClusters[cell.Cluster] = true
			}
		}
		if keepsRow {
			selected.Rows = append(selected.Rows, row)
		}
	}
	selected.Columns = slices.DeleteFunc(slices.Clone(m.Columns), func(column Column) bool {
		return !keptClusters[column.Cluster]
	})
	for i, row := range selected.Rows {
		selected.Rows[i].Cells = slices.DeleteFunc(row.Cells, func(cell Cell) bool {
			return !keptClusters[cell.Cluster]
		})
	}
	return selected
}

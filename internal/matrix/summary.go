package matrix

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Cells yields those that are selected, row by row.
func (m *Matrix) Cells() iter.Seq[*Cell] {
	return func(yield func(*Cell) bool) {
		for _, row := range m.Rows {
			for i := range row.Cells {
				if !row.Cells[i].Aside && !yield(&row.Cells[i]) {
					return
				}
			}
		}
	}
}

// Wave is the columns from First up to End, which share one.
type Wave struct {
	Name       string
	First, End int
}

// Waves returns them in order. Clusters that are in none come last, under an empty name.
func (m *Matrix) Waves() (waves []Wave) {
	for i, column := range m.Columns {
		if i == 0 || column.Wave != m.Columns[i-1].Wave {
			waves = append(waves, Wave{Name: column.Wave, First: i})
		}
		waves[len(waves)-1].End = i + 1
	}
	return waves
}

// Alike is cells that read the same. The first stands for them.
type Alike struct {
	*Cell
	Count int
}

// Fold counts the selected cells that read the same, the most urgent first.
func Fold(cells []*Cell) (folded []Alike) {
	type look struct {
		version, target, notes string
		state                  State
	}
	seen := map[look]int{}
	for _, c := range cells {
		if c == nil || c.Aside {
			continue
		}
		key := look{c.Version, c.Target, strings.Join(c.Notes(), "\n"), c.State}
		if _, has := seen[key]; !has {
			seen[key] = len(folded)
			folded = append(folded, Alike{Cell: c})
		}
		folded[seen[key]].Count++
	}
	slices.SortStableFunc(folded, func(a, b Alike) int { return byUrgency(a.Worst(), b.Worst()) })
	return folded
}

// Reason is why pins are not current, or why their release is not well, in the clusters where that reads the same
// but for the cluster's own name.
type Reason struct {
	// Pin, Cell and Text are the first cluster's.
	Pin
	Cell     *Cell
	Text     string
	Clusters []string
}

// Subject is the image, or else the release.
func (r Reason) Subject() string { return cmp.Or(r.Image, r.Cell.Name) }

// Reasons covers the selected cells' pins that keep accepts, the most urgent first.
func (m *Matrix) Reasons(keep func(Pin) bool) (reasons []Reason) {
	type gist struct {
		namespace, name, image, version, target, text string
		state                                         State
	}
	seen := map[gist]int{}
	add := func(c *Cell, p Pin, text string) {
		key := gist{c.Namespace, c.Name, p.Image, p.Version, p.Target, strings.ReplaceAll(text, c.Cluster, ""), p.State}
		if _, has := seen[key]; !has {
			seen[key] = len(reasons)
			reasons = append(reasons, Reason{Pin: p, Cell: c, Text: text})
		}
		if r := &reasons[seen[key]]; len(r.Clusters) == 0 || r.Clusters[len(r.Clusters)-1] != c.Cluster {
			r.Clusters = append(r.Clusters, c.Cluster)
		}
	}
	for c := range m.Cells() {
		for _, p := range c.Pins() {
			if keep(p) {
				add(c, p, p.Decision.GetReason())
			}
		}
		sick := c.Pin
		sick.State = Unhealthy
		sick.Target = ""
		if c.Is(Unhealthy) && keep(sick) {
			add(c, sick, c.Ailment())
		}
	}
	slices.SortStableFunc(reasons, func(a, b Reason) int { return byUrgency(a.State, b.State) })
	return reasons
}

// IsNotCurrent is for Reasons.
func IsNotCurrent(p Pin) bool { return p.State != Current }

// MostUrgent returns the first cell of those that are worst off.
func MostUrgent(cells []*Cell) *Cell {
	return slices.MinFunc(cells, func(a, b *Cell) int { return byUrgency(a.Worst(), b.Worst()) })
}

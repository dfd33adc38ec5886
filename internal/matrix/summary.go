package matrix

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// Cells yields the cells that are not filtered out, row by row.
func (m *Matrix) Cells() iter.Seq[*Cell] {
	return func(yield func(*Cell) bool) {
		for _, row := range m.Rows {
			for i := range row.Cells {
				if row.Cells[i].FilteredOut {
					continue
				}
				if !yield(&row.Cells[i]) {
					return
				}
			}
		}
	}
}

// Unknowns has a sentence for each problem that may hide releases in the matrix's clusters.
func (m *Matrix) Unknowns() []string {
	var problems []string
	clusters := map[string][]string{}
	for _, column := range m.Columns {
		if column.Incomplete != "" && clusters[column.Incomplete] == nil {
			problems = append(problems, column.Incomplete)
		}
		clusters[column.Incomplete] = append(clusters[column.Incomplete], column.Cluster)
	}
	var sentences []string
	for _, problem := range problems {
		const format = "Releases in %s may be missing here, because of %s"
		sentences = append(sentences, fmt.Sprintf(format, text.List(clusters[problem], 3), problem))
	}
	return sentences
}

// CountUnknown counts the clusters among Columns[first:end] in which it is not known whether a row's release exists.
// aligned is the row as Aligned returns it.
func (m *Matrix) CountUnknown(aligned []*Cell, first, end int) int {
	count := 0
	for i := first; i < end; i++ {
		if aligned[i] == nil && m.Columns[i].Incomplete != "" {
			count++
		}
	}
	return count
}

// Wave is the columns that share a wave: Columns[First:End].
type Wave struct {
	Name       string
	First, End int
}

// Waves returns the waves in order. Clusters that are in no wave come last, under an empty name.
func (m *Matrix) Waves() []Wave {
	var waves []Wave
	for i, column := range m.Columns {
		if i == 0 || column.Wave != m.Columns[i-1].Wave {
			waves = append(waves, Wave{Name: column.Wave, First: i})
		}
		waves[len(waves)-1].End = i + 1
	}
	return waves
}

// CellGroup is a group of cells that show the same version, target, state and notes.
type CellGroup struct {
	// Cell is the first cell of the group.
	*Cell
	Count int
}

// GroupCells groups the cells that show the same text, the most urgent first. It ignores nil and filtered-out cells.
func GroupCells(cells []*Cell) []CellGroup {
	type groupKey struct {
		version, target, notes string
		state                  State
	}
	var groups []CellGroup
	indexes := map[groupKey]int{}
	for _, cell := range cells {
		if cell == nil || cell.FilteredOut {
			continue
		}
		key := groupKey{
			version: cell.Label,
			target:  cell.Target,
			notes:   strings.Join(cell.Notes(), "\n"),
			state:   cell.State,
		}
		if _, exists := indexes[key]; !exists {
			indexes[key] = len(groups)
			groups = append(groups, CellGroup{Cell: cell})
		}
		groups[indexes[key]].Count++
	}
	slices.SortStableFunc(groups, func(a, b CellGroup) int { return compareUrgency(a.Worst(), b.Worst()) })
	return groups
}

// MostUrgent returns the first of the cells whose worst state is the most urgent. There must be at least one cell.
func MostUrgent(cells []*Cell) *Cell {
	return slices.MinFunc(cells, func(a, b *Cell) int { return compareUrgency(a.Worst(), b.Worst()) })
}

// Reason says why a pin is in its state, or why its release is unhealthy. It covers every cluster in which the text
// is the same apart from the cluster's own name.
type Reason struct {
	// Pin, Cell and Text come from the first of the clusters.
	Pin
	Cell     *Cell
	Text     string
	Clusters []string
}

// Subject returns the release as NAMESPACE/NAME. For an image it returns NAMESPACE/NAME:IMAGE.
func (r Reason) Subject() string {
	return strings.TrimSuffix(r.Cell.Namespace+"/"+r.Cell.Name+":"+r.Image, ":")
}

// Reasons returns the reasons for the pins that keep accepts, the most urgent first. An unhealthy release is offered
// to keep a second time, as a pin in the state Unhealthy. Filtered-out cells are ignored.
func (m *Matrix) Reasons(keep func(Pin) bool) []Reason {
	set := reasonSet{indexes: map[reasonKey]int{}}
	for cell := range m.Cells() {
		for _, pin := range cell.Pins() {
			if keep(pin) {
				set.add(cell, pin, pin.Reason())
			}
		}
		unhealthy := cell.Pin
		unhealthy.State = Unhealthy
		unhealthy.Target = ""
		if cell.Is(Unhealthy) && keep(unhealthy) {
			set.add(cell, unhealthy, cell.HealthWithReason())
		}
	}
	slices.SortStableFunc(set.reasons, func(a, b Reason) int { return compareUrgency(a.Urgency(), b.Urgency()) })
	return set.reasons
}

// IsNotCurrent is a filter for Reasons that accepts every pin that is not Current.
func IsNotCurrent(pin Pin) bool { return pin.State != Current }

// reasonKey is what the pins that share a Reason have in common.
type reasonKey struct {
	namespace, name, image, version, target string
	state                                   State
	// text is the reason without the cluster's name.
	text string
}

// reasonSet merges the reasons that are the same in several clusters.
type reasonSet struct {
	reasons []Reason
	indexes map[reasonKey]int
}

func (s *reasonSet) add(cell *Cell, pin Pin, why string) {
	key := reasonKey{
		namespace: cell.Namespace,
		name:      cell.Name,
		image:     pin.Image,
		version:   pin.Label,
		target:    pin.Target,
		state:     pin.State,
		text:      strings.ReplaceAll(why, cell.Cluster, ""),
	}
	if _, exists := s.indexes[key]; !exists {
		s.indexes[key] = len(s.reasons)
		s.reasons = append(s.reasons, Reason{Pin: pin, Cell: cell, Text: why})
	}
	reason := &s.reasons[s.indexes[key]]
	if len(reason.Clusters) == 0 || reason.Clusters[len(reason.Clusters)-1] != cell.Cluster {
		reason.Clusters = append(reason.Clusters, cell.Cluster)
	}
}

// Package matrix arranges a repository's decisions as releases by cluster, alike for the
// dashboard and pawl status. Its JSON field names are kept for good: scripts depend on them.
package matrix

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Matrix is one repository's releases by cluster. It is not changed once it is built.
type Matrix struct {
	Repository string `json:"repository"`
	// Columns are in wave order, and then by name.
	Columns []Column `json:"columns"`
	Rows    []Row    `json:"rows"`
}

// Column is one cluster.
type Column struct {
	Cluster string `json:"cluster"`
	// Wave is the one that most of its releases are in.
	Wave   string            `json:"wave,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Row is the same release in every cluster, or the same image of a workload.
type Row struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Chart     string `json:"chart,omitempty"`
	// Kind and Image are a workload's.
	Kind  string `json:"kind,omitempty"`
	Image string `json:"image,omitempty"`
	// Cells has one for each cluster that has it, in the order of the columns.
	Cells []Cell `json:"cells"`
}

// Title is NAMESPACE/NAME.
func (r Row) Title() string { return r.Namespace + "/" + r.Name }

// Subject is its chart, or its image.
func (r Row) Subject() string { return cmp.Or(r.Chart, r.Image) }

// place names a HelmRelease in one cluster.
type place struct{ cluster, namespace, name string }

type rowKey struct {
	lineage string
	// The others are set for a workload, and for a release whose lineage is taken in its cluster.
	kind, namespace, name, path string
}

// New arranges a round's decisions. Images without a policy are left out.
func New(repository string, layout *pawlv1.Layout, decisions []*pawlv1.Decision) *Matrix {
	var cells []Cell
	images := map[place][]Pin{}
	for _, d := range decisions {
		isImage := d.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE
		if isImage && d.GetState() == pawlv1.State_STATE_UNMANAGED {
			continue
		}
		for _, ref := range d.GetReleases() {
			if at := (place{ref.GetCluster(), ref.GetNamespace(), ref.GetName()}); isImage && ref.GetLineage() != "" {
				images[at] = append(images[at], newPin(d, ref))
			} else {
				cells = append(cells, newCell(d, ref))
			}
		}
	}
	m := &Matrix{Repository: repository, Columns: columnsOf(layout, cells), Rows: []Row{}}
	order := m.positions()
	slices.SortStableFunc(cells, func(a, b Cell) int {
		return cmp.Or(order[a.Cluster]-order[b.Cluster], cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	rows := map[rowKey]int{}
	for _, cell := range cells {
		if cell.ref.GetKind() == "" {
			cell.Images = images[place{cell.Cluster, cell.Namespace, cell.Name}]
		}
		m.add(cell, rows)
	}
	slices.SortStableFunc(m.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Subject(), b.Subject()))
	})
	return m
}

// add takes cells in the order of the columns, so a row is named as its first cluster has it.
func (m *Matrix) add(cell Cell, rows map[rowKey]int) {
	ref := cell.ref
	key := rowKey{lineage: ref.GetLineage()}
	if i, has := rows[key]; key.lineage == "" || has && m.Rows[i].Cells[len(m.Rows[i].Cells)-1].Cluster == cell.Cluster {
		key = rowKey{key.lineage, ref.GetKind(), cell.Namespace, cell.Name, ref.GetPath()}
	}
	i, has := rows[key]
	if !has {
		i = len(m.Rows)
		rows[key] = len(m.Rows)
		m.Rows = append(m.Rows, Row{Namespace: cell.Namespace, Name: cell.Name, Chart: ref.GetChart(), Kind: ref.GetKind(), Image: ref.GetImage()})
	}
	m.Rows[i].Cells = append(m.Rows[i].Cells, cell)
}

func (m *Matrix) positions() map[string]int {
	order := map[string]int{}
	for i, column := range m.Columns {
		order[column.Cluster] = i
	}
	return order
}

func columnsOf(layout *pawlv1.Layout, cells []Cell) []Column {
	waves := append(lists.Map(layout.GetWaves(), (*pawlv1.WaveLayout).GetName), "")
	// Waves match releases, so one cluster may be in several.
	votes := map[string]map[string]int{}
	for _, cell := range cells {
		if votes[cell.Cluster] == nil {
			votes[cell.Cluster] = map[string]int{}
		}
		votes[cell.Cluster][cell.Wave]++
	}
	labels := map[string]map[string]string{}
	for _, cluster := range layout.GetClusters() {
		labels[cluster.GetName()] = cluster.GetLabels()
	}
	columns := lists.Map(slices.Sorted(maps.Keys(votes)), func(cluster string) Column {
		return Column{cluster, slices.MaxFunc(waves, func(a, b string) int { return votes[cluster][a] - votes[cluster][b] }), labels[cluster]}
	})
	slices.SortStableFunc(columns, func(a, b Column) int { return slices.Index(waves, a.Wave) - slices.Index(waves, b.Wave) })
	return columns
}

// Aligned returns a row's cell for each column, and nil where a cluster does not have it.
func (m *Matrix) Aligned(row Row) []*Cell {
	aligned := make([]*Cell, len(m.Columns))
	next := 0
	for i, column := range m.Columns {
		if next < len(row.Cells) && row.Cells[next].Cluster == column.Cluster {
			aligned[i] = &row.Cells[next]
			next++
		}
	}
	return aligned
}

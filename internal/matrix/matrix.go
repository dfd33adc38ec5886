// Package matrix arranges a repository's decisions as a table of releases by cluster, for the dashboard and for
// "pawl status". Scripts depend on its JSON field names, so those must never change.
package matrix

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Matrix is one repository's releases by cluster. It is not changed once it is built.
type Matrix struct {
	Repository string `json:"repository"`
	// Columns are sorted by wave, and then by name.
	Columns []Column `json:"columns"`
	Rows    []Row    `json:"rows"`

	layout *pawlv1.Layout
	// isUndecided is true if the repository has had no round yet.
	isUndecided bool
}

// Column is one cluster.
type Column struct {
	Cluster string `json:"cluster"`
	// Wave is the wave that most of the cluster's releases are in.
	Wave   string            `json:"wave,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Incomplete says why the cluster may have releases that Pawl cannot see. A release that has no cell in the column
	// is then unknown rather than absent.
	Incomplete string `json:"incomplete,omitempty"`
}

// Row is one release, or one image of a workload, across all clusters.
type Row struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// CommonName is set if the clusters' names for the release differ only in a cluster's or an environment's name.
	CommonName string `json:"commonName,omitempty"`
	Chart      string `json:"chart,omitempty"`
	// Kind and Image are set for a workload.
	Kind  string `json:"kind,omitempty"`
	Image string `json:"image,omitempty"`
	// Cells has a cell for each cluster that has the release, in the order of the columns.
	Cells []Cell `json:"cells"`
}

// Title returns NAMESPACE/NAME.
func (r Row) Title() string { return r.Namespace + "/" + r.ShownName() }

// ShownName returns the name that stands for all the row's cells.
func (r Row) ShownName() string { return cmp.Or(r.CommonName, r.Name) }

// Subject returns the row's chart, or a workload's image.
func (r Row) Subject() string { return cmp.Or(r.Chart, r.Image) }

// New arranges a round's decisions. Images without a policy are left out. The failures may be those of any
// repositories, since a fleet's pins may be in several.
func New(repository string, layout *pawlv1.Layout, decisions []*pawlv1.Decision, failures ...WriteFailure) *Matrix {
	cells := newCells(decisions, newPinMaker(repository, decisions, failures))
	columns := newColumns(layout, cells)
	sortByColumn(cells, columns)
	return &Matrix{Repository: repository, Columns: columns, Rows: newRows(cells), layout: layout}
}

// Undecided returns the matrix of a repository whose decisions are not known.
func Undecided(repository string) *Matrix {
	m := New(repository, nil, nil)
	m.isUndecided = true
	return m
}

// releaseID identifies a release in one cluster.
type releaseID struct {
	cluster, namespace, name string
}

// newCells returns a cell for each release and for each image of a workload. An image in a release's values gets
// no cell, and is listed in the release's cell.
func newCells(decisions []*pawlv1.Decision, maker pinMaker) []Cell {
	var cells []Cell
	images := map[releaseID][]Pin{}
	for _, decision := range decisions {
		isImage := decision.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE
		if isImage && decision.GetState() == pawlv1.State_STATE_UNMANAGED {
			continue
		}
		for _, release := range decision.GetReleases() {
			isWorkload := release.GetLineage() == ""
			if isImage && !isWorkload {
				id := releaseID{release.GetCluster(), release.GetNamespace(), release.GetName()}
				images[id] = append(images[id], maker.newPin(decision, release))
			} else {
				cells = append(cells, newCell(maker.newPin(decision, release)))
			}
		}
	}
	for i := range cells {
		cell := &cells[i]
		// Only a workload's cell has a kind.
		if cell.release.GetKind() == "" {
			cell.Images = images[releaseID{cell.Cluster, cell.Namespace, cell.Name}]
		}
	}
	return cells
}

// newColumns returns a column for each cluster that has a cell, or may have a release that Pawl cannot see.
func newColumns(layout *pawlv1.Layout, cells []Cell) []Column {
	// Releases that are in no wave come last.
	waves := append(lists.Map(layout.GetWaves(), (*pawlv1.WaveLayout).GetName), "")
	// Waves select releases and not clusters, so one cluster may be in several waves.
	waveCounts := map[string]map[string]int{}
	for _, cell := range cells {
		if waveCounts[cell.Cluster] == nil {
			waveCounts[cell.Cluster] = map[string]int{}
		}
		waveCounts[cell.Cluster][cell.Wave]++
	}
	clusters := map[string]*pawlv1.ClusterLayout{}
	for _, cluster := range layout.GetClusters() {
		clusters[cluster.GetName()] = cluster
		if cluster.GetIncomplete() != "" && waveCounts[cluster.GetName()] == nil {
			waveCounts[cluster.GetName()] = map[string]int{"": 1}
		}
	}
	columns := lists.Map(slices.SortedFunc(maps.Keys(waveCounts), text.CompareNames), func(name string) Column {
		counts := waveCounts[name]
		return Column{
			Cluster:    name,
			Wave:       slices.MaxFunc(waves, func(a, b string) int { return counts[a] - counts[b] }),
			Labels:     clusters[name].GetLabels(),
			Incomplete: clusters[name].GetIncomplete(),
		}
	})
	slices.SortStableFunc(columns, func(a, b Column) int {
		return slices.Index(waves, a.Wave) - slices.Index(waves, b.Wave)
	})
	return columns
}

// sortByColumn sorts cells by their column, and then by namespace and name.
func sortByColumn(cells []Cell, columns []Column) {
	position := map[string]int{}
	for i, column := range columns {
		position[column.Cluster] = i
	}
	slices.SortStableFunc(cells, func(a, b Cell) int {
		return cmp.Or(
			position[a.Cluster]-position[b.Cluster],
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name),
		)
	})
}

// rowKey is what the cells of one row have in common.
type rowKey struct {
	releaseKey string
	// The remaining fields are set for a workload, which has no release key, and for a release that shares its
	// key with an earlier release in the same cluster.
	kind, namespace, name, path string
}

// newRows groups cells into sorted rows. The cells must be sorted by column, so a row takes its name from its first
// cluster.
func newRows(cells []Cell) []Row {
	rows := []Row{}
	indexes := map[rowKey]int{}
	for _, cell := range cells {
		key := rowKey{releaseKey: cell.release.GetLineage()}
		i, exists := indexes[key]
		isTaken := exists && rows[i].lastCluster() == cell.Cluster
		if key.releaseKey == "" || isTaken {
			key.kind = cell.release.GetKind()
			key.namespace = cell.Namespace
			key.name = cell.Name
			key.path = cell.release.GetPath()
			i, exists = indexes[key]
		}
		if !exists {
			i = len(rows)
			indexes[key] = i
			rows = append(rows, Row{
				Namespace: cell.Namespace,
				Name:      cell.Name,
				Chart:     cell.release.GetChart(),
				Kind:      cell.release.GetKind(),
				Image:     cell.release.GetImage(),
			})
		}
		rows[i].Cells = append(rows[i].Cells, cell)
		if cell.Name != rows[i].Name {
			first := rows[i].Cells[0]
			rows[i].CommonName = cmp.Or(rows[i].CommonName, first.release.GetCommonName(), cell.release.GetCommonName())
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int {
		return cmp.Or(
			text.CompareNames(a.Namespace, b.Namespace),
			text.CompareNames(a.ShownName(), b.ShownName()),
			cmp.Compare(a.Subject(), b.Subject()),
		)
	})
	return rows
}

func (r Row) lastCluster() string { return r.Cells[len(r.Cells)-1].Cluster }

// Aligned returns a row's cell for each column, with nil for a cluster that does not have the release.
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

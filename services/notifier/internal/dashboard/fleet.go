package dashboard

import (
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
)

// maxReasons keeps the list of reasons below a matrix from growing longer than the matrix.
const maxReasons = 100

// fleetPage is the data of the front page, which shows each repository's releases by cluster.
type fleetPage struct {
	frame
	Filter matrix.Filter
	// Repository is the name of the only repository to show, or empty for all.
	Repository string
	// ByWave is true if the matrix has a column for each wave, rather than for each cluster.
	ByWave bool
	// FilterError says what is wrong with the filter, if anything is.
	FilterError string
	Suggestions suggestions
	// Total and StateCounts count the releases that the filter selects when its state is ignored.
	Total       int
	StateCounts []stateCount
	Sections    []repositorySection

	query url.Values
}

// suggestions holds the values that the filter's input fields offer.
type suggestions struct {
	Clusters, Waves, Namespaces, Labels []string
}

// stateCount is how many releases are in a state.
type stateCount struct {
	State matrix.State
	Count int
}

// repositorySection is one repository's part of the page.
type repositorySection struct {
	*repository
	Grid grid
	// Unknowns says which clusters may have releases that the grid lacks.
	Unknowns []string
	Reasons  []matrix.Reason
	// OmittedReasons counts the reasons beyond maxReasons.
	OmittedReasons int
}

// URLWith returns the URL of the same page with one query parameter changed.
func (p *fleetPage) URLWith(key, value string) string {
	query := maps.Clone(p.query)
	query.Set(key, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if len(query) == 0 {
		return "./"
	}
	return "./?" + query.Encode()
}

// IsFiltered reports whether any filter is set.
func (p *fleetPage) IsFiltered() bool { return p.Filter != matrix.Filter{} || p.Repository != "" }

func (d *dashboard) serveFleet(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	p := &fleetPage{
		frame: d.newFrame(r, "fleet", "Fleet"),
		Filter: matrix.Filter{
			Text:      query.Get("q"),
			State:     query.Get("state"),
			Cluster:   query.Get("cluster"),
			Wave:      query.Get("wave"),
			Namespace: query.Get("namespace"),
			Label:     query.Get("label"),
		},
		Repository: query.Get("repo"),
		ByWave:     query.Get("by") == "wave",
		query:      query,
	}
	shown, err := p.selectRepositories()
	for _, repo := range shown {
		p.Suggestions.add(repo.Matrix)
	}
	if err != nil {
		p.FilterError = asSentence(err)
		d.render(w, r, http.StatusBadRequest, "fleet", p)
		return
	}
	p.Sections = lists.Map(shown, p.newSection)
	p.countReleases()
	d.render(w, r, http.StatusOK, "fleet", p)
}

// selectRepositories returns the repositories to show, and any mistake in the filters.
func (p *fleetPage) selectRepositories() ([]*repository, error) {
	shown := p.Repositories
	if p.Repository != "" {
		repo, err := p.findRepository(p.Repository)
		if err != nil {
			return nil, err
		}
		shown = p.fleetOf(repo)
	}
	if err := p.Filter.Check(); err != nil {
		return shown, err
	}
	return shown, p.Filter.CheckNames(lists.Map(shown, func(repo *repository) *matrix.Matrix { return repo.Matrix })...)
}

// HasCounts reports whether any releases are known. Otherwise a count of 0 would claim that nothing is stuck.
func (p *fleetPage) HasCounts() bool {
	return slices.ContainsFunc(p.Sections, func(section repositorySection) bool { return section.WhyUndecided() == "" })
}

// HasValidState reports whether the filter has a state that the form should keep.
func (p *fleetPage) HasValidState() bool {
	return p.Filter.State != "" && matrix.Filter{State: p.Filter.State}.Check() == nil
}

func (p *fleetPage) newSection(repo *repository) repositorySection {
	selected := repo.Matrix.Select(p.Filter)
	reasons := selected.Reasons(matrix.Pin.NeedsAttention)
	shown := min(len(reasons), maxReasons)
	return repositorySection{
		repository:     repo,
		Grid:           p.newGrid(repo, selected),
		Unknowns:       selected.Unknowns(),
		Reasons:        reasons[:shown],
		OmittedReasons: len(reasons) - shown,
	}
}

// countReleases sets Total and StateCounts from the sections.
func (p *fleetPage) countReleases() {
	anyState := p.Filter
	anyState.State = ""
	var cells []*matrix.Cell
	selected := 0
	for _, section := range p.Sections {
		cells = slices.AppendSeq(cells, section.Matrix.Select(anyState).Cells())
		selected += section.Grid.SelectedCells
	}
	p.Total = len(cells)
	p.StateCounts = countStates(cells, matrix.States)

	// The filter's own state is always listed, even if it is several states or no release is in it.
	chosen := matrix.State(p.Filter.State)
	isListed := slices.ContainsFunc(p.StateCounts, func(count stateCount) bool { return count.State == chosen })
	if chosen != "" && !isListed {
		p.StateCounts = append(p.StateCounts, stateCount{State: chosen, Count: selected})
	}
}

// countStates counts the selected cells in each of the states. It leaves out the states that no cell is in.
func countStates(cells []*matrix.Cell, states []matrix.State) []stateCount {
	var counts []stateCount
	for _, state := range states {
		count := 0
		for _, cell := range cells {
			if cell != nil && !cell.FilteredOut && cell.Is(state) {
				count++
			}
		}
		if count > 0 {
			counts = append(counts, stateCount{State: state, Count: count})
		}
	}
	return counts
}

// add adds the values that occur in a matrix. Waves stay in the order in which they occur, and the rest are sorted.
func (s *suggestions) add(m *matrix.Matrix) {
	for _, column := range m.Columns {
		s.Clusters = append(s.Clusters, column.Cluster)
		s.Labels = append(s.Labels, formatLabels(column)...)
	}
	for cell := range m.Cells() {
		if cell.Wave != "" && !slices.Contains(s.Waves, cell.Wave) {
			s.Waves = append(s.Waves, cell.Wave)
		}
	}
	for _, row := range m.Rows {
		s.Namespaces = append(s.Namespaces, row.Namespace)
	}
	s.Clusters = text.SortNames(s.Clusters)
	s.Labels = lists.Set(s.Labels)
	s.Namespaces = lists.Set(s.Namespaces)
}

// formatLabels returns a cluster's labels as KEY=VALUE, sorted by key.
func formatLabels(column matrix.Column) []string {
	keys := slices.Sorted(maps.Keys(column.Labels))
	return lists.Map(keys, func(key string) string { return key + "=" + column.Labels[key] })
}

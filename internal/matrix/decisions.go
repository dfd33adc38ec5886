package matrix

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// SelectDecisions returns the ids of the decisions that a filter selects in at least one release. Unlike Select, it
// judges a chart and each of its images apart. The layout and the decisions are those that the matrix was made from.
func (m *Matrix) SelectDecisions(filter Filter, layout *pawlv1.Layout, decisions []*pawlv1.Decision) map[string]bool {
	var columns []Column
	for _, cluster := range layout.GetClusters() {
		columns = append(columns, Column{Cluster: cluster.GetName(), Labels: cluster.GetLabels()})
	}
	matcher := newCellMatcher(filter, append(columns, m.Columns...))
	selected := map[string]bool{}
	isInMatrix := map[string]bool{}
	for cell := range m.Cells() {
		for _, pin := range cell.Pins() {
			single := *cell
			single.Pin = pin
			single.Images = nil
			isInMatrix[pin.ID] = true
			selected[pin.ID] = selected[pin.ID] || matcher.matches(&single)
		}
	}
	// The matrix leaves out the images that have no policy.
	maker := newPinMaker(m.Repository, nil, nil)
	for _, decision := range decisions {
		if isInMatrix[decision.GetId()] {
			continue
		}
		for _, release := range decision.GetReleases() {
			if cell := newCell(maker.newPin(decision, release)); matcher.matches(&cell) {
				selected[decision.GetId()] = true
			}
		}
	}
	return selected
}

package matrix

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// SelectDecisions returns a pin for each decision that a filter selects in at least one release, by id. Unlike Select,
// it judges a chart and each of its images apart. The decisions are those that the matrix was made from.
func (m *Matrix) SelectDecisions(filter Filter, decisions []*pawlv1.Decision) map[string]Pin {
	var columns []Column
	for _, cluster := range m.layout.GetClusters() {
		columns = append(columns, Column{Cluster: cluster.GetName(), Labels: cluster.GetLabels()})
	}
	matcher := newCellMatcher(filter, append(columns, m.Columns...))
	selected := map[string]Pin{}
	isInMatrix := map[string]bool{}
	for cell := range m.Cells() {
		for _, pin := range cell.Pins() {
			single := *cell
			single.Pin = pin
			single.Images = nil
			isInMatrix[pin.ID] = true
			if matcher.matches(&single) {
				selected[pin.ID] = pin
			}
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
				selected[decision.GetId()] = cell.Pin
			}
		}
	}
	return selected
}

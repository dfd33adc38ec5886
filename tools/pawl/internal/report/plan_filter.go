package report

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
)

// decisionKey identifies a decision in a plan. Unrelated repositories may have pins with the same id.
type decisionKey struct{ repository, id string }

func (d Decision) key() decisionKey { return decisionKey{repository: d.Repository, id: d.ID} }

// Select drops the decisions that a filter does not select. It returns an error if the filter names a cluster or
// something else that does not exist.
func (p *Plan) Select(filter matrix.Filter) error {
	if filter == (matrix.Filter{}) || len(p.Decisions) == 0 {
		return nil
	}
	if err := filter.CheckNames(lists.Map(p.Repositories, (*Repository).planMatrix)...); err != nil {
		return err
	}
	selected := p.selectedBy(filter)
	p.filter = filter
	p.Decisions = slices.DeleteFunc(p.Decisions, func(d Decision) bool {
		_, isSelected := selected[d.key()]
		return !isSelected
	})
	return nil
}

// selectedBy returns a pin for each decision that a filter selects.
func (p *Plan) selectedBy(filter matrix.Filter) map[decisionKey]matrix.Pin {
	selected := map[decisionKey]matrix.Pin{}
	for _, repository := range p.fleets() {
		for id, pin := range repository.planMatrix().SelectDecisions(filter, repository.decisions) {
			selected[decisionKey{repository: repository.Name, id: id}] = pin
		}
	}
	return selected
}

// planMatrix arranges the repository's decisions. A plan does not ask whether their writes have failed.
func (r *Repository) planMatrix() *matrix.Matrix { return matrix.New(r.Name, r.layout, r.decisions) }

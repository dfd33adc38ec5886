package report

import (
	"slices"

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
	isSelected := p.selectedBy(filter)
	p.filter = filter
	p.Decisions = slices.DeleteFunc(p.Decisions, func(d Decision) bool { return !isSelected[d.key()] })
	return nil
}

// selectedBy returns the set of the decisions that a filter selects.
func (p *Plan) selectedBy(filter matrix.Filter) map[decisionKey]bool {
	selected := map[decisionKey]bool{}
	for _, repository := range p.Repositories {
		all := matrix.New(repository.Name, repository.layout, repository.decisions)
		for id, isSelected := range all.SelectDecisions(filter, repository.layout, repository.decisions) {
			selected[decisionKey{repository: repository.Name, id: id}] = isSelected
		}
	}
	return selected
}

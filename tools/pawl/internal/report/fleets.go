package report

import (
	"cmp"
	"slices"
)

// fleets returns the repositories as the matrices show them: the decisions of a fleet's members are joined with those
// of its root, under the root's name. A repository that has no decisions because of an error stays as it is.
func (s *repositorySet) fleets() []*Repository {
	var fleets []*Repository
	joined := map[string]*Repository{}
	for _, repository := range s.Repositories {
		name := repository.fleet()
		switch fleet := joined[name]; {
		case repository.DecidedAt.IsZero(), repository.Error != "" && len(repository.decisions) == 0:
			fleets = append(fleets, repository)
		case fleet == nil:
			joined[name] = new(*repository)
			joined[name].Name = name
			fleets = append(fleets, joined[name])
		default:
			fleet.layout = cmp.Or(fleet.layout, repository.layout)
			fleet.decisions = slices.Concat(fleet.decisions, repository.decisions)
		}
	}
	return fleets
}

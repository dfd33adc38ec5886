package decide

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// Within returns the part of a round whose pins are in one of the fleet's repositories.
func (r *Round) Within(repository *fleet.Repository) *Round {
	part := *r
	part.Whole = r
	part.Fleet = r.Fleet.Within(repository)
	part.Pins = slices.DeleteFunc(slices.Clone(r.Pins), func(decided *Decided) bool {
		return decided.Pin.Repository != repository
	})
	return &part
}

// forgeStatusOf combines the lists of pull requests that some pins depend on: those of the pins that may get a pull
// request, and those of the earlier waves, whose soak starts at a merge.
func forgeStatusOf(f *fleet.Fleet, pins []*fleet.Pin, mayGetPullRequest func(*fleet.Pin) bool) forgeStatus {
	var status forgeStatus
	var repositories []*fleet.Repository
	for _, pin := range pins {
		if mayGetPullRequest(pin) {
			repositories = append(repositories, pin.Repository)
			status.obstacle = cmp.Or(status.obstacle, f.PullRequestsOf(pin.Repository).GetObstacle())
		}
		if f.UsesPullRequests {
			repositories = append(repositories, gate.RepositoriesOfSoakingMerges(pin)...)
		}
	}
	for _, repository := range repositories {
		listing := f.PullRequestsOf(repository)
		if listing == nil {
			return forgeStatus{}
		}
		status.isRead = true
		status.err = cmp.Or(status.err, listing.GetError())
	}
	return status
}

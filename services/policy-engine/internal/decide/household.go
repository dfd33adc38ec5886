package decide

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// maxPasses bounds how often a household is judged before its pins are taken one at a time.
const maxPasses = 4

// households sorts pins into sets that must be judged together: a chart with its images, and whatever moves with either.
func households(cases []*pinCase) [][]*pinCase {
	return connected(cases, func(c *pinCase) []bond { return append(c.bonds(), c.releaseBonds()...) })
}

// releaseBonds has the releases that the pin shares with other managed pins.
func (c *pinCase) releaseBonds() (bonds []bond) {
	for _, m := range c.members {
		if feeders := c.feeders[m.Release]; len(feeders) > 1 && slices.Contains(feeders, c) {
			bonds = append(bonds, bond{release: m.Release})
		}
	}
	return bonds
}

func (c *pinCase) dropPlanUnlessDue() {
	if state := c.decision.GetState(); state != pawlv1.State_STATE_UPDATE && (state != pawlv1.State_STATE_WAITING || c.decision.GetTarget() == "") {
		c.planned = nil
	}
}

type intent struct {
	version *published
	at      int64
}

func (c *pinCase) intent() intent { return intent{c.planned, c.plannedAt.Unix()} }

// decideHousehold judges its pins once for each route that an update of theirs may take.
func decideHousehold(household []*pinCase) {
	parties := connected(household, (*pinCase).bonds)
	for _, party := range parties {
		for _, c := range party {
			c.party = party
			c.routing = routing{}
			c.noteWave()
			defer c.noteFailure()
		}
	}
	if !answerFailures(household) {
		return
	}
	if rollBack(household) {
		offerRollback(household)
		return
	}
	decideOnRoute(household, parties)
	makeOffers(household, parties)
}

// decideOnRoute first takes every pin to be moving to its newest allowed version, since a chart
// and an image may each need the other. It then judges each against the others' plans until those hold.
func decideOnRoute(household []*pinCase, parties [][]*pinCase) {
	pass := func() (isSettled bool) {
		before := lists.Map(household, (*pinCase).intent)
		for _, party := range parties {
			decideTogether(party)
		}
		return slices.EqualFunc(household, before, func(c *pinCase, was intent) bool { return c.intent() == was })
	}
	if !slices.ContainsFunc(household, func(c *pinCase) bool { return len(c.releaseBonds()) > 0 }) {
		pass()
		return
	}
	j := household[0].judge
	j.isDry = true
	pass()
	j.isDry = false
	for range maxPasses {
		if isSettled := pass(); awaitTogether(household) || isSettled {
			return
		}
	}
	// From no plans at all, the last pin to move in each release is rendered with all that moves there.
	slices.SortStableFunc(parties, func(a, b []*pinCase) int { return int(a[0].pin.GetKind() - b[0].pin.GetKind()) })
	for _, c := range household {
		c.planned = nil
	}
	pass()
	awaitTogether(household)
}

// awaitTogether keeps what is due from going ahead of a pin that it was judged with, and that has no answer yet.
func awaitTogether(household []*pinCase) bool {
	i := slices.IndexFunc(household, func(c *pinCase) bool { return c.isPending })
	for _, c := range household {
		if i >= 0 && c.decision.GetState() == pawlv1.State_STATE_UPDATE {
			other := household[i].decision
			c.conclude(pawlv1.State_STATE_WAITING, fmt.Sprintf("%s is judged together with %s, where %s", c.decision.GetTarget(), other.GetName(), other.GetReason()))
		}
	}
	return i >= 0
}

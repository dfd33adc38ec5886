package decide

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// route is how an update reaches git. Later ones are stricter. A pin is judged apart
// on each, so that a request for a large step never delays a smaller one.
type route int

const (
	byCommit route = iota
	byAutoMerge
	byReview
)

// routing is a pin's state between routes.
type routing struct {
	// route is the one that it is being judged on.
	route  route
	routes map[policy.Size]route
	// floor is what a less strict route is to take, if any.
	floor *published
	// mayRide is true if it is blocked on those, as what it needs may come by this one.
	mayRide  bool
	declines map[*published]proposed
}

func (t terms) route() route {
	switch {
	case t.Settings[policy.KeyDelivery].Text != policy.DeliveryRequest:
		return byCommit
	case t.Settings[policy.KeyAutoMerge].Text == "true":
		return byAutoMerge
	}
	return byReview
}

func (m *member) usesRequests() bool {
	return m.managed && slices.ContainsFunc(policy.Sizes, func(size policy.Size) bool { return m.terms[size].route() != byCommit })
}

// routeOf is the strictest among all that moves or changes with the pin.
func (c *pinCase) routeOf(size policy.Size) route {
	if _, isKnown := c.routes[size]; isKnown || c.isDirect() {
		return c.routes[size]
	}
	strictest := byCommit
	for _, each := range append([]*pinCase{c}, c.party...) {
		for _, m := range each.touched() {
			strictest = max(strictest, m.terms[size].route())
		}
	}
	if c.routes == nil {
		c.routes = map[policy.Size]route{}
	}
	c.routes[size] = strictest
	return strictest
}

func (c *pinCase) isOnRoute(candidate *published) bool {
	own := c.routeOf(c.sizeOf(candidate))
	return own == c.route || own < c.route && c.mayRide
}

// makeOffers follows the judging of a household for commits, and leaves that as it was.
func makeOffers(household []*pinCase, parties [][]*pinCase) {
	var committed []stand
	for _, r := range []route{byAutoMerge, byReview} {
		if !slices.ContainsFunc(household, func(c *pinCase) bool { return c.hasCandidateOn(r) }) {
			continue
		}
		isUnsure := slices.ContainsFunc(household, func(c *pinCase) bool { return c.isPending })
		for _, c := range household {
			if len(committed) < len(household) {
				committed = append(committed, c.stand())
			}
			c.enter(r)
		}
		decideOnRoute(household, parties)
		isLed := slices.ContainsFunc(household, func(c *pinCase) bool { return c.planned != nil && c.routeOf(c.sizeOf(c.planned)) == r })
		for _, c := range household {
			c.isPending = c.isPending || isUnsure
			if c.planned != nil && !isLed {
				c.planned = nil
				c.conclude(pawlv1.State_STATE_CURRENT, "")
			}
		}
		recordOffers(household, "")
	}
	for i, before := range committed {
		c := household[i]
		isPending := c.isPending || before.isPending
		c.resume(before)
		c.isPending = isPending
		c.floor = nil
		c.mayRide = false
	}
}

func (c *pinCase) hasCandidateOn(r route) bool {
	isOn := func(size policy.Size) bool { return c.routeOf(size) == r }
	return c.isManaged() && slices.ContainsFunc(policy.Sizes, isOn) &&
		(!c.chose || c.isPending || slices.ContainsFunc(c.newer(), func(p *published) bool { return isOn(c.sizeOf(p)) }))
}

// enter starts the pin on a stricter route.
func (c *pinCase) enter(r route) {
	if c.planned != nil {
		c.floor = c.planned
	}
	c.route, c.mayRide = r, c.mayRide || c.decision.GetState() == pawlv1.State_STATE_BLOCKED
	c.decision = proto.CloneOf(c.decision)
	c.planned = nil
}

// stand is where judging on one route has left a pin.
type stand struct {
	route     route
	decision  *pawlv1.Decision
	remarks   []string
	planned   *published
	failed    []failure
	isPending bool
}

func (c *pinCase) stand() stand {
	return stand{c.route, c.decision, c.remarks, c.planned, c.failed, c.isPending}
}

func (c *pinCase) resume(s stand) {
	c.route = s.route
	c.decision = s.decision
	c.remarks = s.remarks
	c.planned = s.planned
	c.failed = s.failed
	c.timings = map[*published]*timing{}
}

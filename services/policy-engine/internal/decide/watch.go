package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// watch looks after the open requests that nothing is due for. Not knowing is never a reason to close one.
type watch struct {
	*judge
	pins map[subject][]*pinCase
}

func newWatch(j *judge, cases []*pinCase) watch {
	w := watch{j, map[subject][]*pinCase{}}
	for _, c := range cases {
		w.pins[c.subject()] = append(w.pins[c.subject()], c)
	}
	return w
}

// concern is a pin that a request's version would still move.
type concern struct {
	proposed
	pin *pinCase
}

func (w watch) concerns(request *pawlv1.PullRequest) (all []concern) {
	for _, version := range request.GetMarker().GetVersions() {
		for _, c := range w.pins[subjectOf(version)] {
			if p := (proposed{version, request}); c.lacks(p) {
				all = append(all, concern{p, c})
			}
		}
	}
	return all
}

func (c *pinCase) lacks(p proposed) bool {
	m := c.members[0]
	if p.request.GetMarker().GetRollback() {
		return slices.Contains(p.GetFrom(), c.decision.GetCurrent()) && !p.is(m, m.pinned())
	}
	return !p.is(m, m.pinned()) && !c.outranks(m.pinned(), &pawlv1.Pinned{Version: m.given(p.GetTo())})
}

func (c *pinCase) where() string { return problem.Where(c.pin.GetLocation()) }

func (c *pinCase) isInDoubt() bool {
	return c.isPending || c.decision.GetState() == pawlv1.State_STATE_ERROR ||
		slices.ContainsFunc(c.offers, func(o *offer) bool { return o.decision.GetState() == pawlv1.State_STATE_ERROR })
}

// doubter returns a pin that is in a request and that cannot be judged now, or nil.
func (w watch) doubter(request *pawlv1.PullRequest) *pinCase {
	for _, each := range w.concerns(request) {
		if each.hasPin(each.pin) && each.pin.isInDoubt() {
			return each.pin
		}
	}
	return nil
}

// objection says what keeps a request from being merged as it stands, or returns nil.
func (w watch) objection(request *pawlv1.PullRequest) *pawlv1.MergeStatus {
	if fault := w.faultInPolicy(request); fault != nil {
		return &pawlv1.MergeStatus{Reason: text.Line(problem.String(fault))}
	}
	t := &timing{}
	for _, each := range w.concerns(request) {
		c := each.pin
		// Only a hold in git stops a rollback.
		if !each.hasPin(c) || request.GetMarker().GetRollback() && c.holdInGit() == "" {
			continue
		}
		if reason := c.hindrance(); c.hold() != "" || reason != "" && !c.isDueByRequest() && !c.isInDoubt() {
			return &pawlv1.MergeStatus{Reason: text.Line(reason)}
		}
		if bar := c.objectToProposed(each.proposed); bar != "" {
			return &pawlv1.MergeStatus{Reason: text.Line(bar)}
		}
		newer := c.newer()
		if i := each.find(c, newer); i >= 0 {
			c.addWindows(t, newer[i])
		}
	}
	if own := w.clearanceOf(t); !own.GetClear() {
		return own
	}
	return nil
}

// faultInPolicy returns an error in pawl.yaml or in an annotation, which may hide a restriction on a request.
func (w watch) faultInPolicy(request *pawlv1.PullRequest) *pawlv1.Problem {
	if request.GetMarker().GetRollback() {
		return w.rollbackFault
	}
	fault := w.policyFault
	for _, each := range w.concerns(request) {
		if !each.hasPin(each.pin) {
			continue
		}
		for _, m := range each.pin.members {
			fault = cmp.Or(fault, m.fault)
		}
	}
	return fault
}

// objectToProposed says why a request's version is quarantined, or returns "". A request that a person has edited
// keeps its version, whatever is due now.
func (c *pinCase) objectToProposed(p proposed) string {
	if p.request.GetMarker().GetRollback() || !c.isManaged() {
		return ""
	}
	return c.objectToReturn(c.asCandidate(&pawlv1.Pinned{Version: p.GetTo(), Digest: p.GetDigest()})).reason
}

// keep leaves a request as it is. Given no clearance it leaves its status too, unless something is known against it.
func (w watch) keep(request *pawlv1.PullRequest, clearance *pawlv1.MergeStatus) *pawlv1.Proposal {
	return &pawlv1.Proposal{Key: request.GetKey(), Number: request.GetNumber(), MergeStatus: cmp.Or(clearance, w.objection(request))}
}

func (w watch) keepOrWithdraw(request *pawlv1.PullRequest) *pawlv1.Proposal {
	concerns := w.concerns(request)
	why := "The branch has these versions or newer ones, or no longer has these releases."
	// Pins that are alike may have come since, or be for a request of their own.
	if own := slices.DeleteFunc(slices.Clone(concerns), func(each concern) bool { return !each.hasPin(each.pin) }); len(own) > 0 || w.hasPins(request) {
		concerns = own
	}
	isInDoubt := len(concerns) == 0 && !w.hasPins(request) && w.mayHidePins()
	for _, each := range concerns {
		// A rollback outlives its control, which lapses before most reviews end.
		c := each.pin
		if reason := c.hindrance(); request.GetMarker().GetRollback() && c.reversal() == nil || c.isInDoubt() && c.hold() == "" {
			isInDoubt = true
		} else if reason != "" {
			return w.keep(request, &pawlv1.MergeStatus{Reason: text.Line(reason)})
		}
		why = fmt.Sprintf("For %s, %s.", c.where(), c.decision.GetReason())
		if c.isDueByRequest() {
			why = "Another pull request takes its place."
		}
	}
	if isInDoubt {
		return w.keep(request, nil)
	}
	return &pawlv1.Proposal{Key: request.GetKey(), Number: request.GetNumber(), Withdrawal: why, MergeStatus: &pawlv1.MergeStatus{Reason: "No longer needed"}}
}

// hasPins reports whether all that a request was made for are still there.
func (w watch) hasPins(request *pawlv1.PullRequest) bool {
	for _, version := range request.GetMarker().GetVersions() {
		for _, id := range version.GetPins() {
			if !slices.ContainsFunc(w.pins[subjectOf(version)], func(c *pinCase) bool { return c.mark() == id }) {
				return false
			}
		}
	}
	return true
}

func (j *judge) mayHidePins() bool {
	return j.policy == nil || j.Inventory.GetProvisional() || slices.ContainsFunc(j.Inventory.GetProblems(), (*pawlv1.Problem).GetHidesPins) ||
		slices.ContainsFunc(j.Inventory.GetClusters(), func(c *pawlv1.Cluster) bool { return c.GetIncomplete() != nil })
}

func (c *pinCase) isDueByRequest() bool {
	return slices.ContainsFunc(c.offers, func(o *offer) bool { return o.update != nil })
}

// hindrance says what keeps the pin from going by pull request for now, or returns "".
func (c *pinCase) hindrance() string {
	if hold := c.hold(); hold != "" {
		return "Held: " + hold
	}
	for _, o := range c.offers {
		if state := o.decision.GetState(); state == pawlv1.State_STATE_WAITING || state == pawlv1.State_STATE_BLOCKED || state == pawlv1.State_STATE_HELD {
			return o.decision.GetReason()
		}
	}
	return ""
}

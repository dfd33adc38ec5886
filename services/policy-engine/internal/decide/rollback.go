package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const (
	rollbackPending = "the preflight of the rollback has not ended yet"
	// forceAdvice ends the refusal of a rollback.
	forceAdvice = "; pawl rollback --force goes back all the same"
)

// rollback returns the control that the pin has yet to obey, if there is one.
func (c *pinCase) rollback() (*pawlv1.Control, *pawlv1.Reversal) {
	for _, control := range append(slices.Clip(c.Controls), c.automatic) {
		for _, r := range control.GetReversals() {
			if r.GetPinId() == c.pin.GetId() && r.GetFrom().GetVersion() == c.decision.GetCurrent() && r.GetFrom().GetDigest() == c.decision.GetCurrentDigest() {
				return control, r
			}
		}
	}
	return nil, nil
}

func (c *pinCase) reversal() *pawlv1.Reversal {
	_, r := c.rollback()
	return r
}

// spent returns the ids of the rollbacks that no pin has left to obey.
func (j *judge) spent() (ids []string) {
	for _, control := range j.Controls {
		isDue := func(r *pawlv1.Reversal) bool {
			return j.cases[r.GetPinId()] != nil && j.cases[r.GetPinId()].reversal() != nil
		}
		if control.GetAction() == pawlv1.Action_ACTION_ROLLBACK && !slices.ContainsFunc(control.GetReversals(), isDue) {
			ids = append(ids, control.GetId())
		}
	}
	return ids
}

// whyNotBack says why the pin cannot be rolled back, or returns "". Gates, people's suspensions and sources that are down do not count.
func (c *pinCase) whyNotBack() string {
	if c.rollbackFault != nil {
		return problem.String(c.rollbackFault)
	}
	if lost := c.controlFor(c.members[0], pawlv1.Action_ACTION_SUSPEND, (*pawlv1.Control).GetLostStore); lost != nil {
		return "nothing moves until pawl resume: " + lost.GetAuthor().GetReason()
	}
	if hold := c.holdInGit(); hold != "" {
		return "it is held: " + hold
	}
	return cmp.Or(c.pin.GetExternal(), c.floating(), c.unmanaged(), c.pin.GetUnsafe())
}

// rollBack decides a household in which a rollback is due. It reports whether one is.
func rollBack(household []*pinCase) bool {
	isDue := func(c *pinCase) bool { return c.reversal() != nil && c.whyNotBack() == "" }
	first := slices.IndexFunc(household, isDue)
	if first < 0 {
		return false
	}
	var unforced []*pawlv1.Reversal
	for _, c := range household {
		c.reopen()
		switch control, r := c.rollback(); {
		case !isDue(c):
			if !c.stops() {
				reason := fmt.Sprintf("the rollback of %s comes first", household[first].decision.GetName())
				c.conclude(pawlv1.State_STATE_WAITING, reason)
			}
		case control.GetForced():
			c.goBack(r.GetPreflight(), r.GetRemarks())
		default:
			unforced = append(unforced, r)
		}
	}
	household[first].goBackIfSafe(unforced)
	return true
}

// goBackIfSafe preflights some reversals on today's values. They go together or not at all.
func (j *judge) goBackIfSafe(reversals []*pawlv1.Reversal) {
	each, all := j.preflightRollbacks(reversals)
	for i, r := range reversals {
		c := j.cases[r.GetPinId()]
		c.decision.Findings = each[i].findings[:min(len(each[i].findings), maxFindings)]
		c.decision.Unverified = lists.Set(each[i].unverified)
		switch {
		case all.objection != "":
			c.decision.Withheld = r.GetTo().GetVersion()
			c.decision.Preflight = all.result
			c.conclude(pawlv1.State_STATE_BLOCKED, "the rollback is refused: "+all.refusal()+forceAdvice)
		case all.err != "":
			c.conclude(pawlv1.State_STATE_ERROR, "the rollback is put off: "+all.refusal()+forceAdvice)
		case all.isPending:
			c.isPending = true
			c.conclude(pawlv1.State_STATE_WAITING, rollbackPending)
		default:
			c.goBack(each[i].result, each[i].rollbackRemarks())
		}
	}
}

// goBack makes the pin's rollback due.
func (c *pinCase) goBack(verdict pawlv1.Preflight, remarks []string) {
	control, r := c.rollback()
	d := c.decision
	author := control.GetAuthor()
	d.Target = r.GetTo().GetVersion()
	d.TargetDigest = r.GetTo().GetDigest()
	d.Rollback = true
	d.Preflight = verdict
	c.remarks = append([]string{fmt.Sprintf("rolled back by %s: %s", author.GetName(), author.GetReason())}, remarks...)
	c.conclude(pawlv1.State_STATE_UPDATE, strings.Join(c.remarks, "; "))
}

// isForced reports whether the pin's update is a rollback that a person has forced.
func (c *pinCase) isForced() bool {
	control, _ := c.rollback()
	return c.decision.GetRollback() && control.GetForced()
}

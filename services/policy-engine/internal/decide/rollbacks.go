package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/rollback"
)

const rollbackPending = "the preflight of the rollback has not ended yet"

func isRollbackDue(pin *fleet.Pin, response rollback.Response) bool {
	return response.Rollback != nil && pin.WhyNoRollback() == ""
}

// decideRollback decides a group in which a rollback is due. The group's other pins wait for the rollback.
func decideRollback(
	env environment, pins []*fleet.Pin, responses map[*fleet.Pin]rollback.Response, start groupProgress,
) []routeResult {
	first := pins[slices.IndexFunc(pins, func(pin *fleet.Pin) bool { return isRollbackDue(pin, responses[pin]) })]
	decided := make(groupProgress, len(pins))
	var forced, unforced []assess.Reversal
	for _, pin := range pins {
		switch requested := responses[pin].Rollback; {
		case !isRollbackDue(pin, responses[pin]):
			stop, found := stopEarly(env.gates, pin)
			if stop == nil {
				reason := fmt.Sprintf("the rollback of %s comes first", first.Name())
				stop = new(newChoice(pin, pawlv1.State_STATE_WAITING, reason))
			}
			decided[pin] = start[pin].with(*stop, found)
		case requested.Control.GetForced():
			forced = append(forced, assess.Reversal{Pin: pin, To: requested.Reversal.GetTo()})
		default:
			unforced = append(unforced, assess.Reversal{Pin: pin, To: requested.Reversal.GetTo()})
		}
	}
	restored := env.restorer.AssessForced(forced, env.assessor)
	for _, reversal := range forced {
		pin := reversal.Pin
		decided[pin] = start[pin].with(forcedRollback(pin, responses[pin].Rollback, restored), Dependencies{})
	}
	assessment := env.restorer.Assess(unforced, env.assessor)
	for i, reversal := range unforced {
		pin := reversal.Pin
		own := assessment.Results[i]
		c := rollbackIfSafe(pin, responses[pin].Rollback, own, assessment.All).restoredBy(assessment)
		decided[pin] = start[pin].with(c, Dependencies{History: own.History})
	}
	return routeRollback(env.forge, responses, decided)
}

// forcedRollback goes ahead with the verdict that the request has recorded. It waits only for an edit of the values.
func forcedRollback(pin *fleet.Pin, requested *fleet.Rollback, restored rollback.Assessment) choice {
	if restored.All.IsPending {
		return stoppedBy(pin, candidate.Pending(rollbackPending))
	}
	return dueRollback(pin, requested, requested.Reversal.GetPreflight(), requested.Reversal.GetRemarks()).
		restoredBy(restored)
}

// restoredBy returns a rollback's choice with the assessment's edit of the values, if there is one.
func (c choice) restoredBy(assessment rollback.Assessment) choice {
	if assessment.Fix != nil {
		c.restored = &assessment
	}
	return c
}

// rollbackIfSafe takes the preflight of one pin's reversal and that of all reversals, which go together or not at all.
func rollbackIfSafe(pin *fleet.Pin, requested *fleet.Rollback, own, all assess.Result) choice {
	var c choice
	switch {
	case all.Objection != "":
		c = newChoice(pin, pawlv1.State_STATE_BLOCKED, "the rollback is refused: "+all.Refusal()+rollback.ForceAdvice)
		c.withheld = requested.Reversal.GetTo().GetVersion()
		c.preflight = all.Status
	case all.Error != "":
		c = newChoice(pin, pawlv1.State_STATE_ERROR, "the rollback is postponed: "+all.Refusal()+rollback.ForceAdvice)
	case all.IsPending:
		c = stoppedBy(pin, candidate.Pending(rollbackPending))
	default:
		c = dueRollback(pin, requested, own.Status, own.RollbackRemarks())
	}
	c.findings = own.FirstFindings()
	c.unverified = lists.Set(own.Unverified)
	return c
}

// dueRollback returns the choice of a rollback that is due.
func dueRollback(pin *fleet.Pin, requested *fleet.Rollback, preflight pawlv1.Preflight, remarks []string) choice {
	author := requested.Control.GetAuthor()
	remarks = append([]string{fmt.Sprintf("rolled back by %s: %s", author.GetName(), author.GetReason())}, remarks...)
	c := newChoice(pin, pawlv1.State_STATE_UPDATE, strings.Join(remarks, "; "))
	c.target = requested.Reversal.GetTo().GetVersion()
	c.targetDigest = requested.Reversal.GetTo().GetDigest()
	c.isRollback = true
	c.isForced = requested.Control.GetForced()
	c.preflight = preflight
	c.remarks = remarks
	return c
}

// routeRollback sends a rollback the way that the bad version came, because the branch may accept no other way.
func routeRollback(forge forgeStatus, responses map[*fleet.Pin]rollback.Response, decided groupProgress) []routeResult {
	route := fleet.ByCommit
	var rollbackKeys []string
	for pin, p := range decided {
		if p.choice.isRollback {
			route = max(route, pin.Route(candidate.SizeBetween(p.choice.target, pin.Current())))
			if p.choice.restored != nil && forge.obstacle == "" {
				route = fleet.ByReview // a person merges every edit of values
			}
			id := responses[pin].Rollback.Control.GetId()
			rollbackKeys = append(rollbackKeys, "rollback "+cmp.Or(id, pin.Current()+pin.CurrentDigest()))
		}
	}
	if route == fleet.ByCommit {
		return []routeResult{{route: route, progress: decided}}
	}
	byPullRequest := make(groupProgress, len(decided))
	for pin, p := range decided {
		if p.choice.isRollback {
			p = p.with(requireForge(forge, p.choice), Dependencies{ReadsPullRequests: true})
		}
		byPullRequest[pin] = p
	}
	byCommit := byPullRequest.mapChoices(func(_ *fleet.Pin, c choice) choice {
		if c.isRollback {
			c.isLeftToPullRequest = true
			return c.withState(pawlv1.State_STATE_CURRENT, "")
		}
		return c
	})
	return []routeResult{
		{route: fleet.ByCommit, progress: byCommit},
		{route: route, progress: byPullRequest, rollbackKey: strings.Join(lists.Set(rollbackKeys), " ")},
	}
}

// requireForge returns a due rollback as it is if a pull request can be opened for it.
func requireForge(forge forgeStatus, c choice) choice {
	if forge.obstacle != "" {
		return forge.block(c, c.target)
	}
	if obstacle := forge.whyUnknown(); obstacle != nil {
		c.isPending = obstacle.IsPending
		return c.withState(obstacle.State, obstacle.Reason)
	}
	return c
}

// RollbackPlan is a planned rollback with what it needs to be fetched.
type RollbackPlan struct {
	rollback.Plan
	Needs
}

// PlanRollback answers a request to roll a release back.
func PlanRollback(inputs Inputs, request *pawlv1.RollbackRequest) RollbackPlan {
	f := Resolve(inputs)
	restorer := rollback.NewRestorer(f, inputs.Preflights, inputs.Files)
	plan := rollback.NewPlan(f, inputs.Preflights, restorer, request)
	depends := Dependencies{History: plan.History, ReadsPullRequests: restorer.ReadsPullRequests()}
	isIncomplete := plan.History.ArePending() || plan.AwaitsOnlyPreflight
	return RollbackPlan{Plan: plan, Needs: NeedsOf([]Dependencies{depends}, isIncomplete)}
}

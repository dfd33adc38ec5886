package rollback

import (
	"cmp"
	"fmt"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// maxRefusal leaves room in an event for the advice that follows a finding.
const maxRefusal = 500

// Failure is an upgrade that a cluster reports as failed. The zero value is none.
type Failure struct {
	// Description says where and how the upgrade failed, and why it is not rolled back if the policy asks for that.
	Description string
	// IsRollbackRefused is true if the policy asks for a rollback, and Pawl cannot make the rollback safely.
	IsRollbackRefused bool
}

// Response is what one pin does about failed upgrades.
type Response struct {
	Failure Failure
	// Rollback is the rollback that the pin is to make, whether a person asked for it or a failure did. It may be nil.
	Rollback *fleet.Rollback
	History  history.Queries
	// AwaitsPreflight is true while the preflight of an automatic rollback has not ended.
	AwaitsPreflight bool
}

// RespondToFailures finds the failed upgrades in an evaluation group, and plans a rollback for each failure whose
// policy asks for that. It returns a response for every pin.
func RespondToFailures(group []*fleet.Pin, assessor assess.Assessor, restorer *Restorer) map[*fleet.Pin]Response {
	responses := make(map[*fleet.Pin]Response, len(group))
	automatic := map[*fleet.Pin]*fleet.Rollback{}
	for _, pin := range group {
		failed, queries := history.FindFailedUpgrade(pin)
		response := Response{History: queries}
		if failed != nil {
			response.Failure.Description = fmt.Sprintf("the upgrade to %s failed in %s (%s)",
				formatCurrent(failed.Member), failed.Member.Cluster, failed.Failure.GetReason())
		}
		if failed != nil && asksForRollback(failed) && pin.Rollback == nil && automatic[pin] == nil {
			var reversals []assess.Reversal
			response, reversals = planAutomatic(response, failed.Member, group, assessor, restorer)
			for _, reversal := range reversals {
				automatic[reversal.Pin] = automaticRollback(reversal, response.Failure)
			}
		}
		responses[pin] = response
	}
	for pin, response := range responses {
		response.Rollback = cmp.Or(pin.Rollback, automatic[pin])
		responses[pin] = response
	}
	return responses
}

func asksForRollback(failed *history.FailedUpgrade) bool {
	size := candidate.SizeBetween(failed.Failure.GetGood().GetVersion(), failed.Failure.GetVersion().GetVersion())
	return failed.Member.Setting(size, policy.KeyAutoRollback).Text == "true"
}

// planAutomatic returns the reversals that undo a member's failed upgrade. If there are none, the response that it
// returns says why.
func planAutomatic(
	response Response, m *fleet.Member, group []*fleet.Pin, assessor assess.Assessor, restorer *Restorer,
) (Response, []assess.Reversal) {
	if why := whyLeftInPlace(m); why != "" {
		response.Failure.Description += ", and is not rolled back: " + why
		return response, nil
	}
	b := &builder{history: assessor.History, queries: response.History}
	err := b.addWithCompanions(m, group)
	response.History = b.queries
	if err != nil {
		response.Failure.Description += ", and " + err.Error()
		response.Failure.IsRollbackRefused = true
		return response, nil
	}
	all := restorer.Assess(b.reversals, assessor).All
	response.History = append(response.History, all.History...)
	if refusal := all.Refusal(); refusal != "" {
		response.Failure.Description += ", and is not rolled back: " + text.Cut(refusal, maxRefusal) + ForceAdvice
		response.Failure.IsRollbackRefused = true
		return response, nil
	}
	response.AwaitsPreflight = all.IsPending
	return response, b.reversals
}

// whyLeftInPlace says why a failed upgrade is not rolled back, or returns "". Pawl goes back from a version at most
// once, which keeps a release from flapping.
func whyLeftInPlace(m *fleet.Member) string {
	repository := m.Pin.Repository
	switch status := m.Health().GetStatus(); {
	case status.GetHealth() != pawlv1.Health_HEALTH_FAILED || status.GetWillRetry():
		return "the cluster is still trying"
	case repository.PolicyError != nil:
		return "pawl.yaml has an error"
	case history.HasLeftCurrent(m):
		return "the cluster has left this version before and returned to it, so a person must decide"
	}
	return cmp.Or(m.Pin.WhyHeld(), repository.HistoryError)
}

func automaticRollback(reversal assess.Reversal, failure Failure) *fleet.Rollback {
	return &fleet.Rollback{
		Control:  &pawlv1.Control{Author: &pawlv1.Author{Name: "Pawl", Reason: failure.Description}},
		Reversal: toMessage(reversal),
	}
}

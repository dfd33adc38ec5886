package decidetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// Plan decides a round.
func (f *Fixture) Plan() propose.Result { return propose.Plan(f.Inputs) }

// Expect decides a round and checks the first decision: its state and target, written as by StateAndTarget, and a
// part of its reason. It also checks that the round has a change only if the state is update.
func (f *Fixture) Expect(t *testing.T, want, reason string) propose.Result {
	t.Helper()
	result := f.Plan()
	decision := result.Decisions[0]
	got := StateAndTarget(decision)
	hasReason := decision.GetReason() != "" && strings.Contains(decision.GetReason(), reason)
	if got != want || !hasReason {
		t.Errorf("got %s: %s\nwant %s: %s", got, decision.GetReason(), want, reason)
	}
	if hasChange := result.Change != nil; hasChange != strings.HasPrefix(want, "update") {
		t.Errorf("the decision is to be %s, and the round has a change: %t", want, hasChange)
	}
	return result
}

// StateAndTarget writes a decision as "update 1.4.9" or "held".
func StateAndTarget(decision *pawlv1.Decision) string {
	return strings.TrimSpace(stateOf(decision) + " " + decision.GetTarget())
}

func stateOf(decision *pawlv1.Decision) string { return text.Word(decision.GetState(), "STATE_") }

// CountCommits returns how many commits a round's change makes.
func CountCommits(result propose.Result) int {
	batches := lists.Map(result.Change.GetUpdates(), (*pawlv1.Update).GetBatch)
	return len(lists.Set(batches))
}

// Summarize lists the state of each pin, then the versions that are committed, and then the proposals. An example is
// "update, commit 1.5.0, review 2.0.0 in 1".
//
// A proposal starts with "review", "auto", "fix" or "draft" and its versions, or with "keep" or "withdraw". "in 1"
// gives the number of its pull request, and "failing" means that the pull request must not be merged.
func Summarize(result propose.Result) string {
	parts := lists.Map(result.Decisions, stateOf)
	for _, update := range result.Change.GetUpdates() {
		parts = append(parts, "commit "+update.GetTo())
	}
	for _, proposal := range result.Proposals {
		parts = append(parts, summarizeProposal(proposal))
	}
	return strings.Join(parts, ", ")
}

func summarizeProposal(proposal *pawlv1.Proposal) string {
	versions := strings.Join(lists.Map(proposal.GetChange().GetUpdates(), (*pawlv1.Update).GetTo), " ")
	var summary string
	switch {
	case proposal.GetWithdrawal() != "":
		summary = "withdraw"
	case proposal.GetChange() == nil:
		summary = "keep"
	case proposal.GetMarker().GetDraft():
		summary = "draft " + versions
	case proposal.GetMarker().GetFix():
		summary = "fix " + versions
	case proposal.GetAutoMerge():
		summary = "auto " + versions
	default:
		summary = "review " + versions
	}
	if proposal.GetNumber() != 0 {
		summary += fmt.Sprint(" in ", proposal.GetNumber())
	}
	if status := proposal.GetMergeStatus(); status != nil && !status.GetClear() {
		summary += " failing"
	}
	return summary
}

package tracking

import (
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/audience"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// publicDecisions returns a round's decisions without the private text in the fields that the issue quotes.
func publicDecisions(round *pawlv1.RoundDecisions) []*pawlv1.Decision {
	messages := round.GetPrivateText().GetMessages()
	if len(messages) == 0 {
		return round.GetDecisions()
	}
	return replaceTexts(round.GetDecisions(), sanitize.Withhold(messages))
}

// forReaders returns the public decisions of a round. Those of a fleet's member are adapted to that member's readers.
func forReaders(round *pawlv1.Round, stored *pawlv1.RoundDecisions) []*pawlv1.Decision {
	decisions := publicDecisions(stored)
	if round.GetRoot() == nil {
		return decisions
	}
	readers := audience.Member{
		Name:            round.GetRepository().GetName(),
		Root:            round.GetRoot().GetName(),
		ForeignProblems: stored.GetPrivateText().GetForeignProblems(),
	}
	return lists.Map(replaceTexts(decisions, readers.Text), func(decision *pawlv1.Decision) *pawlv1.Decision {
		return audience.Relocate(readers, decision)
	})
}

// replaceTexts returns copies of some decisions in which the texts that the issue quotes are rewritten.
func replaceTexts(decisions []*pawlv1.Decision, withhold func(string) string) []*pawlv1.Decision {
	return lists.Map(decisions, func(decision *pawlv1.Decision) *pawlv1.Decision {
		decision = proto.CloneOf(decision)
		decision.Reason = withhold(decision.GetReason())
		for _, finding := range decision.GetFindings() {
			finding.Message = withhold(finding.GetMessage())
		}
		for _, wait := range decision.GetWaits() {
			wait.Reason = withhold(wait.GetReason())
		}
		if fix := decision.GetFix(); fix != nil {
			fix.Reason = withhold(fix.GetReason())
		}
		if barred := decision.GetQuarantined(); barred != nil {
			barred.Reason = withhold(barred.GetReason())
		}
		return decision
	})
}

package tracking

import (
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// publicDecisions returns a round's decisions without the private text in the fields that the issue quotes.
func publicDecisions(round *pawlv1.RoundDecisions) []*pawlv1.Decision {
	messages := round.GetPrivateText().GetMessages()
	if len(messages) == 0 {
		return round.GetDecisions()
	}
	withhold := sanitize.Withhold(messages)
	return lists.Map(round.GetDecisions(), func(decision *pawlv1.Decision) *pawlv1.Decision {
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

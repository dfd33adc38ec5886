package propose

import (
	"cmp"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// addWarnings tells the proposal of each open pull request what stands against the versions that the pull request has
// now. It goes by the statuses that the base branch allows, so it must run before applyHeadChecks.
func (p *proposer) addWarnings(proposals []*pawlv1.Proposal) {
	for _, pullRequest := range p.listing.GetRequests() {
		if !fleet.IsOpen(pullRequest) {
			continue
		}
		for _, proposal := range proposals {
			if proposal.GetNumber() == pullRequest.GetNumber() {
				proposal.Warning = p.warningFor(pullRequest, proposal)
			}
		}
	}
}

// warningFor returns nil if nothing is known against a pull request whose pins cannot all be decided.
func (p *proposer) warningFor(pullRequest *pawlv1.PullRequest, proposal *pawlv1.Proposal) *pawlv1.MergeWarning {
	included := p.includedPins(pullRequest)
	warning := &pawlv1.MergeWarning{Quarantines: p.quarantinesOf(included)}
	status := proposal.GetMergeStatus()
	isRewritten := proposal.GetChange() != nil && !pullRequest.GetMarker().GetEdited()
	isUncertain := len(included) == 0 || slices.ContainsFunc(included, proposedPin.isUndecided)
	switch {
	case isRewritten:
	case status != nil && !status.GetClear() && !status.GetByCalendar():
		warning.Reason = cmp.Or(proposal.GetWithdrawal(), status.GetReason())
	case isUncertain && len(warning.GetQuarantines()) == 0:
		return nil
	}
	return warning
}

// quarantinesOf says which of a pull request's versions are quarantined, and why.
func (p *proposer) quarantinesOf(included []proposedPin) []*pawlv1.Remark {
	var remarks remarkList
	for _, entry := range included {
		if entry.proposed.IsRollback() || !entry.Pin.IsManaged {
			continue
		}
		written := &pawlv1.Pinned{Version: entry.proposed.Version.GetTo(), Digest: entry.proposed.Version.GetDigest()}
		why := p.round.History.WhyQuarantined(entry.Pin, entry.Pin.Unlisted(written))
		if why == "" {
			continue
		}
		for _, m := range entry.Pin.Members {
			remarks.add(pawlv1.RemarkKind_REMARK_KIND_QUARANTINE, m, why)
		}
	}
	return remarks.all
}

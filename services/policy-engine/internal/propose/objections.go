package propose

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// onlyObjections reduces proposals to the statuses that keep open pull requests from being merged. Those are safe to
// set even if the list of pull requests is out of date, and a freeze must not wait for that list.
func onlyObjections(proposals []*pawlv1.Proposal) []*pawlv1.Proposal {
	var objections []*pawlv1.Proposal
	for _, proposal := range proposals {
		status := proposal.GetMergeStatus()
		if proposal.GetNumber() == 0 || proposal.GetWithdrawal() != "" || status == nil || status.GetClear() {
			continue
		}
		objections = append(objections, &pawlv1.Proposal{
			Key:         proposal.GetKey(),
			Number:      proposal.GetNumber(),
			MergeStatus: status,
			HeadCommit:  proposal.GetHeadCommit(),
		})
	}
	return objections
}

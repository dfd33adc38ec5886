package propose

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// A chart's failure message can quote any value. Those who read a pull request may not be allowed to read the cluster,
// so this file keeps such a message out of the proposals if the release's values have text from a cluster.

const withheldMessage = "the chart's message is not shown, as it may have text from the cluster"

// releaseID identifies a release. Its name is NAMESPACE/NAME.
type releaseID struct{ cluster, name string }

func indexReleases(inventory *pawlv1.Inventory) map[releaseID]*pawlv1.Release {
	releases := map[releaseID]*pawlv1.Release{}
	for _, release := range inventory.GetReleases() {
		id := releaseID{cluster: release.GetCluster(), name: release.GetNamespace() + "/" + release.GetName()}
		releases[id] = release
	}
	return releases
}

// releaseOf returns nil for the image of a workload.
func (p *proposer) releaseOf(m *fleet.Member) *pawlv1.Release {
	if !m.IsRendered {
		return nil
	}
	return p.releases()[releaseID{cluster: m.Cluster, name: m.QualifiedName()}]
}

// withholdClusterText replaces the messages that may have a cluster's text, wherever the proposals quote them.
func (p *proposer) withholdClusterText(proposals []*pawlv1.Proposal) {
	messages := p.privateMessages(proposals)
	if len(messages) == 0 {
		return
	}
	// A replacer tries its pairs in order, and one message may be the start of another.
	slices.SortFunc(messages, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, message := range messages {
		pairs = append(pairs, message, withheldMessage)
	}
	replace := strings.NewReplacer(pairs...).Replace
	replaceInFinding := func(finding *pawlv1.Finding) *pawlv1.Finding {
		finding = proto.CloneOf(finding)
		finding.Message = replace(finding.GetMessage())
		return finding
	}
	for _, proposal := range proposals {
		proposal.Findings = lists.Map(proposal.GetFindings(), replaceInFinding)
		proposal.Withdrawal = replace(proposal.GetWithdrawal())
		if status := proposal.GetMergeStatus(); status != nil {
			status.Reason = replace(status.GetReason())
		}
		if warning := proposal.GetWarning(); warning != nil {
			warning.Reason = replace(warning.GetReason())
		}
		for _, update := range proposal.GetChange().GetUpdates() {
			update.Remarks = lists.Map(update.GetRemarks(), replace)
			if fix := update.GetFix(); fix != nil {
				fix.Reason = replace(fix.GetReason())
				fix.Remaining = lists.Map(fix.GetRemaining(), replaceInFinding)
			}
		}
	}
}

// privateMessages returns the failure messages of the releases with text from a cluster, as reasons may spell them.
func (p *proposer) privateMessages(proposals []*pawlv1.Proposal) []string {
	if len(proposals) == 0 {
		return nil
	}
	var messages []string
	collect := func(findings []*pawlv1.Finding) {
		for _, finding := range findings {
			if finding.GetCheck() != string(preflight.Render) || text.Line(finding.GetMessage()) == "" {
				continue
			}
			if p.releases()[releaseID{cluster: finding.GetCluster(), name: finding.GetRelease()}].GetHasClusterText() {
				messages = append(messages, finding.GetMessage(), text.Line(finding.GetMessage()))
			}
		}
	}
	for _, decided := range p.round.Pins {
		for _, route := range slices.Concat([]decide.RouteDecision{decided.Commit}, decided.PullRequests) {
			collect(route.Decision.GetFindings())
		}
		if decided.FixRoute != nil {
			collect(decided.FixRoute.Decision.GetFindings())
		}
		collect(decided.Fix.GetRemaining())
	}
	for _, proposal := range proposals {
		collect(proposal.GetFindings())
	}
	return lists.Set(messages)
}

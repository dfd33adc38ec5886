package propose

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// A chart's failure message can quote any value. Those who read a pull request may not be allowed to read a cluster or
// another repository, so this file keeps such a message out of the proposals if the release has text from either.
// git-committer keeps the same messages out of the tracking issue.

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

// withholdPrivateText replaces the messages that may have private text, wherever the proposals quote them.
func (p *proposer) withholdPrivateText(proposals []*pawlv1.Proposal) {
	if len(proposals) == 0 {
		return
	}
	messages := privateMessages(p.round, proposals)
	if len(messages) > 0 {
		replaceTexts(proposals, sanitize.Withhold(messages))
	}
}

// replaceTexts rewrites the reasons and messages of some proposals.
func replaceTexts(proposals []*pawlv1.Proposal, replace func(string) string) {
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
		for _, remark := range proposal.GetReview().GetRemarks() {
			remark.Text = replace(remark.GetText())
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

// privateMessages returns the failure messages of the releases with private text, as reasons may spell them.
func privateMessages(round *decide.Round, proposals []*pawlv1.Proposal) []string {
	inventory := round.Fleet.Inputs.Inventory
	if !slices.ContainsFunc(inventory.GetReleases(), (*pawlv1.Release).GetHasPrivateText) {
		return nil
	}
	releases := indexReleases(inventory)
	var findings []*pawlv1.Finding
	var messages []string
	for _, proposal := range proposals {
		findings = append(findings, proposal.GetFindings()...)
	}
	hasPrivateText := func(m *fleet.Member) bool {
		return m.IsRendered && releases[releaseID{cluster: m.Cluster, name: m.QualifiedName()}].GetHasPrivateText()
	}
	feedsPrivateText := func(pin *fleet.Pin) bool { return slices.ContainsFunc(pin.Members, hasPrivateText) }
	for _, decided := range round.Pins {
		if !feedsPrivateText(decided.Pin) && !slices.ContainsFunc(decided.Pin.Affected, feedsPrivateText) {
			continue
		}
		routes := append([]decide.RouteDecision{decided.Commit}, decided.PullRequests...)
		if decided.FixRoute != nil {
			routes = append(routes, *decided.FixRoute)
		}
		findings = append(findings, decided.Fix.GetRemaining()...)
		for _, route := range routes {
			findings = append(findings, route.Decision.GetFindings()...)
			messages = append(messages, whyNotCompared(route)...)
		}
	}
	for _, finding := range findings {
		id := releaseID{cluster: finding.GetCluster(), name: finding.GetRelease()}
		if finding.GetCheck() == string(preflight.Render) && releases[id].GetHasPrivateText() {
			messages = append(messages, finding.GetMessage())
		}
	}
	messages = append(messages, lists.Map(messages, text.Line)...)
	return slices.DeleteFunc(lists.Set(messages), func(message string) bool { return text.Line(message) == "" })
}

// whyNotCompared says why a route's versions were not compared. Such a reason may quote the chart's failure.
func whyNotCompared(route decide.RouteDecision) []string {
	unverified := slices.Clone(route.Decision.GetUnverified())
	for _, rejection := range route.Rejected {
		unverified = append(unverified, rejection.Unverified...)
	}
	var reasons []string
	for _, entry := range unverified {
		if reason, isNotCompared := strings.CutPrefix(entry, notCompared); isNotCompared {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

package tracking

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const (
	maxNameLength   = 150
	maxReasonLength = 500
	// maxFindings and maxEdits are how many of each one entry shows.
	maxFindings = 3
	maxEdits    = 3
	// firstScanPhrase is in the reason of a minimum age that counts from the first scan. A single command that keeps no
	// cache makes a first scan each time, so the times in that reason move with the clock.
	firstScanPhrase = "counts from the first scan"
)

// entry is one version that one pin does not take.
type entry struct {
	decision *pawlv1.Decision
	// version is empty if the pin takes no version at all.
	version string
	// details says why, as lines of Markdown.
	details []string
}

// listing is what the issue lists. A pin may be in several of its parts, for different versions.
type listing struct {
	blocked, quarantined, waiting, declined []entry
	// Nothing is known about the newer versions of these pins, so an issue without them would seem complete.
	held, failed []entry
}

// needsIssue reports whether the listing is worth opening an issue for.
func (l *listing) needsIssue() bool {
	return len(l.blocked)+len(l.quarantined)+len(l.waiting)+len(l.declined) > 0
}

// newListing sorts a round's decisions. pulls is Pawl's pull requests after that round, so that an update is listed in
// the same way in the round that opens its pull request as in later rounds.
func newListing(decisions []*pawlv1.Decision, pulls []*pawlv1.PullRequest, isSingleCommand bool) *listing {
	l := &listing{}
	for _, decision := range decisions {
		proposals := openProposals(decision, pulls)
		l.addBlocked(decision, proposals)
		l.addWaiting(decision, proposals, isSingleCommand)
		if barred := decision.GetQuarantined(); barred != nil {
			_, cause, _ := strings.Cut(barred.GetReason(), " is quarantined: ")
			details := []string{quote(cmp.Or(cause, barred.GetReason()))}
			l.quarantined = append(l.quarantined, entry{decision, barred.GetVersion(), details})
		}
		if closed := decision.GetDeclined(); closed != nil {
			details := []string{"Declined in " + pullLink(closed.GetNumber(), closed.GetUrl())}
			l.declined = append(l.declined, entry{decision, closed.GetVersion(), details})
		}
		if decision.GetState() == pawlv1.State_STATE_HELD {
			l.held = append(l.held, entry{decision: decision, details: []string{quote(decision.GetReason())}})
		}
		if decision.GetState() == pawlv1.State_STATE_ERROR {
			// An error's text is left out, because it may differ at each attempt.
			l.failed = append(l.failed, entry{decision: decision, details: []string{"`pawl plan` shows the errors"}})
		}
	}
	return l
}

// proposal is a version that an open pull request gives a pin.
type proposal struct {
	version string
	pull    *pawlv1.PullRequest
}

func openProposals(decision *pawlv1.Decision, pulls []*pawlv1.PullRequest) []proposal {
	isThisPin := func(shortID string) bool { return strings.HasPrefix(decision.GetId(), shortID) }
	var proposals []proposal
	for _, pull := range pulls {
		if pull.GetState() != pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN {
			continue
		}
		version := ""
		// A marker that is too long names no pins.
		for _, ref := range decision.GetPullRequests() {
			if ref.GetNumber() == pull.GetNumber() {
				version = ref.GetVersion()
			}
		}
		for _, proposed := range pull.GetMarker().GetVersions() {
			if slices.ContainsFunc(proposed.GetPins(), isThisPin) {
				version = proposed.GetTo()
			}
		}
		if version != "" {
			proposals = append(proposals, proposal{version, pull})
		}
	}
	return proposals
}

// addBlocked also lists a version that preflight blocks while the pin takes, or waits for, a lower version.
func (l *listing) addBlocked(decision *pawlv1.Decision, proposals []proposal) {
	findings := newestBlockingFindings(decision)
	fix := decision.GetFix()
	version := decision.GetWithheld()
	var details []string
	switch {
	case len(findings) > 0:
		version = findings[0].GetVersion()
		details = describeFindings(findings)
	case isBlockedWithoutQuarantine(decision):
		version = cmp.Or(version, decision.GetTarget())
		details = []string{quote(decision.GetReason())}
	case fix != nil && fix.GetVersion() != decision.GetTarget():
		version = fix.GetVersion()
	default:
		return
	}
	if fix != nil {
		details = append(details, describeFix(fix, version, proposals)...)
	}
	l.blocked = append(l.blocked, entry{decision, version, details})
}

func isBlockedWithoutQuarantine(decision *pawlv1.Decision) bool {
	barred := decision.GetQuarantined()
	isQuarantine := barred != nil && barred.GetVersion() == decision.GetWithheld()
	return decision.GetState() == pawlv1.State_STATE_BLOCKED && !isQuarantine
}

// newestBlockingFindings returns the findings that block the newest rejected version. A decision lists those first.
func newestBlockingFindings(decision *pawlv1.Decision) []*pawlv1.Finding {
	var findings []*pawlv1.Finding
	for _, finding := range decision.GetFindings() {
		isTaken := finding.GetVersion() == decision.GetTarget() && decision.GetState() != pawlv1.State_STATE_BLOCKED
		isOlder := len(findings) > 0 && finding.GetVersion() != findings[0].GetVersion()
		if finding.GetBlocking() && !isTaken && !isOlder {
			findings = append(findings, finding)
		}
	}
	return findings
}

func describeFindings(findings []*pawlv1.Finding) []string {
	var lines []string
	for _, finding := range findings {
		line := "**" + finding.GetCheck() + "** " + quote(finding.GetMessage())
		if finding.GetLocation().GetFile() != "" {
			line += " at " + quote(problem.Where(finding.GetLocation()))
		}
		// Each cluster has its own copy of a finding.
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) > maxFindings {
		return append(lines[:maxFindings], "and "+text.Count(len(lines)-maxFindings, "more finding"))
	}
	return lines
}

// describeFix says what an edit of the values can do for a blocked version, and which pull request has that edit.
func describeFix(fix *pawlv1.Fix, blockedVersion string, proposals []proposal) []string {
	var lines []string
	if fix.GetStatus() == pawlv1.FixStatus_FIX_STATUS_PROVED {
		lead := "A proved edit of the values"
		if fix.GetVersion() != blockedVersion {
			lead += " for " + name(fix.GetVersion())
		}
		lines = append(lines, lead+": "+text.List(lists.Map(fix.GetEdits(), describeEdit), maxEdits))
	} else if fix.GetReason() != "" {
		lines = append(lines, quote(text.DescribeFix(fix)))
	}
	for _, open := range proposals {
		link := pullLink(open.pull.GetNumber(), open.pull.GetUrl())
		if open.pull.GetMarker().GetDraft() {
			lines = append(lines, "A person can finish the draft "+link)
		} else if open.version == fix.GetVersion() {
			lines = append(lines, "Proposed in "+link)
		}
	}
	return lines
}

// describeEdit leaves out values, because a forge may show issues to people who may not read the repository.
func describeEdit(edit *pawlv1.FixEdit) string {
	if edit.GetValue() != "" {
		return quote("set " + edit.GetPath())
	}
	return quote(text.DescribeFixEdit(edit))
}

func (l *listing) addWaiting(decision *pawlv1.Decision, proposals []proposal, isSingleCommand bool) {
	for _, open := range proposals {
		if !open.pull.GetMarker().GetDraft() {
			reason := "For the merge of " + pullLink(open.pull.GetNumber(), open.pull.GetUrl())
			if open.pull.GetMarker().GetFix() {
				reason += ", which also edits the values"
			}
			l.waiting = append(l.waiting, entry{decision, open.version, []string{reason}})
		}
	}
	// The pull request's status has the windows of its merge, which open and close with the clock.
	isForTarget := func(ref *pawlv1.PullRequestRef) bool { return ref.GetVersion() == decision.GetTarget() }
	isForMerge := func(wait *pawlv1.Wait) bool { return wait.GetGate() == pawlv1.Gate_GATE_PULL_REQUEST }
	awaitsPullRequest := slices.ContainsFunc(decision.GetWaits(), isForMerge)
	isProposed := awaitsPullRequest && slices.ContainsFunc(decision.GetPullRequests(), isForTarget)
	if decision.GetState() != pawlv1.State_STATE_WAITING || isProposed {
		return
	}
	var reasons []string
	for _, wait := range decision.GetWaits() {
		switch {
		case awaitsPullRequest && !isForMerge(wait):
		case isSingleCommand && strings.Contains(wait.GetReason(), firstScanPhrase):
			reasons = append(reasons, "For the minimum age, which counts from Pawl's first scan of the source")
		default:
			reasons = append(reasons, quote(wait.GetReason()))
		}
	}
	if len(reasons) == 0 {
		reasons = []string{quote(decision.GetReason())}
	}
	l.waiting = append(l.waiting, entry{decision, decision.GetTarget(), []string{strings.Join(reasons, " and ")}})
}

// quote and name format text that may come from a chart, a registry or a manifest.
func quote(untrusted string) string { return body.CodeSpan(redact.Text(untrusted), maxReasonLength) }

func name(untrusted string) string { return body.CodeSpan(untrusted, maxNameLength) }

// pullLink is an explicit link, because GitLab reads #12 as an issue.
func pullLink(number int32, address string) string {
	parsed, err := url.Parse(address)
	isWeb := err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http")
	if !isWeb || strings.ContainsAny(address, " ()<>") {
		return fmt.Sprintf("pull request %d", number)
	}
	return fmt.Sprintf("[#%d](%s)", number, address)
}

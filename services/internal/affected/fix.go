package affected

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// These limit the fix of one pin in an event.
const (
	maxFixItems     = 20
	maxFixText      = 800
	maxFixDiffBytes = 4000
)

// maxPullRequestFixes keeps the event about a pull request with many pins within one message.
const maxPullRequestFixes = 8

// NewPinFix returns a decision's fix as an event carries it. The decision must have a fix.
func NewPinFix(decision *pawlv1.Decision) *pawlv1.PinFix {
	var releases releaseSet
	for _, release := range decision.GetReleases() {
		releases.add(groupKey{kind: decision.GetKind(), name: decision.GetName()}, release)
	}
	return &pawlv1.PinFix{Fix: shortenFix(decision.GetFix()), Reaches: releases.groups()}
}

// FixesOfPullRequest returns the fixes for the versions that a pull request proposes.
func (f *Fleet) FixesOfPullRequest(pullRequest *pawlv1.PullRequest) []*pawlv1.PinFix {
	var fixes []*pawlv1.PinFix
	for _, proposed := range pullRequest.GetMarker().GetVersions() {
		for _, decision := range f.findDecisions(proposedMove(proposed)) {
			if decision.GetFix() != nil && decision.GetFix().GetVersion() == proposed.GetTo() {
				fixes = append(fixes, NewPinFix(decision))
			}
			if len(fixes) == maxPullRequestFixes {
				return fixes
			}
		}
	}
	return fixes
}

func shortenFix(whole *pawlv1.Fix) *pawlv1.Fix {
	fix := proto.CloneOf(whole)
	fix.Reason = text.Cut(fix.GetReason(), maxFixText)
	fix.Diff = shortenDiff(fix.GetDiff())
	fix.Edits = firstFixItems(fix.GetEdits())
	fix.Remaining = firstFixItems(fix.GetRemaining())
	fix.Notes = firstFixItems(fix.GetNotes())
	fix.ManualSteps = firstFixItems(fix.GetManualSteps())
	for _, edit := range fix.GetEdits() {
		edit.Value = text.Cut(edit.GetValue(), maxFixText)
	}
	for _, finding := range fix.GetRemaining() {
		finding.Message = text.Cut(finding.GetMessage(), maxFixText)
	}
	return fix
}

func firstFixItems[T any](items []T) []T { return items[:min(len(items), maxFixItems)] }

// shortenDiff keeps whole lines, and ends a diff that it has shortened with a line that has only an ellipsis.
func shortenDiff(diff string) string {
	if len(diff) <= maxFixDiffBytes {
		return diff
	}
	return diff[:strings.LastIndexByte(diff[:maxFixDiffBytes], '\n')+1] + "…\n"
}

package body

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const (
	howToFinish = "once this draft is finished. To finish it, push your changes to this branch. " +
		"Pawl then preflights the branch again, and the `pawl` status passes once nothing blocks it. " +
		"Then mark it as ready, and merge it. To work on the base branch instead, run `pawl fix RELEASE` there."
	whatIsProved = "Pawl has rendered every release that reads the edited lines. " +
		"Each field that the values set keeps its value, and no object disappears because of the edit."
	maxFixLineLength = 1000
	stillBlocks      = " (blocks)"
)

func fixesOf(proposal *pawlv1.Proposal) []*pawlv1.Fix {
	var fixes []*pawlv1.Fix
	for _, update := range proposal.GetChange().GetUpdates() {
		if update.GetFix() != nil {
			fixes = append(fixes, update.GetFix())
		}
	}
	return fixes
}

func isProved(fix *pawlv1.Fix) bool { return fix.GetStatus() == pawlv1.FixStatus_FIX_STATUS_PROVED }

func remainingFindings(fixes []*pawlv1.Fix) []*pawlv1.Finding {
	var remaining []*pawlv1.Finding
	for _, fix := range fixes {
		remaining = append(remaining, fix.GetRemaining()...)
	}
	return remaining
}

// outcomeOf says whether the pull request's edits mend a blocking finding. It returns "" if there is no fix.
func outcomeOf(finding *pawlv1.Finding, fixes []*pawlv1.Fix) string {
	if len(fixes) == 0 || !finding.GetBlocking() {
		return ""
	}
	isSame := func(other *pawlv1.Finding) bool {
		return other.GetCheck() == finding.GetCheck() && other.GetMessage() == finding.GetMessage()
	}
	mayCause := func(fix *pawlv1.Fix) bool { return !isProved(fix) || slices.ContainsFunc(fix.GetRemaining(), isSame) }
	if slices.ContainsFunc(fixes, mayCause) {
		return stillBlocks
	}
	return " (mended below)"
}

// addFixes shows the edits that the pull request makes, those that it only suggests, and the steps left for a person.
func addFixes(p *page, proposal *pawlv1.Proposal) {
	var proved, unproved []*pawlv1.Fix
	var steps []string
	for _, fix := range fixesOf(proposal) {
		if isProved(fix) {
			proved = append(proved, fix)
		} else {
			unproved = append(unproved, fix)
		}
		for _, step := range fix.GetManualSteps() {
			steps = appendOnce(steps, "1. "+CodeSpan(step, maxFixLineLength)+"\n")
		}
	}
	addEdits(p, "\n#### Edit of the values\n\n"+whatIsProved+"\n\n", proved)
	addEdits(p, "\n#### No proved edit\n\nThe branch has none of the edits that are suggested here.\n\n", unproved)
	p.addRows("\n#### Manual steps\n\n", steps, fixesDivisor)
}

// addEdits adds a section that has each line and each diff once, because several pins may share a fix.
func addEdits(p *page, header string, fixes []*pawlv1.Fix) {
	var rows, diffs []string
	for _, fix := range fixes {
		if !isProved(fix) {
			rows = appendOnce(rows, "- "+CodeSpan(text.DescribeFix(fix), maxFixLineLength)+"\n")
		}
		for _, edit := range fix.GetEdits() {
			rows = appendOnce(rows, editRow(edit))
		}
		for _, note := range fix.GetNotes() {
			rows = appendOnce(rows, "- "+CodeSpan(note, maxFixLineLength)+"\n")
		}
		if fix.GetDiff() != "" {
			diffs = appendOnce(diffs, fix.GetDiff())
		}
	}
	p.addRows(header, rows, fixesDivisor)
	for _, diff := range diffs {
		section := details{summary: "The edited lines", language: "diff", content: diff, isOpen: true}
		p.addDetails(section, p.capacity/fixesDivisor/len(diffs))
	}
}

func editRow(edit *pawlv1.FixEdit) string {
	description := CodeSpan(text.DescribeFixEdit(edit), maxFixLineLength)
	if edit.GetLocation().GetFile() == "" {
		return "- " + description + "\n"
	}
	return fmt.Sprintf("- %s at %s\n", description, CodeSpan(problem.Where(edit.GetLocation()), maxFixLineLength))
}

func appendOnce(items []string, item string) []string {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// These limit what plan and status print of a fix. JSON has everything.
const (
	maxFixEdits     = 12
	maxFixDiffLines = 40
)

// FixResult is the result of the search for an edit of the values. At most one field is set, so that a script that
// reads "fix" never takes an edit that is not proved.
type FixResult struct {
	Fix        *Fix `json:"fix,omitempty"`
	Suggestion *Fix `json:"suggestion,omitempty"`
}

// Fix is an edit of the values that lets a release take a version, or the reason why no edit is proved.
type Fix struct {
	Version string `json:"version"`
	// Status and Reason are set only for a suggestion.
	Status string    `json:"status,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Edits  []FixEdit `json:"edits"`
	// Remaining lists the findings that still need a person.
	Remaining   []Finding       `json:"remaining"`
	Diff        string          `json:"diff,omitempty"`
	Notes       []string        `json:"notes,omitempty"`
	ManualSteps []string        `json:"manualSteps,omitempty"`
	PullRequest *PullRequestRef `json:"pullRequest,omitempty"`

	headline string
}

// FixEdit is one edit of a value.
type FixEdit struct {
	Location
	Action     string `json:"action"`
	Path       string `json:"path"`
	To         string `json:"to,omitempty"`
	Conversion string `json:"conversion,omitempty"`
	// Value is the value that the action "set" writes.
	Value json.RawMessage `json:"value,omitempty"`

	description string
}

func newFixResult(message *pawlv1.Fix) FixResult {
	if message == nil {
		return FixResult{}
	}
	fix := &Fix{
		Version:     message.GetVersion(),
		Edits:       lists.Map(message.GetEdits(), newFixEdit),
		Remaining:   lists.Map(message.GetRemaining(), newFinding),
		Diff:        message.GetDiff(),
		Notes:       message.GetNotes(),
		ManualSteps: message.GetManualSteps(),
		headline:    text.DescribeFix(message),
	}
	if ref := message.GetPullRequest(); ref != nil {
		fix.PullRequest = new(newPullRequestRef(ref))
	}
	if message.GetStatus() == pawlv1.FixStatus_FIX_STATUS_PROVED {
		return FixResult{Fix: fix}
	}
	fix.Status = text.Word(message.GetStatus(), "FIX_STATUS_")
	fix.Reason = message.GetReason()
	return FixResult{Suggestion: fix}
}

func newFixEdit(message *pawlv1.FixEdit) FixEdit {
	edit := FixEdit{
		Location:    newLocation(message.GetLocation()),
		Action:      text.Word(message.GetAction(), "VALUE_ACTION_"),
		Path:        message.GetPath(),
		To:          message.GetTo(),
		description: text.DescribeFixEdit(message),
	}
	if message.GetConversion() != pawlv1.Conversion_CONVERSION_UNSPECIFIED {
		edit.Conversion = text.Word(message.GetConversion(), "CONVERSION_")
	}
	if value := []byte(message.GetValue()); json.Valid(value) {
		edit.Value = value
	}
	return edit
}

// describe formats the edit after its location. A value that is not in git has no location.
func (e FixEdit) describe() string {
	if e.File == "" {
		return e.description
	}
	return e.fileAndLine() + ": " + e.description
}

// fixOrSuggestion returns whichever is set, or nil.
func (r FixResult) fixOrSuggestion() *Fix {
	if r.Fix != nil {
		return r.Fix
	}
	return r.Suggestion
}

// mergedWith merges two results whose fixes have the same mergeKey.
func (r FixResult) mergedWith(other FixResult) FixResult {
	return FixResult{Fix: r.Fix.mergedWith(other.Fix), Suggestion: r.Suggestion.mergedWith(other.Suggestion)}
}

// mergeKey returns a key that is equal for fixes that differ only in their files and clusters. f may be nil.
func (f *Fix) mergeKey() string {
	if f == nil {
		return ""
	}
	edits := lists.Map(f.Edits, func(edit FixEdit) string { return edit.description })
	return strings.Join(append(lists.Set(edits), f.headline, f.pullRequestURL()), "\x00")
}

func (f *Fix) pullRequestURL() string {
	if f.PullRequest == nil {
		return ""
	}
	return f.PullRequest.URL
}

// mergedWith returns a fix that also has the edits and findings of other, which must have the same mergeKey.
func (f *Fix) mergedWith(other *Fix) *Fix {
	if f == nil {
		return nil
	}
	merged := *f
	merged.Edits = appendNew(f.Edits, other.Edits, FixEdit.describe)
	merged.Remaining = appendNew(f.Remaining, other.Remaining, func(finding Finding) Finding { return finding })
	merged.Notes = appendNew(f.Notes, other.Notes, strings.TrimSpace)
	merged.ManualSteps = mergeSteps(f.ManualSteps, other.ManualSteps)
	if !strings.Contains(f.Diff, other.Diff) {
		merged.Diff += other.Diff
	}
	return &merged
}

// appendNew returns a copy of items, followed by those of more whose key is new.
func appendNew[Item any, Key comparable](items, more []Item, key func(Item) Key) []Item {
	known := lists.Map(items, key)
	all := nonNil(items)
	for _, item := range more {
		if !slices.Contains(known, key(item)) {
			all = append(all, item)
		}
	}
	return all
}

// mergeSteps joins two lists of steps, and keeps the order of each. A step that both have comes once.
func mergeSteps(steps, more []string) []string {
	merged := slices.Clone(steps)
	next := len(merged)
	for _, step := range slices.Backward(more) {
		if i := slices.Index(merged, step); i >= 0 {
			next = i
		} else {
			merged = slices.Insert(merged, next, step)
		}
	}
	return merged
}

// fixDetail says how much of a fix is printed.
type fixDetail int

const (
	shortFix fixDetail = iota
	wholeFix
)

// show prints the fix. findingsAbove is the findings that have just been printed.
func (f *Fix) show(p *ui.Printer, findingsAbove []Finding, detail fixDetail) {
	style := ui.Yellow
	if f.Status == "" && len(f.Remaining) == 0 {
		style = ui.Green
	}
	p.Line(style, f.headline+".")
	f.showEdits(p, detail)
	for _, note := range f.Notes {
		p.Line(ui.Dim, "note: "+note)
	}
	// Without an edit, every finding remains, and listing them again would add nothing.
	if len(f.Remaining) > 0 && (len(f.Edits) > 0 || len(findingsAbove) == 0) {
		p.Line(ui.Bold, "What remains:")
		showFindings(p, f.Remaining)
	}
	if len(f.ManualSteps) > 0 {
		p.Line(ui.Bold, "Manual steps:")
		p.Steps(f.ManualSteps)
	}
	if f.PullRequest != nil {
		p.Line(ui.Plain, fmt.Sprintf("Pull request #%d has this version: %s", f.PullRequest.Number, f.PullRequest.URL))
	}
}

// showBelow prints the findings that the fix answers, and then the fix, which lists the findings that remain.
func (f *Fix) showBelow(p *ui.Printer, findings []Finding, detail fixDetail) {
	if len(f.Edits) > 0 {
		findings = slices.DeleteFunc(slices.Clone(findings), func(finding Finding) bool {
			return slices.Contains(f.Remaining, finding)
		})
	}
	showFindings(p, findings)
	f.show(p, findings, detail)
}

func (f *Fix) showEdits(p *ui.Printer, detail fixDetail) {
	edits := f.Edits
	lines := slices.Collect(strings.Lines(f.Diff))
	shownLines := lines
	if detail == shortFix {
		edits = firstN(edits, maxFixEdits)
		shownLines = firstN(lines, maxFixDiffLines)
	}
	for _, edit := range edits {
		p.Item(ui.Plain, edit.describe())
	}
	if omitted := len(f.Edits) - len(edits); omitted > 0 {
		p.Item(ui.Dim, "and "+text.Count(omitted, "more edit"))
	}
	if len(edits) > 0 && p.IsMarkdown() {
		p.Gap() // ends the list
	}
	if len(lines) > 0 {
		p.Diff(strings.Join(shownLines, ""))
	}
	if omitted := len(lines) - len(shownLines); omitted > 0 {
		p.Line(ui.Dim, "The diff has "+text.Count(omitted, "more line")+"; -o json has them all.")
	}
}

// fixGroup is the decisions for one chart whose fixes differ only in their files and clusters.
type fixGroup struct {
	name     string
	clusters []string
	findings []Finding
	fix      *Fix
}

func groupFixes(decisions []Decision) []*fixGroup {
	type groupKey struct{ repository, name, fix string }
	var groups []*fixGroup
	byKey := map[groupKey]*fixGroup{}
	for _, decision := range decisions {
		fix := decision.fixOrSuggestion()
		if fix == nil {
			continue
		}
		key := groupKey{repository: decision.Repository, name: decision.Name, fix: fix.mergeKey()}
		group := byKey[key]
		if group == nil {
			group = &fixGroup{name: decision.Name, fix: fix}
			byKey[key] = group
			groups = append(groups, group)
		}
		group.fix = group.fix.mergedWith(fix)
		group.clusters = lists.Set(append(group.clusters, decision.clusters()...))
		group.findings = append(group.findings, decision.blockingFindings(fix.Version)...)
	}
	return groups
}

// showFixes prints each decision's fix below the findings that it answers.
func showFixes(p *ui.Printer, decisions []Decision, detail fixDetail) {
	for _, group := range groupFixes(decisions) {
		p.Heading(ui.Bold, fmt.Sprintf("%s %s in %s", group.name, group.fix.Version, text.List(group.clusters, 8)))
		group.fix.showBelow(p, group.findings, detail)
	}
}

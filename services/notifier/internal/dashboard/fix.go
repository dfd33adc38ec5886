package dashboard

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// maxFixDiffLines is how many lines of one fix's diff a page shows.
const maxFixDiffLines = 200

// shownFix is an edit of the values, or the reason why there is none, as a page shows it.
type shownFix struct {
	*pawlv1.Fix
	Lines        []diffLine
	OmittedLines int
}

// newShownFix returns nil if there is no fix.
func newShownFix(fix *pawlv1.Fix) *shownFix {
	if fix == nil {
		return nil
	}
	lines := slices.Collect(strings.Lines(fix.GetDiff()))
	shown := min(len(lines), maxFixDiffLines)
	return &shownFix{Fix: fix, Lines: lists.Map(lines[:shown], newFixDiffLine), OmittedLines: len(lines) - shown}
}

// newFixDiffLine also knows the lines that name a file, which a diff of a rendered object does not have.
func newFixDiffLine(line string) diffLine {
	shown := newDiffLine(line)
	if strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") {
		shown.Class = diffLineClasses['@']
	}
	return shown
}

// IsProved reports whether the edit is more than a suggestion.
func (f *shownFix) IsProved() bool { return f.GetStatus() == pawlv1.FixStatus_FIX_STATUS_PROVED }

// Fix returns the latest round's fix for the chosen instance's chart, or nil.
func (p *releasePage) Fix() *shownFix { return newShownFix(p.Chosen.Decision.GetFix()) }

// ExtraFix returns the fix of a comparison, unless the page already shows the round's fix for that version.
func (p *releasePage) ExtraFix(c *pawlv1.Comparison) *shownFix {
	if c.GetFix().GetVersion() == p.Chosen.Decision.GetFix().GetVersion() {
		return nil
	}
	return newShownFix(c.GetFix())
}

package slack

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
)

// These limit what a message shows of a fix. The lengths are in bytes of markup.
const (
	maxFixSentence = 300
	maxFixItems    = 4
	maxDiffLines   = 16
	maxDiffLine    = 120
	maxDiffBytes   = 1200
	fixIsShortened = markup("\n… see `pawl explain` for the rest")
	codeBlockFence = markup("```")
	maxLineWithFix = maxSectionBytes - len(fixIsShortened)
)

// withFixes appends the first of an update's fixes to its line, as far as the line still fits in one section.
func withFixes(line markup, fixes []*pawlv1.PinFix) markup {
	if len(fixes) == 0 {
		return line
	}
	parts := fixParts(fixes[0].GetFix())
	var otherClusters []string
	for _, other := range fixes[1:] {
		otherClusters = union(otherClusters, affected.Clusters(other.GetReaches()))
	}
	if len(otherClusters) > 0 {
		clusters := plainList(affected.Clusters(fixes[0].GetReaches()), maxListedClusters)
		others := plainList(otherClusters, maxListedClusters)
		parts = append(parts, "That is for "+clusters+". For the pins of "+others+", see `pawl explain`.")
	}
	for _, part := range parts {
		if len(line)+len("\n")+len(part) > maxLineWithFix {
			return line + fixIsShortened
		}
		line += "\n" + part
	}
	return line
}

// fixParts returns the paragraphs that describe a fix, the most important first.
func fixParts(fix *pawlv1.Fix) []markup {
	parts := []markup{plainText(text.DescribeFix(fix)+".", maxFixSentence)}
	if ref := fix.GetPullRequest(); ref != nil {
		parts[0] += " See " + link(ref.GetUrl(), markup(fmt.Sprintf("pull request #%d", ref.GetNumber()))) + "."
	}
	if fix.GetDiff() != "" {
		parts = append(parts, codeBlock(fix.GetDiff()))
	} else {
		parts = append(parts, labelledItems("Edit", fix.GetEdits(), text.DescribeFixEdit)...)
	}
	// Without an edit, every finding remains, and the update's reason has named them.
	if len(fix.GetEdits()) > 0 {
		parts = append(parts, labelledItems("Remains", fix.GetRemaining(), describeFinding)...)
	}
	parts = append(parts, labelledItems("Manual step", fix.GetManualSteps(), strings.TrimSpace)...)
	return append(parts, labelledItems("Note", fix.GetNotes(), strings.TrimSpace)...)
}

func describeFinding(finding *pawlv1.Finding) string {
	return finding.GetCheck() + ": " + finding.GetMessage()
}

// labelledItems returns a line for each of the first few items, and a line that counts the rest.
func labelledItems[T any](label markup, items []T, describe func(T) string) []markup {
	var lines []markup
	for i, item := range items {
		if i == maxFixItems {
			return append(lines, markup(fmt.Sprintf("… and %d more", len(items)-i)))
		}
		lines = append(lines, label+": "+inlineCode(describe(item), maxFixSentence))
	}
	return lines
}

// codeBlock returns the start of a diff as preformatted text. It keeps the indentation, which matters in YAML.
func codeBlock(diff string) markup {
	block := codeBlockFence + "\n"
	shown := 0
	for line := range strings.Lines(diff) {
		if shown == maxDiffLines || len(block) > maxDiffBytes {
			block += "…\n"
			break
		}
		block += escape(text.Visible(line), maxDiffLine) + "\n"
		shown++
	}
	return block + codeBlockFence
}

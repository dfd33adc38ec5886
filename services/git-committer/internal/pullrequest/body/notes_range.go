package body

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// sizeNeeded estimates the size of a range that is shown in full.
func sizeNeeded(notes *pawlv1.NotesRange) int {
	const frameSize = 1000
	size := frameSize
	for _, version := range notes.GetVersions() {
		size += max(len(renderVersion(version, maxNotesSize)), minVersionSize)
	}
	return size
}

// shareOut divides room equally, except that no share is larger than its need, and the others get what it leaves.
func shareOut(room int, needs []int) []int {
	order := make([]int, len(needs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return needs[a] - needs[b] })
	shares := make([]int, len(needs))
	for done, i := range order {
		shares[i] = min(needs[i], room/(len(order)-done))
		room -= shares[i]
	}
	return shares
}

var breakingChange = regexp.MustCompile(`(?i)\bbreaking[ -]changes?\b|\[breaking]|\bbreaking:|\baction required\b`)

// deniedBreakingChange matches the sentences by which publishers say that nothing breaks.
var deniedBreakingChange = regexp.MustCompile(
	`(?i)\b(no|non|not an?|not any|without( any)?)[ -]breaking[ -]changes?\b|breaking changes\W+(none|n/a)\b`)

// renderRange returns a folded section of at most size bytes, or "" if not even one version fits.
func renderRange(name string, notes *pawlv1.NotesRange, size int) string {
	const closingLineSize = 120
	start := "<details><summary>" + rangeSummary(name, notes) + "</summary>\n\n"
	if notes.GetLink() != "" {
		start += "More at " + link(notes.GetLink()) + "\n\n"
	}
	const end = "</details>\n\n"
	room := size - len(start) - len(end) - closingLineSize
	versions := notes.GetVersions()
	needs := lists.Map(versions, func(v *pawlv1.VersionNotes) int { return len(renderVersion(v, maxNotesSize)) })
	count := 0
	for least := 0; count < len(versions); count++ {
		least += min(needs[count], minVersionSize)
		if least > room {
			break
		}
	}
	var content strings.Builder
	omitted := len(versions) - count
	for i, share := range shareOut(room, needs[:count]) {
		rendered := renderVersion(versions[i], share)
		if rendered == "" {
			omitted++
		}
		content.WriteString(rendered)
	}
	if content.Len() == 0 {
		return ""
	}
	if omitted > 0 {
		fmt.Fprintf(&content, "The notes of %s did not fit.\n\n", text.Count(omitted, "more version"))
	}
	if notes.GetIsPartial() {
		content.WriteString("The range may have more versions than Pawl reads.\n\n")
	}
	return start + content.String() + end
}

// rangeSummary says whose notes a section has. It is HTML, because forges read no Markdown in a summary.
func rangeSummary(name string, notes *pawlv1.NotesRange) string {
	const maxNamedVersions = 3
	code := func(s string) string {
		// html.EscapeString writes quotes as numbers, which would look like references to issues.
		s = strings.NewReplacer(`"`, "", "'", "", "`", "").Replace(text.Cut(s, 100))
		return "<code>" + html.EscapeString(sanitize.Line(s)) + "</code>"
	}
	summary := "Image " + code(name)
	switch notes.GetSubject() {
	case pawlv1.NotesSubject_NOTES_SUBJECT_CHART:
		summary = "Chart " + code(name)
	case pawlv1.NotesSubject_NOTES_SUBJECT_APPLICATION:
		summary = "Application in " + code(name)
	default:
	}
	if notes.GetFrom() != "" {
		summary += ", " + code(notes.GetFrom()) + " →"
	}
	summary += " " + code(notes.GetTo())
	if count := len(notes.GetVersions()); count > 1 {
		summary += ", " + text.Count(count, "version")
	}
	var breaking []string
	for _, version := range notes.GetVersions() {
		if breakingChange.MatchString(deniedBreakingChange.ReplaceAllString(version.GetText(), "")) {
			breaking = append(breaking, version.GetVersion())
		}
	}
	if len(breaking) > 0 {
		summary += ": <b>breaking changes</b> are mentioned in " + code(text.List(breaking, maxNamedVersions))
	}
	return summary
}

// renderVersion returns one version's notes in at most size bytes, or "" if not even their heading fits. It cuts the
// publisher's text and not the result, so that nothing in the result is left open.
func renderVersion(notes *pawlv1.VersionNotes, size int) string {
	const cutNotice = "The rest did not fit.\n\n"
	title := CodeSpan(notes.GetVersion(), 100)
	if address := notes.GetLink(); isPlainWebAddress(address) && !strings.ContainsAny(address, "()") {
		title = "[" + title + "](" + address + ")"
	}
	heading := "##### " + title + "\n\n"
	content := notes.GetText()
	rendered := heading + quoteMarkdown(content) + "\n"
	for len(rendered) > size {
		if content == "" {
			return ""
		}
		// Rewriting changes the size, so estimate how much fits, and try again. Each attempt is shorter.
		content = content[:min(len(content)*max(size, 0)/len(rendered), len(content)-1)]
		if lineEnd := strings.LastIndex(content, "\n"); lineEnd > len(content)/2 {
			content = content[:lineEnd]
		}
		content = strings.ToValidUTF8(content, "")
		rendered = heading + quoteMarkdown(content) + "\n" + cutNotice
	}
	return rendered
}

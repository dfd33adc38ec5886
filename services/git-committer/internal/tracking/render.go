package tracking

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

const (
	// maxBodySize keeps the page quick to load on the forges that would accept more.
	maxBodySize = 250_000
	// frameSize is kept free for the marker, the summary, the headings and the footer.
	frameSize = 4000
	// maxUnfoldedLines is the length above which a section is folded away.
	maxUnfoldedLines = 30
	// maxNamesShown is how many releases, and how many clusters, one line names.
	maxNamesShown = 4
	footer        = "\n---\n\nPawl rewrites this text when something changes. `pawl explain RELEASE` gives " +
		"a release's reasons in full. Once the issue is closed, Pawl leaves it closed and opens no other. " +
		"To turn it off, set `issue.enabled` to `false` in Pawl's configuration.\n"
)

// section is one part of the issue.
type section struct {
	title, advice string
	entries       []entry
	// isByReason lists the versions under each reason, and not the reasons under each version.
	isByReason bool
}

func (l *listing) sections() []section {
	all := []section{
		{title: "Blocked", entries: l.blocked, advice: "Pawl cannot take these versions safely. Each needs a person."},
		{
			title: "Quarantined", entries: l.quarantined,
			advice: "A rollback or a failed upgrade bars these versions. " +
				"`pawl approve --gate quarantine` or `pawl.dev/accept` lets one through.",
		},
		{title: "Waiting", entries: l.waiting, isByReason: true, advice: "These versions are allowed, and come later."},
		{
			title: "Declined", entries: l.declined, isByReason: true,
			advice: "Pawl proposes these versions again only if their pull request is open again.",
		},
		{title: "Held", entries: l.held, isByReason: true, advice: "A hold or a suspension stops these pins."},
		{title: "In error", entries: l.failed, isByReason: true, advice: "Pawl could not decide these pins."},
	}
	return slices.DeleteFunc(all, func(s section) bool { return len(s.entries) == 0 })
}

// render returns the text without its marker. With the marker, the text has at most limit bytes.
func (l *listing) render(limit int) string {
	sections := l.sections()
	if len(sections) == 0 {
		return "Nothing is blocked, waiting, quarantined or declined.\n" + footer
	}
	counts := lists.Map(sections, func(s section) string {
		return fmt.Sprintf("**%d** %s", s.countPins(), strings.ToLower(s.title))
	})
	page := "Pins with an update that is held back: " + strings.Join(counts, ", ") + ".\n"
	rows := lists.Map(sections, section.rows)
	budgets := shareOut(min(limit, maxBodySize)-frameSize, lists.Map(rows, sizeOf))
	for i, s := range sections {
		page += s.render(rows[i], budgets[i])
	}
	return page + footer
}

func (s section) countPins() int {
	return len(lists.Set(lists.Map(s.entries, func(e entry) string { return e.decision.GetId() })))
}

// shareOut divides a total evenly, and gives what a small need leaves over to the larger needs.
func shareOut(total int, needs []int) []int {
	order := make([]int, len(needs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(needs[a], needs[b]) })
	shares := make([]int, len(needs))
	for done, i := range order {
		shares[i] = min(needs[i], total/(len(needs)-done))
		total -= shares[i]
	}
	return shares
}

// row is one version of one chart or image, for all the pins that have the same details.
type row struct {
	// text is complete lines of Markdown. brief is the same without the details that may be left out.
	text, brief string
}

func sizeOf(rows []row) int {
	size := 0
	for _, r := range rows {
		size += len(r.text)
	}
	return size
}

// rows returns the section's rows in an order that does not depend on the order of the decisions.
func (s section) rows() []row {
	groups := map[string][]entry{}
	for _, e := range s.entries {
		subject := e.decision.GetName() + " " + e.version
		details := strings.Join(e.details, "\n")
		key := subject + "\n" + details
		if s.isByReason {
			key = details + "\n" + subject
		}
		groups[key] = append(groups[key], e)
	}
	var rows []row
	var lastDetails []string
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		details := groups[key][0].details
		line := "- " + describeVersion(groups[key]) + "\n"
		if !s.isByReason {
			rows = append(rows, row{text: line + bullets("  - ", details), brief: line})
			continue
		}
		line = "  " + line
		if !slices.Equal(details, lastDetails) {
			line = bullets("- ", details) + line
		}
		lastDetails = details
		rows = append(rows, row{text: line, brief: line})
	}
	return rows
}

func bullets(prefix string, lines []string) string {
	return strings.Join(lists.Map(lines, func(line string) string { return prefix + line + "\n" }), "")
}

// describeVersion names a version, and the releases and clusters of its entries. It leaves out the version in git,
// which the round's own commit may be about to change.
func describeVersion(entries []entry) string {
	var releases, clusters []string
	for _, e := range entries {
		for _, release := range e.decision.GetReleases() {
			releases = append(releases, strings.TrimPrefix(release.GetNamespace()+"/"+release.GetName(), "/"))
			if release.GetCluster() != "" {
				clusters = append(clusters, release.GetCluster())
			}
		}
	}
	line := "**" + name(strings.TrimSpace(entries[0].decision.GetName()+" "+entries[0].version)) + "**"
	if len(releases) > 0 {
		line += " for " + text.List(lists.Map(lists.Set(releases), name), maxNamesShown)
	}
	if len(clusters) > 0 {
		line += " in " + text.List(lists.Map(lists.Set(clusters), name), maxNamesShown)
	}
	return line
}

func (s section) render(rows []row, budget int) string {
	list := fitRows(rows, budget)
	if strings.Count(list, "\n") > maxUnfoldedLines {
		list = "<details><summary>" + text.Count(s.countPins(), "pin") + "</summary>\n\n" + list + "\n</details>\n"
	}
	return "\n### " + s.title + "\n\n" + s.advice + "\n\n" + list
}

// fitRows joins rows within a budget of bytes. It drops the details of the last rows before it drops any row.
func fitRows(rows []row, budget int) string {
	spare := budget
	for _, r := range rows {
		spare -= len(r.brief)
	}
	var list strings.Builder
	isShortened := false
	for i, r := range rows {
		if list.Len()+len(r.brief) > budget {
			return list.String() + fmt.Sprintf("\n%d more did not fit. `pawl plan` lists them all.\n", len(rows)-i)
		}
		detailSize := len(r.text) - len(r.brief)
		isShortened = isShortened || detailSize > max(spare, 0)
		if isShortened {
			list.WriteString(r.brief)
			continue
		}
		spare -= detailSize
		list.WriteString(r.text)
	}
	if isShortened {
		list.WriteString("\nNot all reasons fit. `pawl plan` lists them all.\n")
	}
	return list.String()
}

package report

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// PlanSummary is a plan that is short on a terminal. Everywhere else it is printed as the plan itself.
type PlanSummary struct{ *Plan }

// section is a part of a summary. The sections are printed in the order of their values.
type section int

const (
	dueSection section = iota
	personSection
	waitingSection
	// selectedSection has the other pins that a filter asks for by state or by name.
	selectedSection
	// unmovedSection has a line for each reason, and not for each chart or image.
	unmovedSection
	// foldedSection is only counted.
	foldedSection
)

var sectionTitles = map[section]string{
	dueSection:      "Due",
	personSection:   "Needs a person",
	waitingSection:  "Waiting",
	selectedSection: "Not moving",
}

// Show implements ui.Result.
func (s PlanSummary) Show(p *ui.Printer) {
	if !p.IsTerminal() || len(s.Decisions) == 0 {
		s.Plan.Show(p)
		return
	}
	sections := s.sections()
	scope := ""
	if s.filter != (matrix.Filter{}) {
		scope = "Of the selected pins: "
	}
	p.Line(ui.Bold, scope+headline(sections))
	if scope == "" && s.lacksPolicy() {
		p.Line(ui.Plain, "No pin has a policy. Run pawl init to write one, or try pawl plan --policy minor.")
	}
	s.showLateSources(p)
	var merged []Decision
	for shown := range unmovedSection {
		s.showSection(p, shown, sections[shown])
		merged = append(merged, lists.Map(sections[shown], decisionGroup.merged)...)
	}
	showUnansweredFindings(p, merged)
	showFixes(p, s.Decisions, shortFix)
	showUnmoved(p, sections[unmovedSection])
	s.showFoldedProblems(p)
	p.Gap()
	p.Line(ui.Bold, s.totals())
	p.Line(ui.Dim, "pawl plan --all shows every pin and every warning.")
}

// headline says how many rows the first three sections have. The totals count pins, so it also gives the number of
// pins wherever that differs.
func headline(sections map[section][]decisionGroup) string {
	sentence := func(groups []decisionGroup, none, one, several string) string {
		end := "."
		if pins := len(slices.Concat(groups...)); pins != len(groups) {
			end = fmt.Sprintf(" (%d pins).", pins)
		}
		switch len(groups) {
		case 0:
			return none
		case 1:
			return "1 " + one + end
		}
		return fmt.Sprint(len(groups), " ", several, end)
	}
	return strings.Join([]string{
		sentence(sections[dueSection], "No update is due.", "update is due", "updates are due"),
		sentence(sections[personSection], "", "needs a person", "need a person"),
		sentence(sections[waitingSection], "", "is waiting", "are waiting"),
	}, " ")
}

// decisionGroup is the decisions that say the same of one chart or image in the same releases, apart from their
// clusters and files.
type decisionGroup []Decision

// sections groups the decisions, and sorts each section's groups by urgency and then by name.
func (s PlanSummary) sections() map[section][]decisionGroup {
	type groupKey struct {
		section                             section
		kind, name, state, target, whatElse string
		releases                            string
	}
	stuck := s.selectedBy(matrix.Filter{State: string(matrix.Stuck)})
	sections := map[section][]decisionGroup{}
	indexes := map[groupKey]int{}
	names := s.clusterNames()
	for _, d := range s.Decisions {
		pin, isStuck := stuck[d.key()]
		if isStuck {
			d.Reason = pin.Reason()
		}
		_, target := d.displayVersions()
		key := groupKey{section: s.sectionOf(d, isStuck), kind: d.Kind, name: d.Name, state: d.State}
		key.target = target
		key.releases = strings.Join(d.releaseNames(), " ")
		key.whatElse = d.Source + " " + withoutPlaces(d.summaryNote(), names)
		if _, exists := indexes[key]; !exists {
			indexes[key] = len(sections[key.section])
			sections[key.section] = append(sections[key.section], nil)
		}
		group := &sections[key.section][indexes[key]]
		*group = append(*group, d)
	}
	for _, groups := range sections {
		slices.SortStableFunc(groups, func(a, b decisionGroup) int {
			urgency := slices.Index(stateOrder, b[0].state) - slices.Index(stateOrder, a[0].state)
			return cmp.Or(urgency, cmp.Compare(a[0].Name, b[0].Name), cmp.Compare(a[0].rowName(), b[0].rowName()))
		})
	}
	return sections
}

func (s PlanSummary) sectionOf(d Decision, isStuck bool) section {
	isQuiet := d.state == pawlv1.State_STATE_CURRENT || d.state == pawlv1.State_STATE_UNMANAGED
	isAskedFor := s.filter.State != "" || s.filter.Text != ""
	switch {
	case d.state == pawlv1.State_STATE_UPDATE:
		return dueSection
	case d.state == pawlv1.State_STATE_UNMANAGED && d.Kind == "image" && !isAskedFor:
		return foldedSection // If its release is unhealthy, the chart's row says so.
	case isStuck || d.Failure != "":
		return personSection
	case d.state == pawlv1.State_STATE_WAITING:
		return waitingSection
	case isAskedFor:
		return selectedSection
	case isQuiet:
		return foldedSection
	}
	return unmovedSection
}

// lacksPolicy reports whether some pins could be given a policy, and none has one.
func (s PlanSummary) lacksPolicy() bool {
	unmanaged := s.countInState(pawlv1.State_STATE_UNMANAGED)
	unmoved := s.countInState(pawlv1.State_STATE_FLOATING) + s.countInState(pawlv1.State_STATE_EXTERNAL)
	hasPolicy := slices.ContainsFunc(s.Decisions, func(d Decision) bool { return d.Policy != "" })
	return unmanaged > 0 && unmanaged+unmoved == len(s.Decisions) && !hasPolicy
}

// showUnmoved prints a line for each reason why Pawl leaves pins to something else, with the first few of their names.
func showUnmoved(p *ui.Printer, groups []decisionGroup) {
	const shownNames = 2
	var forms []string
	byForm := map[string][]Decision{}
	for _, group := range groups {
		form := group[0].State + " " + formOf(group[0].Reason)
		if byForm[form] == nil {
			forms = append(forms, form)
		}
		byForm[form] = append(byForm[form], group...)
	}
	if len(forms) > 0 {
		p.Heading(ui.Bold, "Not moved by Pawl")
	}
	for _, form := range forms {
		first := byForm[form][0]
		names := lists.Set(lists.Map(byForm[form], func(d Decision) string { return d.Name }))
		pins := fmt.Sprintf("%d %s", len(byForm[form]), first.State)
		p.Item(ui.Plain, fmt.Sprintf("%s (%s): %s", pins, text.List(names, shownNames), first.Reason))
	}
}

// showSection prints a row for each group. It leaves out the columns that are empty in every row.
func (s PlanSummary) showSection(p *ui.Printer, shown section, groups []decisionGroup) {
	header := []string{"STATE", "NAME", "CURRENT", "RUNNING", "TARGET", "LATEST", "CLUSTERS", "REASON"}
	rows := lists.Map(groups, func(group decisionGroup) ui.Row {
		d := group.merged()
		currents := lists.Map(group, func(member Decision) string {
			current, _ := member.displayVersions()
			return current
		})
		_, target := d.displayVersions()
		latest := d.Latest
		if latest == d.Target {
			latest = ""
		}
		note := d.summaryNote()
		if shown == personSection {
			note += " " + s.describePins(group)
		}
		row := ui.Row{Style: stateStyles[d.state], Cells: []string{
			d.State, d.rowName(), compactList(lists.Set(currents)), d.runningVersions(), target, latest,
			shortClusterList(d.clusters()), note,
		}}
		if d.Failure != "" {
			row.Style = ui.Red
		}
		return row
	})
	for column := len(header) - 1; column >= 0; column-- {
		if slices.ContainsFunc(rows, func(row ui.Row) bool { return row.Cells[column] != "" }) {
			continue
		}
		header = slices.Delete(header, column, column+1)
		for i := range rows {
			rows[i].Cells = slices.Delete(rows[i].Cells, column, column+1)
		}
	}
	p.TitledTable(sectionTitles[shown], header, rows)
}

// releaseNames returns the sorted, distinct names of the releases and workloads that the pin feeds.
func (d Decision) releaseNames() []string {
	return lists.Set(lists.Map(d.Releases, func(release PinnedRelease) string { return release.Name }))
}

// rowName returns the name of the chart or image, and those of its releases unless they would only repeat it.
func (d Decision) rowName() string {
	releases := compactList(d.releaseNames())
	if releases == "" || releases == path.Base(d.Name) {
		return d.Name
	}
	return d.Name + " (" + releases + ")"
}

// describePins says where a group's first pin is, and how many more the group has.
func (s PlanSummary) describePins(group decisionGroup) string {
	first := s.formatLocation(group[0].Repository, group[0].Location)
	if len(group) == 1 {
		return "[" + first + "]"
	}
	return fmt.Sprintf("[%s and %s]", first, text.Count(len(group)-1, "more pin"))
}

// shortClusterList names as many clusters as fit a narrow column, and counts the rest.
func shortClusterList(clusters []string) string {
	const width = 36
	for shown := min(len(clusters), width); ; shown-- {
		list := strings.Join(clusters[:shown], ",")
		if shown < len(clusters) {
			list += fmt.Sprintf(",+%d", len(clusters)-shown)
		}
		if len(list) <= width || shown <= 1 {
			return list
		}
	}
}

// merged returns the group's first decision, with the releases and the findings of them all.
func (g decisionGroup) merged() Decision {
	merged := g[0]
	merged.Releases = nil
	merged.Findings = nil
	for _, d := range g {
		merged.Releases = append(merged.Releases, d.Releases...)
		merged.Findings = append(merged.Findings, d.Findings...)
	}
	return merged
}

// maxDoubtsLength limits what a row says of why its update is unverified.
const maxDoubtsLength = 200

// usualReason matches the reason that nearly every update starts with.
var usualReason = regexp.MustCompile(`^the newest that policy [^;]+ allows(; |$)`)

// summaryNote returns the decision's reason without what goes without saying, and why a release is not healthy.
func (d Decision) summaryNote() string {
	note := usualReason.ReplaceAllString(d.Reason, "")
	// An update may have many causes of doubt. A blocked pin keeps them all, since a person has to act on them.
	isMoving := d.state == pawlv1.State_STATE_UPDATE || d.state == pawlv1.State_STATE_WAITING
	if before, doubts, isUnverified := strings.Cut(note, "unverified: "); isUnverified && isMoving {
		doubts, stuckBehind, isStuck := strings.Cut(doubts, "; stuck")
		note = before + "unverified: " + text.Cut(doubts, maxDoubtsLength)
		if isStuck {
			note += "; stuck" + stuckBehind
		}
	}
	for _, release := range d.Releases {
		isUnhealthy := release.Health != "" && release.Health != "healthy"
		if isUnhealthy && release.HealthReason != "" && !strings.Contains(note, release.HealthReason) {
			return strings.TrimPrefix(note+"; "+release.Health+": "+release.HealthReason, "; ")
		}
	}
	return note
}

// clusterNames returns the set of the plan's clusters, including those that a filter leaves out.
func (p *Plan) clusterNames() map[string]bool {
	names := map[string]bool{}
	for _, repository := range p.Repositories {
		for _, cluster := range repository.layout.GetClusters() {
			names[cluster.GetName()] = true
		}
	}
	return names
}

var (
	fileAndLinePattern = regexp.MustCompile(`[^\s(]+\.(ya?ml|json|env):\d+`)
	namePattern        = regexp.MustCompile(`[\w-]+(\.[\w-]+)*`)
)

// withoutPlaces blanks the locations and the names of clusters in a message.
func withoutPlaces(message string, clusters map[string]bool) string {
	message = fileAndLinePattern.ReplaceAllString(message, "_")
	return namePattern.ReplaceAllStringFunc(message, func(word string) string {
		if clusters[word] {
			return "_"
		}
		return word
	})
}

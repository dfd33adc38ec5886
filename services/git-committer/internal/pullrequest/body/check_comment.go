package body

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/checkresult"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const (
	// maxCheckCommentSize keeps a comment readable on a forge that would take a longer one.
	maxCheckCommentSize = 60_000
	maxCheckedClusters  = 8
	// No list takes more than one part in checkListShare of a comment, so that all the lists fit.
	checkListShare = 8
)

// checkComment has the parts of the comment that says what a pull request does to each cluster.
type checkComment struct {
	result   *pawlv1.HeadCheckResult
	releases []*sharedComparison
	// Each of these is a list in the comment.
	warnings, blocking, unseen, other checkLines
}

// sharedComparison is a comparison, and all the clusters that have the same one.
type sharedComparison struct {
	*pawlv1.Comparison
	clusters []string
}

// RenderCheckComment returns the comment for the result of a check, in at most limit bytes. commit may be "".
// The verdict and the lists come before the first diff, so a long result loses only diffs.
func RenderCheckComment(commit string, result *pawlv1.HeadCheckResult, limit int) string {
	c := newCheckComment(result)
	p := &page{capacity: min(limit, maxCheckCommentSize)}
	p.add("### Pawl check: " + c.verdict() + "\n\n" + c.summary(commit) + "\n")
	if conflict := result.GetConflict(); conflict != "" {
		p.add("\nPawl compared the branch with the commit that it started from, and not with the base branch's tip: " +
			CodeSpan(conflict, maxCheckedLength) + "\n")
	}
	p.addRows("\n**May lose data**\n\n", c.warnings.rows(), checkListShare)
	p.addRows("\n**Fails**\n\n", c.blocking.rows(), checkListShare)
	p.addRows("\n**Pawl cannot see through these changes**\n\n", c.unseen.rows(), checkListShare)
	p.addRows("\n| Release | Version | Preflight | Clusters |\n|---|---|---|---|\n",
		lists.Map(c.releases, (*sharedComparison).row), checkListShare)
	p.addRows("\n| Manifest | Change | Clusters | Note |\n|---|---|---|---|\n",
		lists.Map(result.GetManifests().GetChanges(), manifestRow), checkListShare)
	p.addRows("\n**Notes**\n\n", c.other.rows(), checkListShare)
	c.addDiffs(p)
	return p.String()
}

func newCheckComment(result *pawlv1.HeadCheckResult) *checkComment {
	c := &checkComment{result: result}
	quote := func(message string) string { return CodeSpan(message, maxCheckedLength) }
	for _, warning := range checkresult.Warnings(result) {
		for _, cluster := range warning.Clusters {
			c.warnings.add(quote(warning.Message), cluster)
		}
	}
	if result.GetError() != "" {
		c.blocking.add(quote(result.GetError()), "")
	}
	for _, found := range result.GetProblems() {
		if found.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR {
			c.blocking.add(quote(problem.String(found)), "")
		} else {
			c.other.add(quote(problem.String(found)), "")
		}
	}
	for _, unseen := range result.GetManifests().GetUnseen() {
		c.unseen.add(quote(problem.String(unseen)), "")
	}
	if files := result.GetManifests().GetUnusedFiles(); len(files) > 0 {
		c.other.add("No cluster gets these changed files: "+codeList(files, maxCheckedClusters), "")
	}
	c.addReleases()
	return c
}

func (c *checkComment) addReleases() {
	byKey := map[string]*sharedComparison{}
	for _, comparison := range c.result.GetComparisons() {
		key := checkresult.MergeKey(comparison)
		if byKey[key] == nil {
			byKey[key] = &sharedComparison{Comparison: comparison}
			c.releases = append(c.releases, byKey[key])
		}
		cluster := comparison.GetRelease().GetCluster()
		byKey[key].clusters = append(byKey[key].clusters, cluster)
		if comparison.GetTo() != "" {
			addComparison(&c.blocking, &c.other, comparison)
			continue
		}
		// The findings of a removal are among the warnings.
		name := CodeSpan(checkresult.ReleaseName(comparison), maxCheckedLength)
		for _, reason := range append([]string{comparison.GetKept()}, comparison.GetUnverified()...) {
			if reason != "" {
				c.other.add(name+": "+CodeSpan(reason, maxCheckedLength), cluster)
			}
		}
	}
}

func (c *checkComment) verdict() string {
	isUnverified := func(s *sharedComparison) bool {
		isSkipped := s.GetTo() != "" && s.GetPreflight() == pawlv1.Preflight_PREFLIGHT_SKIPPED
		return isSkipped || len(s.GetUnverified()) > 0
	}
	switch {
	case c.result.GetError() != "":
		return "not checked"
	case len(c.blocking.lines) > 0:
		return "fails"
	case len(c.warnings.lines) > 0:
		return "may lose data"
	case len(c.result.GetManifests().GetRemovedClusters()) > 0:
		return "removes a cluster"
	case len(c.unseen.lines) > 0, len(c.result.GetProblems()) > 0, slices.ContainsFunc(c.releases, isUnverified):
		return "not fully checked"
	case len(c.releases) == 0 && checkresult.DescribeManifests(c.result.GetManifests()) == "":
		return "no effect on any cluster"
	}
	return "passes"
}

func (c *checkComment) summary(commit string) string {
	subject := "This pull request"
	if commit != "" {
		subject = "Commit " + CodeSpan(text.ShortHash(commit), maxCheckedLength)
	}
	var parts []string
	if count := len(c.result.GetComparisons()); count > 0 {
		parts = append(parts, text.Count(count, "release")+" affected")
	}
	manifests := c.result.GetManifests()
	// Clusters' names are untrusted, so they are quoted apart from the counts.
	counted := &pawlv1.ManifestChanges{
		Changes:        manifests.GetChanges(),
		OmittedChanges: manifests.GetOmittedChanges(),
		Unseen:         manifests.GetUnseen(),
	}
	if counts := checkresult.DescribeManifests(counted); counts != "" {
		parts = append(parts, counts)
	}
	if added := manifests.GetAddedClusters(); len(added) > 0 {
		parts = append(parts, "adds "+text.Count(len(added), "cluster")+" ("+codeList(added, maxCheckedClusters)+")")
	}
	if gone := manifests.GetRemovedClusters(); len(gone) > 0 {
		parts = append(parts, "removes "+text.Count(len(gone), "cluster")+" ("+codeList(gone, maxCheckedClusters)+")")
	}
	switch {
	case len(parts) > 0:
		return subject + ": " + strings.Join(parts, ", ") + "."
	case c.result.GetError() != "", len(c.result.GetProblems()) > 0:
		return subject + " could not be compared in full."
	}
	return subject + " changes no release and no manifest."
}

func (s *sharedComparison) row() string {
	verdict := text.Word(s.GetPreflight(), "PREFLIGHT_")
	if s.GetError() != "" {
		verdict = "no verdict"
	}
	return fmt.Sprintf("| %s | %s | %s | %s |\n",
		CodeSpan(checkresult.ReleaseName(s.Comparison), maxCheckedLength),
		CodeSpan(checkresult.DescribeVersions(s.GetFrom(), s.GetTo(), s.GetKept()), maxCheckedLength),
		verdict,
		codeList(s.clusters, maxCheckedClusters))
}

func manifestRow(change *pawlv1.ManifestChange) string {
	return fmt.Sprintf("| %s | %s | %s | %s |\n",
		CodeSpan(checkresult.ObjectName(change.GetDiff()), maxCheckedLength),
		checkresult.ChangeWord(change.GetDiff()),
		codeList(change.GetClusters(), maxCheckedClusters),
		CodeSpan(change.GetNote(), maxCheckedLength))
}

// addDiffs gives each section an equal share of the room, and passes on what a short section does not need.
func (c *checkComment) addDiffs(p *page) {
	const closingLineSize, minSectionSize = 150, 1500
	sections := c.diffSections()
	omitted := 0
	for i, section := range sections {
		room := p.remaining() - closingLineSize
		share := max(room/(len(sections)-i), min(room, minSectionSize))
		if share <= 0 || !p.addDetails(section, share) {
			omitted++
		}
	}
	if omitted > 0 {
		p.add("\n" + text.Count(omitted, "more diff") + " did not fit. `pawl check` prints them all.\n")
	}
}

// diffSections returns the rendered diffs of each release, and then the manifests' diffs for each set of clusters.
func (c *checkComment) diffSections() []details {
	var sections []details
	for _, release := range c.releases {
		name := checkresult.ReleaseName(release.Comparison)
		sections = appendDiffs(sections, "Rendered chart of "+summaryText(name), release.clusters, release.GetDiffs())
	}
	var groups [][]string
	diffs := map[string][]*pawlv1.ResourceDiff{}
	for _, change := range c.result.GetManifests().GetChanges() {
		key := text.HashID(change.GetClusters()...)
		if diffs[key] == nil {
			groups = append(groups, change.GetClusters())
		}
		diffs[key] = append(diffs[key], change.GetDiff())
	}
	for _, clusters := range groups {
		sections = appendDiffs(sections, "Manifests", clusters, diffs[text.HashID(clusters...)])
	}
	return sections
}

func appendDiffs(sections []details, title string, clusters []string, diffs []*pawlv1.ResourceDiff) []details {
	var content strings.Builder
	for _, diff := range diffs {
		if diff.GetText() != "" {
			name := text.Line(checkresult.ObjectName(diff))
			fmt.Fprintf(&content, "@@ %s (%s) @@\n%s", name, checkresult.ChangeWord(diff), diff.GetText())
		}
	}
	if content.Len() == 0 {
		return sections
	}
	return append(sections, details{
		summary:  title + " in " + summaryText(text.List(clusters, maxCheckedClusters)),
		caption:  text.Count(len(diffs), "object") + ":",
		language: "diff",
		content:  content.String(),
	})
}

// summaryText keeps only the characters of a name that mean nothing in HTML, in Markdown or to a forge.
func summaryText(name string) string {
	const maxLength = 200
	plain := strings.Map(func(r rune) rune {
		isAlphanumeric := ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') || ('0' <= r && r <= '9')
		if isAlphanumeric || strings.ContainsRune(" ,./-", r) {
			return r
		}
		return '?'
	}, text.Cut(name, maxLength))
	return "<code>" + cmp.Or(plain, "?") + "</code>"
}

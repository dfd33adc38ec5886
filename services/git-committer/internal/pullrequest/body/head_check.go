package body

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/checkresult"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const (
	headCheckStart = "<!-- pawl:check -->\n"
	// maxHeadCheckSize fits in the room that every forge has above its forge.Forge.BodyLimit.
	maxHeadCheckSize = 5000
	maxCheckedLength = 400
)

// headCheckPattern matches the section at the start of a text. A person's edit may have turned its line ends into CRLF.
var headCheckPattern = regexp.MustCompile(`^<!-- pawl:check -->\r?\n(>.*\n)*\s*`)

// RenderHeadCheck returns the section that says what the preflight of a commit has found. Each of its lines is quoted,
// which is how WithHeadCheck finds its end.
func RenderHeadCheck(commit string, result *pawlv1.HeadCheckResult) string {
	var blocking, other checkLines
	if result.GetError() != "" {
		blocking.add(CodeSpan(result.GetError(), maxCheckedLength), "")
	}
	for _, found := range result.GetProblems() {
		blocking.add(CodeSpan(problem.String(found), maxCheckedLength), "")
	}
	for _, comparison := range result.GetComparisons() {
		addComparison(&blocking, &other, comparison)
	}

	name := CodeSpan(text.ShortHash(commit), maxCheckedLength)
	p := &page{capacity: maxHeadCheckSize}
	if len(blocking.lines) == 0 {
		releases := text.Count(len(result.GetComparisons()), "release")
		p.add(fmt.Sprintf("**Commit %s passes preflight.** It changes %s.\n", name, releases))
	} else {
		p.add(fmt.Sprintf("**Commit %s does not pass preflight.**\n", name))
	}
	p.addRows("\nStill to mend:\n", blocking.rows(), 2)
	p.addRows("\nThese do not block:\n", other.rows(), 4)

	section := headCheckStart
	for line := range strings.Lines(p.String()) {
		section += strings.TrimSpace("> "+line) + "\n"
	}
	return section + "\n"
}

func addComparison(blocking, other *checkLines, comparison *pawlv1.Comparison) {
	release := comparison.GetRelease()
	add := func(lines *checkLines, kind, message string) {
		name := CodeSpan(release.GetNamespace()+"/"+release.GetName(), maxCheckedLength)
		line := fmt.Sprintf("%s: **%s** %s", name, kind, CodeSpan(message, maxCheckedLength))
		lines.add(strings.TrimSpace(line), release.GetCluster())
	}
	switch {
	case comparison.GetError() != "":
		add(blocking, "error", comparison.GetError())
	case comparison.GetTo() == "":
		add(other, checkresult.DescribeVersions(comparison.GetFrom(), "", comparison.GetKept()), "")
	case comparison.GetPreflight() == pawlv1.Preflight_PREFLIGHT_SKIPPED:
		add(other, "preflight is off", "")
	}
	for _, finding := range comparison.GetFindings() {
		lines := other
		if finding.GetBlocking() {
			lines = blocking
		}
		add(lines, finding.GetCheck(), strings.TrimPrefix(finding.GetPath()+": "+finding.GetMessage(), ": "))
	}
	unverified := other
	if comparison.GetRefused() && !slices.ContainsFunc(comparison.GetFindings(), (*pawlv1.Finding).GetBlocking) {
		unverified = blocking
	}
	for _, reason := range comparison.GetUnverified() {
		add(unverified, "unverified", reason)
	}
}

// checkLines has each line once, with the clusters that have it.
type checkLines struct {
	lines    []string
	clusters map[string][]string
}

// add adds a line. cluster is "" for a line that is about no cluster.
func (c *checkLines) add(line, cluster string) {
	if c.clusters == nil {
		c.clusters = map[string][]string{}
	}
	if c.clusters[line] == nil {
		c.lines = append(c.lines, line)
	}
	c.clusters[line] = append(c.clusters[line], cluster)
}

func (c *checkLines) rows() []string {
	const maxClusters = 5
	return lists.Map(c.lines, func(line string) string {
		clusters := codeList(lists.Set(c.clusters[line]), maxClusters)
		return strings.TrimSuffix("- "+line+" in "+clusters, " in ") + "\n"
	})
}

// WithHeadCheck returns body with its marker replaced, and with a section from RenderHeadCheck after the marker and any
// warning, in place of any earlier such section. The rest of the body stays as it is, with whatever people have added.
func WithHeadCheck(body string, marker *pawlv1.Marker, section string) string {
	warning, body := warningSection.cut(body)
	before := ""
	after := body
	if match := markerPattern.FindStringIndex(body); match != nil {
		before = body[:match[0]]
		after = body[match[1]:]
	}
	return formatMarker(marker) + warning + section + before + headCheckPattern.ReplaceAllString(after, "")
}

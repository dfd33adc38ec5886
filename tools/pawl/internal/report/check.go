package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/checkresult"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Checked is the result of pawl check.
type Checked struct {
	// Base is the commit that the repository was compared with.
	Base string `json:"base"`
	*Diff
	// Problems lists only the problems that the base commit did not have.
	Problems []Problem `json:"problems"`
	ManifestChanges
	// Warnings lists the ways in which the change may lose data by removing something.
	Warnings []checkresult.Warning `json:"warnings"`

	// manifestsSummary is empty if no manifest differs, and no change is unseen.
	manifestsSummary string
	// isStrict makes an unverified release, or a change that Pawl cannot see through, a failure.
	isStrict bool
}

// NewChecked returns the result for what a check has found. If isStrict is true, whatever is not verified is a failure.
func NewChecked(base string, found *pawlv1.HeadCheckResult, isStrict bool) *Checked {
	c := &Checked{
		Base:             base,
		Diff:             NewDiff(),
		Problems:         nonNil(lists.Map(found.GetProblems(), newProblem)),
		ManifestChanges:  newManifestChanges(found.GetManifests()),
		Warnings:         checkresult.Warnings(found),
		manifestsSummary: checkresult.DescribeManifests(found.GetManifests()),
		isStrict:         isStrict,
	}
	for _, comparison := range found.GetComparisons() {
		c.Add(comparison)
	}
	return c
}

// Failure returns an error if the change should not be merged.
func (c *Checked) Failure() error {
	errs := []error{c.Diff.Failure()}
	rejected := 0
	for _, comparison := range c.Comparisons {
		failsStrictCheck := c.isStrict && comparison.Preflight == verdictUnverified
		if comparison.isRefused || failsStrictCheck {
			rejected += len(comparison.Clusters)
		}
	}
	if rejected > 0 {
		errs = append(errs, fmt.Errorf("%s did not pass preflight", text.Count(rejected, "release")))
	}
	if i := slices.IndexFunc(c.Problems, Problem.isError); i >= 0 {
		errs = append(errs, fmt.Errorf("there is a new error at %s", c.Problems[i].fileAndLine()))
	}
	if c.isStrict && len(c.Unseen) > 0 {
		errs = append(errs, fmt.Errorf("the effect of the change at %s is not known", c.Unseen[0].fileAndLine()))
	}
	return errors.Join(errs...)
}

// Show implements ui.Result.
func (c *Checked) Show(p *ui.Printer) {
	const maxProblems = 30
	p.Heading(ui.Bold, c.summary())
	if len(c.Comparisons) > 0 && c.manifestsSummary != "" {
		p.Line(ui.Plain, "Also "+c.manifestsSummary)
	}
	if len(c.Comparisons) == 0 && len(c.Problems) == 0 && c.manifestsSummary == "" {
		p.Line(ui.Plain, "No manifest differs either.")
	}
	if len(c.Warnings) > 0 {
		p.Heading(ui.Red, "This change may lose data:")
		showItems(p, ui.Red, lists.Map(c.Warnings, func(warning checkresult.Warning) string {
			return "in " + text.List(warning.Clusters, maxListedClusters) + ", " + warning.Message
		}))
	}
	showProblems(p, firstN(c.Problems, maxProblems), Problem.describe)
	c.showUnseen(p)
	c.showList(p)
	c.showBefore(p, lists.Map(c.Manifests, func(m Manifest) func(*ui.Printer) { return m.showDiff }))
}

// summaryWithoutReleases says that nothing differs only if no manifest differs and no build is in doubt.
func (c *Checked) summaryWithoutReleases(base string) string {
	var parts []string
	if len(c.Problems) > 0 {
		parts = append(parts, text.Count(len(c.Problems), "new problem"))
	}
	if c.manifestsSummary != "" {
		parts = append(parts, c.manifestsSummary)
	}
	if len(parts) == 0 {
		return "Pawl preflight: no release differs from " + base
	}
	return "Pawl check against " + base + ": " + strings.Join(parts, ", ")
}

// summary counts the releases by verdict, the most urgent verdict first.
func (c *Checked) summary() string {
	total := 0
	byVerdict := map[string]int{}
	for _, comparison := range c.Comparisons {
		total += len(comparison.Clusters)
		byVerdict[comparison.Preflight] += len(comparison.Clusters)
	}
	base := text.ShortHash(c.Base)
	if total == 0 {
		return c.summaryWithoutReleases(base)
	}
	var counts []string
	for _, verdict := range slices.Backward(verdictsByUrgency) {
		if count := byVerdict[verdict]; count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, cmp.Or(verdict, "with no verdict")))
		}
	}
	releases := text.Count(total, "release")
	return fmt.Sprintf("Pawl preflight of %s against %s: %s", releases, base, strings.Join(counts, ", "))
}

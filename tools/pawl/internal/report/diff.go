package report

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/checkresult"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// The values of Comparison.Preflight.
const (
	verdictSkipped    = "skipped"
	verdictPassed     = "passed"
	verdictUnverified = "unverified"
	verdictFailed     = "failed"
	// noVerdict means that the release could not be compared.
	noVerdict = ""
)

// verdictsByUrgency lists the verdicts from the least urgent to the most urgent.
var verdictsByUrgency = []string{verdictSkipped, verdictPassed, verdictUnverified, noVerdict, verdictFailed}

var verdictStyles = map[string]ui.Style{verdictPassed: ui.Green, verdictUnverified: ui.Yellow, verdictFailed: ui.Red}

// Diff is the result of pawl diff.
type Diff struct {
	Comparisons []*Comparison `json:"comparisons"`

	byMergeKey map[string]*Comparison
}

// Comparison is the preflight of one release, in all the clusters where it has the same result.
type Comparison struct {
	Clusters  []string `json:"clusters"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Chart     string   `json:"chart"`
	// From is empty for a new release, and To is empty for a removed release.
	From       string    `json:"from"`
	To         string    `json:"to"`
	Preflight  string    `json:"preflight,omitempty"`
	Error      string    `json:"error,omitempty"`
	Findings   []Finding `json:"findings"`
	Unverified []string  `json:"unverified"`
	// Kept says why a removed release stays in its clusters, or may stay.
	Kept string `json:"kept,omitempty"`
	// Resources has the diffs of the first cluster. Those of the other clusters can differ only in context lines.
	Resources []Resource `json:"resources"`
	// FixResult has the edits for all the clusters.
	FixResult

	// isRefused is true if the preflight's result would block the update.
	isRefused bool
}

// Resource is the difference in one rendered object.
type Resource struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Change    string `json:"change"`
	Diff      string `json:"diff"`
}

// NewDiff returns an empty result.
func NewDiff() *Diff {
	return &Diff{Comparisons: []*Comparison{}, byMergeKey: map[string]*Comparison{}}
}

// Add adds the comparison of a release in one cluster. It is merged with any equal comparison from another cluster.
func (d *Diff) Add(comparison *pawlv1.Comparison) {
	key := mergeKey(comparison)
	merged := d.byMergeKey[key]
	if merged == nil {
		merged = newComparison(comparison)
		d.byMergeKey[key] = merged
		d.Comparisons = append(d.Comparisons, merged)
	}
	merged.Clusters = append(merged.Clusters, comparison.GetRelease().GetCluster())
	merged.Findings = append(merged.Findings, lists.Map(comparison.GetFindings(), newFinding)...)
	merged.FixResult = merged.mergedWith(newFixResult(comparison.GetFix()))
	merged.Unverified = nonNil(lists.Set(slices.Concat(merged.Unverified, comparison.GetUnverified())))
}

// mergeKey returns a key that is equal for comparisons that are shown as one.
func mergeKey(comparison *pawlv1.Comparison) string {
	return checkresult.MergeKey(comparison) + newFixResult(comparison.GetFix()).fixOrSuggestion().mergeKey()
}

// newComparison converts the fields that merged comparisons have in common.
func newComparison(comparison *pawlv1.Comparison) *Comparison {
	verdict := noVerdict
	if comparison.GetError() == "" {
		verdict = text.Word(comparison.GetPreflight(), "PREFLIGHT_")
	}
	release := comparison.GetRelease()
	return &Comparison{
		Namespace: release.GetNamespace(),
		Name:      release.GetName(),
		Chart:     release.GetChart(),
		From:      comparison.GetFrom(),
		To:        comparison.GetTo(),
		Preflight: verdict,
		Error:     comparison.GetError(),
		Kept:      comparison.GetKept(),
		Findings:  []Finding{},
		Resources: lists.Map(comparison.GetDiffs(), newResource),
		FixResult: newFixResult(comparison.GetFix()),
		isRefused: comparison.GetRefused(),
	}
}

func newResource(diff *pawlv1.ResourceDiff) Resource {
	return Resource{
		Kind:      diff.GetKind(),
		Namespace: diff.GetNamespace(),
		Name:      diff.GetName(),
		Change:    text.Word(diff.GetChange(), "RESOURCE_CHANGE_"),
		Diff:      diff.GetText(),
	}
}

// Failure returns an error if any release could not be compared.
func (d *Diff) Failure() error {
	var errs []error
	for _, c := range d.Comparisons {
		if c.Error != "" {
			errs = append(errs, fmt.Errorf("%s in %s: %s", c.Name, text.List(c.Clusters, 3), c.Error))
		}
	}
	return errors.Join(errs...)
}

// Show implements ui.Result.
func (d *Diff) Show(p *ui.Printer) { d.showBefore(p, nil) }

// showBefore prints the comparisons, the most urgent first, and then some further sections. Markdown has a size limit,
// so there all the verdicts come before the first diff.
func (d *Diff) showBefore(p *ui.Printer, further []func(*ui.Printer)) {
	omitted := 0
	showSection := func(section func(*ui.Printer)) {
		if !p.ShowIfFits(section) {
			omitted++
		}
	}
	comparisons := slices.Clone(d.Comparisons)
	slices.SortStableFunc(comparisons, func(a, b *Comparison) int { return b.urgency() - a.urgency() })
	for _, c := range comparisons {
		showSection(c.showVerdict)
		if fix := c.fixOrSuggestion(); fix != nil {
			showSection(func(p *ui.Printer) { fix.show(p, c.Findings, wholeFix) })
		}
		if c.Preflight == verdictPassed && len(c.Resources) == 0 {
			showSection(func(p *ui.Printer) { p.Line(ui.Plain, "No resource changes.") })
		}
		if !p.IsMarkdown() {
			c.showResources(p)
		}
	}
	if p.IsMarkdown() {
		for _, c := range comparisons {
			showSection(c.showResources)
		}
	}
	for _, section := range further {
		showSection(section)
	}
	if omitted > 0 {
		p.Gap()
		p.Line(ui.Plain, text.Count(omitted, "section")+" did not fit; the table and JSON formats have everything.")
	}
}

func (c *Comparison) urgency() int { return slices.Index(verdictsByUrgency, c.Preflight) }

func (c *Comparison) title() string {
	versions := checkresult.DescribeVersions(c.From, c.To, c.Kept)
	return fmt.Sprintf("%s/%s %s in %s", c.Namespace, c.Name, versions, text.List(c.Clusters, maxListedClusters))
}

func (c *Comparison) showVerdict(p *ui.Printer) {
	const maxReasons = 10
	if c.Error != "" {
		p.Heading(ui.Red, c.title()+": no verdict")
		p.Line(ui.Red, c.Error)
		return
	}
	p.Heading(verdictStyles[c.Preflight], c.title()+": preflight "+c.Preflight)
	if c.Kept != "" {
		p.Line(ui.Plain, c.Kept)
	}
	showFindings(p, c.Findings)
	for _, reason := range firstN(c.Unverified, maxReasons) {
		p.Line(ui.Yellow, "unverified: "+reason)
	}
}

func (c *Comparison) showResources(p *ui.Printer) {
	if len(c.Resources) == 0 {
		return
	}
	p.Collapsible(c.title()+": "+text.Count(len(c.Resources), "resource"), func() {
		for _, r := range c.Resources {
			p.Gap()
			p.Line(ui.Bold, fmt.Sprintf("%s %s (%s)", r.Kind, path.Join(r.Namespace, r.Name), r.Change))
			p.Diff(r.Diff)
		}
	})
}

package report

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Comparisons is the result of pawl diff.
type Comparisons struct {
	Comparisons []*Comparison `json:"comparisons"`

	bySignature map[string]*Comparison
}

// Comparison is one release's preflight, in the clusters where it comes out the same.
type Comparison struct {
	Clusters  []string `json:"clusters"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Chart     string   `json:"chart"`
	// From is empty for a release that is new, and To for one that is removed.
	From       string    `json:"from"`
	To         string    `json:"to"`
	Preflight  string    `json:"preflight,omitempty"`
	Error      string    `json:"error,omitempty"`
	Findings   []Finding `json:"findings"`
	Unverified []string  `json:"unverified"`
	// Resources has the unchanged lines as the first cluster has them.
	Resources []Resource `json:"resources"`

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

// NewComparisons returns an empty result.
func NewComparisons() *Comparisons {
	return &Comparisons{Comparisons: []*Comparison{}, bySignature: map[string]*Comparison{}}
}

// signature leaves out the cluster, places, and a diff's unchanged lines.
func signature(c *pawlv1.Comparison) string {
	parts := []string{c.GetRelease().GetNamespace(), c.GetRelease().GetName(), c.GetFrom(), c.GetTo(), c.GetError(), fmt.Sprint(c.GetPreflight(), c.GetRefused())}
	for _, f := range c.GetFindings() {
		parts = append(parts, f.GetCheck(), f.GetPath(), f.GetMessage())
	}
	for _, diff := range c.GetDiffs() {
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(diff.GetText())), func(line string) bool { return line[0] != '+' && line[0] != '-' })
		parts = append(append(parts, diff.GetKind(), diff.GetNamespace(), diff.GetName()), lines...)
	}
	return strings.Join(parts, "\x00")
}

// Add adds one cluster's.
func (all *Comparisons) Add(c *pawlv1.Comparison) {
	release := c.GetRelease()
	key := signature(c)
	folded := all.bySignature[key]
	if folded == nil {
		folded = &Comparison{
			Namespace: release.GetNamespace(), Name: release.GetName(), Chart: release.GetChart(), From: c.GetFrom(), To: c.GetTo(),
			Error: c.GetError(), Findings: []Finding{}, isRefused: c.GetRefused(),
			Resources: lists.Map(c.GetDiffs(), func(d *pawlv1.ResourceDiff) Resource {
				return Resource{d.GetKind(), d.GetNamespace(), d.GetName(), text.Word(d.GetChange(), "RESOURCE_CHANGE_"), d.GetText()}
			}),
		}
		if c.GetError() == "" {
			folded.Preflight = text.Word(c.GetPreflight(), "PREFLIGHT_")
		}
		all.bySignature[key] = folded
		all.Comparisons = append(all.Comparisons, folded)
	}
	folded.Clusters = append(folded.Clusters, release.GetCluster())
	folded.Findings = append(folded.Findings, lists.Map(c.GetFindings(), finding)...)
	folded.Unverified = append([]string{}, lists.Set(append(folded.Unverified, c.GetUnverified()...))...)
}

// Errors says which releases could not be compared, or is nil.
func (all *Comparisons) Errors() error {
	var errs []error
	for _, c := range all.Comparisons {
		if c.Error != "" {
			errs = append(errs, fmt.Errorf("%s in %s: %s", c.Name, text.List(c.Clusters, 3), c.Error))
		}
	}
	return errors.Join(errs...)
}

func (c *Comparison) change() string {
	switch {
	case c.From == "":
		return "new at " + c.To
	case c.To == "":
		return "removed"
	case c.From == c.To:
		return "at " + c.To
	}
	return c.From + " → " + c.To
}

func (c *Comparison) title() string {
	return fmt.Sprintf("%s/%s %s in %s", c.Namespace, c.Name, c.change(), text.List(c.Clusters, 8))
}

var verdictStyles = map[string]ui.Style{"passed": ui.Green, "unverified": ui.Yellow, "failed": ui.Red, "": ui.Red}

func (c *Comparison) showVerdict(p *ui.Printer) {
	if c.Error != "" {
		p.Heading(ui.Red, c.title()+": no verdict")
		p.Line(ui.Red, c.Error)
		return
	}
	p.Heading(verdictStyles[c.Preflight], c.title()+": preflight "+c.Preflight)
	showFindings(p, c.Findings)
	for _, reason := range c.Unverified[:min(len(c.Unverified), 10)] {
		p.Line(ui.Yellow, "unverified: "+reason)
	}
}

func (c *Comparison) showResources(p *ui.Printer) {
	if len(c.Resources) == 0 {
		return
	}
	p.Folded(fmt.Sprintf("%s: %s", c.title(), text.Count(len(c.Resources), "resource")), func() {
		for _, r := range c.Resources {
			p.Gap()
			p.Line(ui.Bold, fmt.Sprintf("%s %s (%s)", r.Kind, path.Join(r.Namespace, r.Name), r.Change))
			p.Diff(r.Diff)
		}
	})
}

// Show implements ui.Result. In Markdown, verdicts go before any diff, as room may run out.
func (all *Comparisons) Show(p *ui.Printer) {
	left := 0
	show := func(part func(*ui.Printer)) {
		if !p.IfRoom(func() { part(p) }) {
			left++
		}
	}
	comparisons := slices.Clone(all.Comparisons)
	slices.SortStableFunc(comparisons, func(a, b *Comparison) int { return b.urgency() - a.urgency() })
	for _, c := range comparisons {
		show(c.showVerdict)
		if c.Preflight == "passed" && len(c.Resources) == 0 {
			show(func(p *ui.Printer) { p.Line(ui.Plain, "No resource changes.") })
		}
		if !p.IsMarkdown() {
			c.showResources(p)
		}
	}
	for i := 0; p.IsMarkdown() && i < len(comparisons); i++ {
		show(comparisons[i].showResources)
	}
	if left > 0 {
		p.Gap()
		p.Line(ui.Plain, fmt.Sprintf("%s did not fit; the table and JSON formats have everything.", text.Count(left, "section")))
	}
}

func (c *Comparison) urgency() int {
	return slices.Index([]string{"skipped", "passed", "unverified", "", "failed"}, c.Preflight)
}

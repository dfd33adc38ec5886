package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Checked is the result of pawl check.
type Checked struct {
	// Base is the commit that was compared with.
	Base string `json:"base"`
	*Comparisons
	// Problems has those that the base did not.
	Problems []Problem `json:"problems"`

	isStrict bool
}

// NewChecked returns an empty result.
func NewChecked(base string, isStrict bool) *Checked {
	return &Checked{Base: base, Comparisons: NewComparisons(), Problems: []Problem{}, isStrict: isStrict}
}

// Add adds a reply.
func (c *Checked) Add(response *pawlv1.CheckResponse) {
	if response.GetProblem() != nil {
		c.Problems = append(c.Problems, newProblem(response.GetProblem()))
	} else {
		c.Comparisons.Add(response.GetComparison())
	}
}

func (c *Checked) count(matches func(*Comparison) bool) (releases int) {
	for _, each := range c.Comparisons.Comparisons {
		if matches(each) {
			releases += len(each.Clusters)
		}
	}
	return releases
}

// Failure says what keeps the change from being merged, or is nil.
func (c *Checked) Failure() error {
	errs := []error{c.Errors()}
	if n := c.count(func(each *Comparison) bool { return each.isRefused || c.isStrict && each.Preflight == "unverified" }); n > 0 {
		errs = append(errs, fmt.Errorf("%s did not pass preflight", text.Count(n, "release")))
	}
	if i := slices.IndexFunc(c.Problems, func(p Problem) bool { return p.Severity == "error" }); i >= 0 {
		errs = append(errs, fmt.Errorf("there is a new error at %s", c.Problems[i].where()))
	}
	return errors.Join(errs...)
}

// Show implements ui.Result.
func (c *Checked) Show(p *ui.Printer) {
	var counts []string
	for _, verdict := range []string{"failed", "", "unverified", "passed", "skipped"} {
		if n := c.count(func(each *Comparison) bool { return each.Preflight == verdict }); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, cmp.Or(verdict, "with no verdict")))
		}
	}
	if total := c.count(func(*Comparison) bool { return true }); total == 0 {
		p.Heading(ui.Bold, "Pawl preflight: no release differs from "+text.ShortHash(c.Base))
	} else {
		p.Heading(ui.Bold, fmt.Sprintf("Pawl preflight of %s against %s: %s", text.Count(total, "release"), text.ShortHash(c.Base), strings.Join(counts, ", ")))
	}
	const shown = 30
	(&common{Problems: c.Problems[:min(len(c.Problems), shown)]}).showProblems(p)
	c.Comparisons.Show(p)
}

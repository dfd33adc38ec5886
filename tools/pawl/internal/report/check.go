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
	// Base is the commit that the repository was compared with.
	Base string `json:"base"`
	*Diff
	// Problems lists only the problems that the base commit did not have.
	Problems []Problem `json:"problems"`

	// isStrict makes an unverified release a failure.
	isStrict bool
}

// NewChecked returns an empty result. If isStrict is true, an unverified release is a failure.
func NewChecked(base string, isStrict bool) *Checked {
	return &Checked{Base: base, Diff: NewDiff(), Problems: []Problem{}, isStrict: isStrict}
}

// Add adds the problem or the comparison that a response holds.
func (c *Checked) Add(response *pawlv1.CheckResponse) {
	if problem := response.GetProblem(); problem != nil {
		c.Problems = append(c.Problems, newProblem(problem))
		return
	}
	c.Diff.Add(response.GetComparison())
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
	return errors.Join(errs...)
}

// Show implements ui.Result.
func (c *Checked) Show(p *ui.Printer) {
	const maxProblems = 30
	p.Heading(ui.Bold, c.summary())
	showProblems(p, firstN(c.Problems, maxProblems), Problem.describe)
	c.Diff.Show(p)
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
		return "Pawl preflight: no release differs from " + base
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

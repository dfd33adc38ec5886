package decide

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Lint returns the mistakes in a repository's annotations and pawl.yaml. It needs no scans.
func Lint(inputs Inputs) []*pawlv1.Problem {
	j := newJudge(inputs)
	for _, c := range j.openAll() {
		c.lint()
	}
	// A file that cannot be read may hide annotations, and nothing else in a build is lint's concern.
	for _, p := range inputs.Inventory.GetProblems() {
		if p.GetHidesPins() || p.GetLocation().GetFile() == policy.FileName {
			j.report(p)
		}
	}
	return problem.Sorted(slices.Concat(j.result.Problems, inputs.Inventory.GetAnnotationProblems(), inputs.Inventory.GetAdvice()))
}

func (c *pinCase) lint() {
	if !c.isManaged() {
		return
	}
	if conflict := c.conflict(); conflict != nil {
		c.report(conflict)
		return
	}
	if idle := c.whyIdle(); idle != "" {
		if at := c.members[0].widest()[c.members[0].key]; at.Annotation != "" {
			c.report(problem.Warning(at.At, fmt.Sprintf("%s has no effect: %s", at.Annotation, idle)))
		}
		return
	}
	for _, m := range c.members {
		c.lintRange(m)
		c.report(m.overridden...)
	}
	c.lintSharing()
	c.flagUngated()
	if fault := c.windowFault(); fault != nil {
		c.report(fault)
	}
	if spanning := c.spansWaves(policy.Sizes...); spanning != "" {
		c.report(problem.Error(c.pin.GetLocation(), spanning))
	}
}

// whyIdle says why no policy can move the pin as it is written, or returns "".
func (c *pinCase) whyIdle() string {
	// Only its source could tell that 1.2 is a version.
	if _, err := policy.ParseVersion(c.decision.GetCurrent()); err == nil && !c.isImage() && c.pin.GetField() != pawlv1.PinField_PIN_FIELD_RANGE {
		return c.pin.GetExternal()
	}
	return cmp.Or(c.pin.GetExternal(), c.floating(), c.lacksDigest())
}

// rangeOf returns the member's range, or the zero value if it has none.
func (m *member) rangeOf() policy.Range {
	if m.image != nil {
		return m.widest()[m.key].Image.Range
	}
	return m.widest()[m.key].Range
}

func (c *pinCase) lintRange(m *member) {
	setting := m.widest()[m.key]
	current := m.given(c.decision.GetCurrent())
	name := cmp.Or(setting.Annotation, string(m.key))
	switch {
	case setting.Image.IsPattern():
		l := policy.NewLadder(setting.Image, policy.OrderOf(m.widest()), current, nil)
		if l.Obstacle != "" {
			c.report(problem.Error(setting.At, fmt.Sprintf("%s: %s; change the pattern, or write a tag that fits at %s", name, l.Obstacle, problem.Where(m.pinAt()))))
		} else if !setting.Image.Fits(current) {
			c.report(problem.Warning(setting.At, fmt.Sprintf("%s: %s excludes the current tag, %s (%s); if that is not meant, change the pattern", name, setting.Text, current, problem.Where(m.pinAt()))))
		}
	case m.rangeOf().IsWritten() && c.current != nil && c.current.Prerelease() == "" && !m.rangeOf().Allows(c.current, c.current):
		c.report(problem.Warning(setting.At, fmt.Sprintf("%s: %s excludes the current version of %s, %s (%s); Pawl never goes back, so if that is not meant, write %q",
			name, setting.Text, m.subject, current, problem.Where(m.pinAt()), fmt.Sprintf("~%d.%d", c.current.Major(), c.current.Minor()))))
	}
	if order := m.widest()[policy.KeyImageOrder]; m.image != nil && policy.MeaningOf(order.Annotation).Image != "" && !setting.Image.IsPattern() {
		c.report(problem.Warning(order.At, fmt.Sprintf("%s has no effect: only glob: and regex: policies take an order, and this one is %s", order.Annotation, setting.Text)))
	}
}

// lintSharing finds members that keep each other from getting what their own policy allows.
func (c *pinCase) lintSharing() {
	lead := c.members[slices.IndexFunc(c.members, func(m *member) bool { return m.managed })]
	own := lead.widest()[lead.key]
	for _, m := range c.members {
		switch other := m.widest()[m.key]; {
		case own.Text == "", m.fault != nil, m.terms[policy.Patch].Settings[policy.KeyHold].Text != "", m.image == nil && m.GetFollows() && !m.managed:
		case !m.managed:
			c.report(problem.Error(c.pin.GetLocation(), fmt.Sprintf("conflicting policies on one pin: %s has %s (%s), and %s has none, so it never moves; give both a policy, or each a pin of its own",
				lead, own.Text, own.Origin, m)))
			return
		case other.Text != own.Text:
			report := problem.Warning
			outcome := "only what both allow is taken"
			if !lead.rangeOf().Meets(m.rangeOf(), c.current) {
				report = problem.Error
				outcome = "no version fits both"
			}
			c.report(report(c.pin.GetLocation(), fmt.Sprintf("conflicting policies on one pin: %s has %s (%s), and %s has %s (%s), so %s; make them agree, or give each a pin of its own",
				lead, own.Text, own.Origin, m, other.Text, other.Origin, outcome)))
			return
		}
	}
}

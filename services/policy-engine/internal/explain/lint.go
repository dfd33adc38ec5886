package explain

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// Lint returns the mistakes in a repository's annotations and pawl.yaml. It needs no scans.
func Lint(inputs decide.Inputs) []*pawlv1.Problem {
	f := decide.Resolve(inputs)
	gates := gate.NewEvaluator(inputs.Now, history.NewReader(inputs.Now))
	found := slices.Clone(f.Problems)
	for _, pin := range f.Pins {
		if pin.IsManaged {
			found = append(found, lintPin(gates, pin)...)
		}
	}
	// A file that cannot be read may hide annotations. The other problems of a build are not lint's concern.
	for _, p := range inputs.Inventory.GetProblems() {
		if p.GetHidesPins() || p.GetLocation().GetFile() == policy.FileName {
			found = append(found, p)
		}
	}
	// A repository without releases is a mistake only if it has a policy, which then has no effect.
	if nothing := inputs.Inventory.GetNothingFound(); nothing != nil {
		if p := decide.ExplainNothingFound(nothing, inputs.Defaults); p.GetHidesPins() {
			found = append(found, p)
		}
	}
	return problem.Sorted(slices.Concat(found, inputs.Inventory.GetAnnotationProblems(), inputs.Inventory.GetAdvice()))
}

func lintPin(gates *gate.Evaluator, pin *fleet.Pin) []*pawlv1.Problem {
	if conflict := pin.RankingConflict(); conflict != nil {
		return []*pawlv1.Problem{conflict}
	}
	if why := whyImmovable(pin); why != "" {
		setting := policyOf(pin.Primary())
		if setting.Annotation == "" {
			return nil
		}
		return []*pawlv1.Problem{problem.Warning(setting.At, setting.Annotation+" has no effect: "+why)}
	}
	var found []*pawlv1.Problem
	for _, m := range pin.Members {
		found = append(found, lintCurrentVersion(m), lintOrder(m), lintStep(m))
		found = append(found, m.Overridden...)
	}
	found = append(found, lintSharing(pin))
	found = append(found, gate.UngatedWarnings(pin)...)
	found = append(found, gates.WindowConflict(pin))
	if why := gate.WhySpansWaves([]*fleet.Pin{pin}, policy.Sizes...); why != "" {
		found = append(found, problem.Error(pin.Spec.GetLocation(), why))
	}
	return slices.DeleteFunc(found, func(p *pawlv1.Problem) bool { return p == nil })
}

// whyImmovable says why no policy can move a pin as it is written, or returns "".
func whyImmovable(pin *fleet.Pin) string {
	if pin.Kind.MayBeExact() {
		return pin.External
	}
	return cmp.Or(pin.External, pin.Kind.WhyFloating(), pin.WhyNoDigest())
}

// policyOf returns a member's policy for the largest step that it has a policy for.
func policyOf(m *fleet.Member) policy.Setting { return m.WidestSettings()[m.PolicyKey] }

// lintCurrentVersion returns a problem if a member's policy does not cover its current version, or nil.
func lintCurrentVersion(m *fleet.Member) *pawlv1.Problem {
	setting := policyOf(m)
	current := m.Format.Apply(m.Pin.Current())
	name := cmp.Or(setting.Annotation, string(m.PolicyKey))
	where := problem.Where(m.PinLocation)
	if setting.Image.IsPattern() {
		tags := policy.NewTagOrder(setting.Image, policy.OrderOf(m.WidestSettings()), current, nil)
		switch {
		case tags.UnrankedReason != "":
			return problem.Error(setting.At, fmt.Sprintf("%s: %s; change the pattern, or write a tag that fits at %s",
				name, tags.UnrankedReason, where))
		case !setting.Image.Matches(current):
			return problem.Warning(setting.At, fmt.Sprintf(
				"%s: %s excludes the current tag, %s (%s); if that is not meant, change the pattern",
				name, setting.Text, current, where))
		}
		return nil
	}
	allowed := m.Pin.Kind.Range(setting)
	number := m.Pin.Kind.Current()
	if !allowed.IsExplicit() || number == nil || number.Prerelease() != "" || allowed.Allows(number, number) {
		return nil
	}
	return problem.Warning(setting.At, fmt.Sprintf(
		"%s: %s excludes the current version of %s, %s (%s); Pawl never goes back, so if that is not meant, write %q",
		name, setting.Text, m.Subject, current, where, fmt.Sprintf("~%d.%d", number.Major(), number.Minor())))
}

// lintOrder returns a problem if an annotation gives an order to an image whose policy takes none, or nil.
func lintOrder(m *fleet.Member) *pawlv1.Problem {
	setting := policyOf(m)
	order := m.WidestSettings()[policy.KeyImageOrder]
	if m.Image == nil || policy.MeaningOf(order.Annotation).Image == "" || setting.Image.IsPattern() {
		return nil
	}
	return problem.Warning(order.At, fmt.Sprintf(
		"%s has no effect: only glob: and regex: policies take an order, and this one is %s",
		order.Annotation, setting.Text))
}

// lintStep returns a problem if an annotation gives a step to one image whose tag is in no series, or nil.
func lintStep(m *fleet.Member) *pawlv1.Problem {
	step := m.WidestSettings()[policy.KeyStep]
	if m.Pin.Step != nil || policy.StepOf(step) == 0 || policy.MeaningOf(step.Annotation).Image == "" {
		return nil
	}
	why := fmt.Sprintf("the tag %s has no minor or major", m.Version)
	if m.Pin.Kind.FollowsDigest() {
		why = "under the policy digest the tag never changes"
	}
	return problem.Warning(step.At, step.Annotation+" has no effect: "+why)
}

// lintSharing returns a problem if members keep each other from getting what their own policies allow, or nil.
func lintSharing(pin *fleet.Pin) *pawlv1.Problem {
	first := pin.Members[slices.IndexFunc(pin.Members, func(m *fleet.Member) bool { return m.IsManaged })]
	own := policyOf(first)
	if own.Text == "" {
		return nil
	}
	at := pin.Spec.GetLocation()
	conflict := fmt.Sprintf("conflicting policies on one pin: %s has %s (%s)", first, own.Text, own.Origin)
	for _, m := range pin.Members {
		isHeld := m.Setting(policy.Patch, policy.KeyHold).Text != ""
		needsNoPolicy := m.Follows && !m.IsManaged
		other := policyOf(m)
		if m.Problem != nil || isHeld || needsNoPolicy || other.Text == own.Text {
			continue
		}
		if !m.IsManaged {
			return problem.Error(at, fmt.Sprintf(
				"%s, and %s has none, so it never moves; give both a policy, or give each a pin of its own",
				conflict, m))
		}
		conflict += fmt.Sprintf(", and %s has %s (%s)", m, other.Text, other.Origin)
		const advice = "; make them agree, or give each a pin of its own"
		if pin.Kind.Range(own).Overlaps(pin.Kind.Range(other), pin.Kind.Current()) {
			return problem.Warning(at, conflict+", so only what both allow is taken"+advice)
		}
		return problem.Error(at, conflict+", so no version fits both"+advice)
	}
	return nil
}

package fleet

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// This file has the reasons why a pin cannot move to any version. Each method returns "" if its reason does not apply.

// IsFree reports whether nothing keeps the pin from choosing a version.
func (p *Pin) IsFree() bool {
	return p.IsManaged && p.External == "" && p.WhyHeld() == "" && p.Kind.WhyFloating() == "" && p.WhyUnusable() == ""
}

// WhyUnusable says what is wrong with the pin's policy or its sources.
func (p *Pin) WhyUnusable() string {
	if invalid := p.Repository.PolicyError; invalid != nil {
		return problem.String(invalid)
	}
	if !p.IsManaged {
		return ""
	}
	for _, m := range p.Fed() {
		if m.Problem != nil {
			return problem.String(m.Problem)
		}
		if reason := p.WhyUnreadable(m); reason != "" {
			return reason
		}
	}
	if conflict := p.RankingConflict(); conflict != nil {
		return problem.String(conflict)
	}
	return ""
}

// WhyUnreadable says why the versions of a member, or of an image at the chart's version, cannot be relied on.
func (p *Pin) WhyUnreadable(m *Member) string {
	isSetByPawl := p.External == ""
	switch {
	case m.Unresolved != nil && (m.Image == nil || isSetByPawl):
		return problem.String(m.Unresolved)
	case isSetByPawl && m.Image.GetAwaitsChart() != "":
		return m.Image.GetAwaitsChart()
	case isSetByPawl && p.IsDirect() && m.StaleReason() != "":
		return m.StaleReason()
	case !m.IsScanned:
		return ""
	}
	address := m.Source.GetAddress()
	kept := ""
	if !m.Index.IsEmpty() {
		kept = "; the versions it last listed are kept"
	}
	switch {
	case m.ScanError != "":
		return fmt.Sprintf("cannot read %s: %s%s", address, m.ScanError, kept)
	case m.Index == nil:
		return address + " has not answered yet"
	case m.Index.Catalog.GetMissing():
		return fmt.Sprintf("%s lists no version of %s%s", address, m.Subject, kept)
	}
	return ""
}

// RankingConflict returns a problem if the policies of the pin's members do not rank versions alike.
func (p *Pin) RankingConflict() *pawlv1.Problem {
	primary := p.Primary()
	primarySettings := primary.WidestSettings()
	for _, m := range p.Members[1:] {
		settings := m.WidestSettings()
		if settings == nil || primarySettings == nil {
			continue
		}
		primaryMethod := p.Kind.RankingMethod(primarySettings)
		if method := p.Kind.RankingMethod(settings); method != primaryMethod {
			primaryOrigin := primarySettings[primary.PolicyKey].Origin
			return problem.Error(p.Spec.GetLocation(), fmt.Sprintf(
				"conflicting policies on one pin: %s %s (%s), and %s %s (%s); "+
					"make them agree, or give each a tag of its own",
				primary, primaryMethod, primaryOrigin, m, method, settings[m.PolicyKey].Origin))
		}
	}
	return nil
}

// WhyHeld describes a hold in git, or else a suspension.
func (p *Pin) WhyHeld() string {
	if hold := p.WhyHeldInGit(); hold != "" || !p.IsManaged {
		return hold
	}
	for _, m := range p.Members {
		if m.suspension != "" {
			return m.suspension
		}
	}
	return ""
}

// WhyHeldInGit describes a member's spec.suspend, or a hold that covers every size of update.
func (p *Pin) WhyHeldInGit() string {
	isNotHeld := func(sizePolicy *SizePolicy) bool { return sizePolicy.Settings[policy.KeyHold].Text == "" }
	for _, m := range p.Members {
		if m.SuspendedAt != nil {
			return fmt.Sprintf("%s is set (%s)", m.SuspendingSetting(), problem.Where(m.SuspendedAt))
		}
		if !slices.ContainsFunc(m.sizePolicy[:], isNotHeld) {
			return DescribeHold(m.Setting(policy.Patch, policy.KeyHold))
		}
	}
	return ""
}

// DescribeHold writes the text of a hold, and where the hold is set.
func DescribeHold(hold policy.Setting) string { return fmt.Sprintf("%s (%s)", hold.Text, hold.Origin) }

// WhyUnmanaged says that the pin has no policy, and how to give it a policy.
func (p *Pin) WhyUnmanaged() string {
	if p.IsManaged {
		return ""
	}
	primary := p.Primary()
	if primary.Problem != nil {
		return "no policy: " + problem.String(primary.Problem)
	}
	if unreadable := p.WhyUnreadable(primary); unreadable != "" {
		return "no policy, and " + unreadable
	}
	return p.Kind.AdviseOnPolicy(primary.PolicyFor(policy.Patch).Settings, primary.hasFluxV1Annotations)
}

// WhyNoDigest says that the pin is to follow a digest, and has no place for the digest.
func (p *Pin) WhyNoDigest() string {
	if p.Kind.FollowsDigest() && p.Spec.GetDigest() == nil && !p.Spec.GetTakesDigest() {
		return "there is no digest to move; " +
			"write the first digest by hand, after the tag as TAG@sha256:… or in the chart's digest field"
	}
	return ""
}

// WhyUnsafe says why the pin must not be edited.
func (p *Pin) WhyUnsafe() string {
	if reason := cmp.Or(p.whyEditsSpanRepositories(), p.whyGroupSpansRepositories()); reason != "" {
		return reason
	}
	for _, other := range p.Affected {
		if hold := other.WhyHeld(); hold != "" {
			return fmt.Sprintf("the values of %s change with this pin, and that release is held: %s",
				other.Primary(), hold)
		}
	}
	if reason := cmp.Or(p.Spec.GetUnsafe(), p.WhyNoDigest()); reason != "" {
		return reason
	}
	for _, other := range p.CommitGroup.Pins {
		if other.IsDirect() != p.IsDirect() && other.IsFree() {
			return fmt.Sprintf("it moves with %s (%s), and a commit and a direct update cannot be made together; "+
				"give them separate groups", other.Name(), other.Where())
		}
	}
	return ""
}

// WhyNoRollback says why the pin cannot be rolled back. Gates, people's suspensions and sources that are down do not
// stop a rollback.
func (p *Pin) WhyNoRollback() string {
	if invalid := p.Repository.RollbackError; invalid != nil {
		return problem.String(invalid)
	}
	if p.lostStore != nil {
		return "nothing moves until pawl resume: " + p.lostStore.GetAuthor().GetReason()
	}
	if hold := p.WhyHeldInGit(); hold != "" {
		return "it is held: " + hold
	}
	return cmp.Or(p.External, p.Kind.WhyFloating(), p.WhyUnmanaged(), p.Spec.GetUnsafe(), p.whyEditsSpanRepositories())
}

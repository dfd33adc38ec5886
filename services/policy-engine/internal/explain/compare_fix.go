package explain

import (
	"slices"
	"sync"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// comparedUpgrade is a comparison of two different charts, and the move that it is about.
type comparedUpgrade struct {
	comparison *pawlv1.Comparison
	release    fix.Release
}

// isSibling reports whether two upgrades take the same release, in any cluster, to the same version.
func (u comparedUpgrade) isSibling(other comparedUpgrade) bool {
	ours := u.comparison
	theirs := other.comparison
	return ours.GetTo() == theirs.GetTo() &&
		ours.GetRelease().GetName() == theirs.GetRelease().GetName() &&
		ours.GetRelease().GetChart() == theirs.GetRelease().GetChart()
}

// AddFixes gives each upgrade that is refused its fix. An upgrade is mended together with its siblings, and every
// other release is taken to keep its chart.
func (c *Comparisons) AddFixes(inputs decide.Inputs) {
	if inputs.Files == nil || c.Incomplete {
		return
	}
	mender := sync.OnceValue(func() *fix.Mender {
		return fix.NewMender(decide.Resolve(inputs), inputs.Preflights, inputs.Files)
	})
	isMended := map[*pawlv1.Comparison]bool{}
	for _, upgrade := range c.upgrades {
		if !upgrade.comparison.GetRefused() || isMended[upgrade.comparison] {
			continue
		}
		siblings := slices.DeleteFunc(slices.Clone(c.upgrades), func(other comparedUpgrade) bool {
			return !upgrade.isSibling(other)
		})
		var move fix.Move
		for _, sibling := range siblings {
			isMended[sibling.comparison] = true
			move.Releases = append(move.Releases, sibling.release)
		}
		result := mender().Mend(move)
		c.Incomplete = c.Incomplete || result.IsPending()
		for _, sibling := range siblings {
			isOwn := func(release *pawlv1.Release) bool { return release == sibling.release.Check.After }
			if sibling.comparison.GetRefused() {
				sibling.comparison.Fix = result.FixFor(sibling.comparison.GetTo(), isOwn)
			}
		}
	}
}

// preflight fills in a comparison, and notes it if it is an upgrade that a fix could mend.
func (c *Comparisons) preflight(inputs decide.Inputs, comparison *pawlv1.Comparison, release fix.Release) {
	check := release.Check
	c.fill(comparison, release.Rules, inputs.Preflights.Ask(check))
	if check.From != nil && check.From != check.To {
		c.upgrades = append(c.upgrades, comparedUpgrade{comparison: comparison, release: release})
	}
}

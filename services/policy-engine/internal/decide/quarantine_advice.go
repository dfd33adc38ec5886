package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/policy"
)

// adviseOnQuarantine says what would move a pin whose withheld version is quarantined.
func (c *pinCase) adviseOnQuarantine() []string {
	lead := c.members[0]
	withheld := c.decision.GetWithheld()
	lift := fmt.Sprintf("To lift the bar, set %s: %q, which frees only that %s.",
		c.acceptKey(), withheld[strings.Index(withheld, "@")+1:], c.noun())
	var q *quarantine
	newer := c.newer()
	if i := slices.IndexFunc(newer, func(candidate *published) bool { return c.spell(candidate) == withheld }); i >= 0 {
		q = c.barOn(lead, newer[i])
	}
	if q == nil || q.above == nil {
		return []string{fmt.Sprintf("It moves by itself when a newer %s is published. %s", c.noun(), lift)}
	}
	bad := q.lowered.GetFrom().GetVersion()
	advice := []string{fmt.Sprintf("It moves by itself when an allowed %s above %s is published. %s", c.noun(), bad, lift)}
	if lead.shelf.byText[bad] == nil {
		key := policy.Meaning{Key: policy.KeyIgnoreRollback}
		if c.isImage() {
			key.Image = lead.shortName()
		}
		advice = append(advice, fmt.Sprintf(
			"Its source does not list %s. If that was a typing error, or a %s from another source, set %s: %q.",
			bad, c.noun(), key.Spell(), bad))
	}
	return advice
}

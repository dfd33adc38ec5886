package decide

import (
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// adviseOnFailure says how to get past preflight. The pinned version runs with any new values until the pin moves,
// so it must not advise an edit that suits only the new version.
func (c *pinCase) adviseOnFailure() []string {
	if c.decision.GetPreflight() == pawlv1.Preflight_PREFLIGHT_UNVERIFIED {
		return []string{fmt.Sprintf("It moves by itself once preflight has the evidence that it lacks. To take a %s without that, set %s: %q.",
			c.noun(), c.acceptKey(), c.decision.GetWithheld())}
	}
	advice := []string{fmt.Sprintf("It moves by itself when a %s that passes is published. To take one all the same, set %s: %q.",
		c.noun(), c.acceptKey(), c.decision.GetWithheld())}
	blamesValue := func(finding *pawlv1.Finding) bool { return finding.GetBlocking() && finding.GetPath() != "" }
	if c.isImage() || !slices.ContainsFunc(c.decision.GetFindings(), blamesValue) {
		return advice
	}
	return append(advice,
		"If the new version needs other values, change them in the same commit as the version, and test that with pawl check.",
		fmt.Sprintf("Do not rename a key ahead of the version: %s still reads the old key. "+
			"Adding the new key beside the old one keeps both working.", c.decision.GetCurrent()))
}

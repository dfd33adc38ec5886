package policy

import (
	"fmt"
	"maps"
	"slices"
)

// Resolve works out the policy for one possible update. From weakest to strongest:
// the defaults, rules in order, annotations, then rules with enforce, in order.
func (f *File) Resolve(subject Subject, defaults, annotations Settings) Settings {
	settings, enforced := Settings{}, Settings{}
	maps.Copy(settings, defaults)
	for _, rule := range f.rules {
		if !rule.match.fits(subject) {
			continue
		}
		maps.Copy(settings, rule.settings)
		for key, setting := range rule.settings {
			// A later rule overrides an enforced value; an annotation still may not.
			if _, locked := enforced[key]; locked || rule.enforce {
				enforced[key] = setting
			}
		}
	}
	maps.Copy(settings, annotations)
	maps.Copy(settings, enforced)
	return settings
}

// Unenforceable names a gate that applies to the update and that Pawl has no means
// to keep, or returns "". Such an update must not be made as if the gate were open.
func (f *File) Unenforceable(subject Subject, settings Settings) string {
	for _, key := range []Key{KeyWindow, KeyMinAge, KeyDelivery} {
		setting := settings[key]
		harmless := setting.Text == "" || key == KeyDelivery && setting.Text == "commit"
		if !harmless {
			return fmt.Sprintf("%s: %s (%s)", key, setting.Text, setting.Origin)
		}
	}
	for _, freeze := range f.freezes {
		if freeze.Value.Match.fits(subject) {
			return fmt.Sprintf("freezes (%s)", origin(freeze.Line))
		}
	}
	if f.wavesLine > 0 && settings[KeyWaves].Text != "false" {
		return fmt.Sprintf("waves (%s)", origin(f.wavesLine))
	}
	return ""
}

// HasImageRules reports whether any rule gives images a policy.
func (f *File) HasImageRules() bool {
	return slices.ContainsFunc(f.rules, func(r rule) bool { return r.settings[KeyImages].Text != "" })
}

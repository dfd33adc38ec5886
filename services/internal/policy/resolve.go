package policy

import (
	"maps"
	"slices"
)

// Resolve works out the policy for one possible update. From weakest to strongest:
// the defaults, rules in order, annotations, then rules with enforce, in order.
func (f *File) Resolve(subject Subject, defaults, annotations Settings) Settings {
	settings := Settings{}
	enforced := Settings{}
	maps.Copy(settings, defaults)
	for _, rule := range f.rules {
		if !rule.match.Fits(subject) {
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

// HasImageRules reports whether any rule gives images a policy.
func (f *File) HasImageRules() bool {
	return slices.ContainsFunc(f.rules, func(r rule) bool { return r.settings[KeyImages].Text != "" })
}

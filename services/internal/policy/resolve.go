package policy

import (
	"maps"
	"slices"
)

// Resolve returns the settings for one possible update. Settings override each other key by key. From weakest to
// strongest they are: the defaults, the rules in order, the annotations, and the rules with enforce in order.
func (f *File) Resolve(subject Subject, defaults, annotations Settings) Settings {
	settings := Settings{}
	enforced := Settings{}
	maps.Copy(settings, defaults)
	for _, rule := range f.rules {
		if !rule.match.Matches(subject) {
			continue
		}
		maps.Copy(settings, rule.settings)
		for key, setting := range rule.settings {
			// A later rule may override an enforced value, and its value is then enforced in turn.
			if _, isEnforced := enforced[key]; isEnforced || rule.enforce {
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
	return slices.ContainsFunc(f.rules, func(r *rule) bool { return r.settings[KeyImages].Text != "" })
}

package policy

import (
	"maps"
	"slices"
)

// Resolve returns the settings for one possible update. Settings override each other key by key. From weakest to
// strongest they are: the defaults, the rules in order, the annotations, and the rules with enforce in order.
//
// In a fleet of several repositories, the members' rules and annotations come between the rules and the annotations.
func (f *File) Resolve(subject Subject, defaults, annotations Settings) Settings {
	settings, enforced := f.applyRules(subject, defaults)
	if len(f.members) > 0 {
		var ofMembers Settings
		ofMembers, annotations = f.memberSettings(subject, annotations)
		maps.Copy(settings, withoutLoosening(ofMembers, enforced))
	}
	maps.Copy(settings, annotations)
	maps.Copy(settings, enforced)
	if _, isEnforced := enforced[subject.policyKey()]; !isEnforced {
		settings.applyMarked(subject)
		maps.Copy(settings, enforced) // an ImagePolicy also has an order, which must not replace an enforced one
	}
	return settings
}

// applyRules returns what the file's rules make of the defaults, and the part of that which is enforced.
func (f *File) applyRules(subject Subject, defaults Settings) (settings, enforced Settings) {
	settings = Settings{}
	enforced = Settings{}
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
	return settings, enforced
}

// HasImageRules reports whether any rule of the file, or of a member's file, may give images a policy.
func (f *File) HasImageRules() bool {
	for _, member := range f.members {
		if member != nil && member.HasImageRules() {
			return true
		}
	}
	return slices.ContainsFunc(f.rules, func(r *rule) bool {
		return r.settings[KeyImages].Text != "" || r.settings[KeyTakeOver].Text == "true"
	})
}

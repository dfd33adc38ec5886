package renovate

import (
	"regexp"
	"slices"
	"strings"
)

// mayMerge reports whether Renovate is known to read a dependency, and Pawl has read every rule that may restrict it.
// If not, it notes why.
func (c *Config) mayMerge(d Dependency, updateType string) bool {
	const consequence = "a person must merge those updates"
	if setting, key := c.whyUnseen(d); setting != nil {
		if d.File != "" {
			c.note(setting.at, "%s leaves out some of the fleet's charts or images; %s", key, consequence)
		}
		return false
	}
	for _, r := range c.rules {
		if r.unreadPreset == nil || onlySelects.MatchString(r.unreadPreset.text) {
			continue
		}
		if applies, _ := r.matches(d, updateType); applies != no {
			c.note(r.unreadPreset.at, "the preset %q is not read, and may restrict what its rule matches; %s",
				r.unreadPreset.text, consequence)
			return false
		}
	}
	return true
}

// onlySelects matches Renovate's own presets that list packages and have no settings.
var onlySelects = regexp.MustCompile(`^(monorepo|packages):`)

// whyUnseen returns the setting that keeps a dependency from all of its managers, and that setting's key. It returns
// nil if there is none. Only the file patterns that the configuration gives count, and not Renovate's defaults.
func (c *Config) whyUnseen(d Dependency) (setting *node, key string) {
	enabled := c.last("enabledManagers")
	active := slices.DeleteFunc(slices.Clone(d.Managers), func(manager string) bool {
		names := enabled.texts()
		return len(names) > 0 && !slices.Contains(names, manager) &&
			!slices.Contains(names, strings.TrimPrefix(manager, "custom."))
	})
	if len(active) == 0 {
		return enabled, "enabledManagers"
	}
	for _, manager := range active {
		for _, layer := range c.layers {
			// The older key holds regular expressions without their slashes.
			for _, form := range []struct{ key, slash string }{{"managerFilePatterns", ""}, {"fileMatch", "/"}} {
				for _, pattern := range layer.get(manager).get(form.key).list() {
					if d.File != "" && matchesPattern(form.slash+pattern.text+form.slash, d.File) == yes {
						return nil, ""
					}
					setting = pattern
					key = form.key
				}
			}
		}
	}
	return setting, key
}

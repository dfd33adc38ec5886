package proof

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// A bare number renders the same whatever it counts. Only the keys' names and defaults show that its unit has changed.

// unitSpellings has the words by which a key's name may end, in the singular, with a list for each unit.
var unitSpellings = [][]string{
	{"ns", "nano", "nanosecond"}, {"micro", "microsecond"}, {"ms", "msec", "milli", "millisecond"},
	{"s", "sec", "second"}, {"min", "minute"}, {"h", "hr", "hour"}, {"day"}, {"week"}, {"month"}, {"year"},
	{"byte"}, {"kb", "ki", "kib", "kilobyte"}, {"mb", "mi", "mib", "megabyte"}, {"gb", "gi", "gib", "gigabyte"},
	{"percent", "percentage", "pct"}, {"ratio", "fraction"},
}

// unitFactors are the ratios between common units of time and of size.
var unitFactors = []float64{60, 1000, 1024, 3600, 86400, 1e6, 1 << 20, 1e9, 1 << 30}

// lastWordPattern matches the last word of timeoutMs, timeout_ms, TIMEOUT_MS and sizeMiB.
var lastWordPattern = regexp.MustCompile(`([KMG]iB|[A-Z]+s?|[A-Z]?[a-z]+)$`)

// checkUnits objects to a number that feeds the same field from a new key, if that key seems to have another unit.
func (c *comparison) checkUnits(effects []*effect) {
	for _, old := range effects {
		number := numberAt(c.old.Values, old.at)
		if number == 0 {
			continue
		}
		for _, at := range c.written {
			if numberAt(c.new.Values, at) == number && c.hasOtherUnit(old.at, at) && c.takesOver(old, at) {
				c.object("%s seems to have another unit than %s, so the number may need converting", at, old.name())
			}
		}
	}
}

// takesOver reports whether a new key determines a field that an old value determined.
func (c *comparison) takesOver(old *effect, at valueedit.Path) bool {
	return slices.ContainsFunc(c.new.effectOf(at).fields, func(field *node) bool {
		return c.heirs[field] || old.influences[c.pairs.origin(field)] != noInfluence
	})
}

func (c *comparison) hasOtherUnit(oldKey, newKey valueedit.Path) bool {
	oldUnit := unitOf(oldKey)
	newUnit := unitOf(newKey)
	if oldUnit != "" && newUnit != "" {
		return oldUnit != newUnit
	}
	oldDefault := numberAt(manifest.Value{Raw: c.old.Chart.Defaults()}, oldKey)
	newDefault := numberAt(manifest.Value{Raw: c.new.Chart.Defaults()}, newKey)
	return oldDefault != 0 && slices.ContainsFunc(unitFactors, func(factor float64) bool {
		return oldDefault*factor == newDefault || newDefault*factor == oldDefault
	})
}

// unitOf returns the unit that a key's name ends with, or "".
func unitOf(at valueedit.Path) string {
	word := strings.ToLower(lastWordPattern.FindString(at[len(at)-1].Key))
	for _, spellings := range unitSpellings {
		if slices.Contains(spellings, word) || slices.Contains(spellings, strings.TrimSuffix(word, "s")) {
			return spellings[0]
		}
	}
	return ""
}

// numberAt returns the number at a path, which may be in quotes. It returns 0 for anything else.
func numberAt(values manifest.Value, at valueedit.Path) float64 {
	number, err := strconv.ParseFloat(values.Text(at.Keys()...), 64)
	if err != nil {
		return 0
	}
	return number
}

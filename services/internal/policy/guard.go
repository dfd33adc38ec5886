package policy

import (
	"slices"
	"time"
)

// Guard describes a rule, a wave or a freeze for the check that its match selects something. A restriction that
// selects nothing is probably a typo, and must not let updates through.
type Guard struct {
	// Noun is "rule", "wave" or "freeze".
	Noun  string
	Match Match
	// Line is where the guard starts in pawl.yaml.
	Line int
	// Lines holds the line of each key of the match.
	Lines map[string]int
	// Optional is true if the guard is allowed to match nothing.
	Optional bool
	// Restricts is true if Pawl might write more without the guard.
	Restricts bool
	// GovernsRollback is true if the guard would stop a rollback, or change how a rollback is delivered.
	GovernsRollback bool
	// IsClusterOnly is true if the guard is for releases that exist only in a cluster, and not in git.
	IsClusterOnly bool
	// Wave is set for a wave.
	Wave *Wave
	// Ends is set for a freeze. It is the time at which the freeze is over in every time zone.
	Ends time.Time

	// rule is set for a rule.
	rule *rule
}

// addGuard reads the match of a rule, a wave or a freeze, and records a guard for it.
func (r *fileReader) addGuard(noun string, line int, written matchSyntax, isOptional bool) *Guard {
	guard := &Guard{
		Noun:      noun,
		Match:     r.readMatch(written),
		Line:      line,
		Lines:     written.lines(),
		Optional:  isOptional,
		Restricts: true,
	}
	r.guards = append(r.guards, guard)
	return guard
}

// Guards returns a guard for each freeze, wave and rule of the file. It needs the default policy, because a rule may
// restrict updates by being narrower than the default.
func (f *File) Guards(defaults Settings) []Guard {
	var guards []Guard
	overridden := []Settings{defaults}
	for _, recorded := range f.guards {
		guard := *recorded
		if rule := guard.rule; rule != nil {
			guard.Restricts = rule.restricts(overridden)
			guard.GovernsRollback = rule.governsRollback()
			guard.IsClusterOnly = rule.settings[KeyDelivery].Text == DeliveryCluster
			overridden = append(overridden, rule.settings)
		}
		guards = append(guards, guard)
	}
	return guards
}

func (r *rule) governsRollback() bool {
	return r.settings[KeyHold].Text != "" ||
		r.settings[KeyGroup].Text != "" ||
		r.settings[KeyPreflight].Text == "strict" ||
		r.settings[KeyDelivery].Text == DeliveryPullRequest
}

// restrictiveValues lists, for each setting that is an enumeration or a boolean, the values that restrict updates.
var restrictiveValues = map[Key][]string{
	KeyPreflight:    {"on", "strict"},
	KeyDelivery:     {DeliveryPullRequest},
	KeyFix:          {FixOff},
	KeyStep:         {Minor.String(), Major.String()},
	KeyWaves:        {"true"},
	KeyAutoRollback: {"true"},
	KeyAutoMerge:    {"false"},
	KeyTakeOver:     {"false"},
}

// restricts reports whether the rule holds any update back, given the weaker settings that it overrides.
func (r *rule) restricts(overridden []Settings) bool {
	for key := range r.settings {
		if r.restrictsBy(key, overridden) {
			return true
		}
	}
	return false
}

// restrictsBy is restricts for one setting of the rule.
func (r *rule) restrictsBy(key Key, overridden []Settings) bool {
	setting := r.settings[key]
	switch key {
	case KeyHold, KeySkip, KeyGroup:
		return setting.Text != ""
	case KeyWindow:
		return setting.Text != alwaysOpen
	case KeyMinAge, KeyStepPause:
		return setting.Age > 0
	case KeyChart, KeyImages:
		if setting.Text == Major.String() {
			return false
		}
		isOff := setting.Text == ""
		// An enforced policy overrides annotations, and those may allow anything.
		if isOff || r.enforce {
			return true
		}
		return slices.ContainsFunc(overridden, func(weaker Settings) bool { return mayNarrow(setting, weaker[key]) })
	default:
		return slices.Contains(restrictiveValues[key], setting.Text)
	}
}

// mayNarrow reports whether a chart or image policy may refuse a version that a weaker policy allows.
func mayNarrow(setting, weaker Setting) bool {
	if weaker.Text == "" || weaker.Text == setting.Text {
		return false
	}
	size, isSize := sizesByName[setting.Text]
	weakerSize, isWeakerSize := sizesByName[weaker.Text]
	if isSize && isWeakerSize {
		return size < weakerSize
	}
	return true // Ranges and patterns are not compared, so any difference counts.
}

// Patterns returns the patterns for releases, namespaces, charts, images and paths from every match in the file.
func (f *File) Patterns() []Glob {
	var patterns []Glob
	for _, guard := range f.guards {
		match := guard.Match
		patterns = slices.Concat(patterns, match.Release, match.Namespace, match.Chart, match.Image, match.Path)
	}
	return patterns
}

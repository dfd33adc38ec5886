package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// Guard is a rule, a wave or a freeze, with what is needed to check that its match selects something.
type Guard struct {
	// Noun is "rule", "wave" or "freeze".
	Noun  string
	Match Match
	// Line is where it starts in pawl.yaml, and Lines has the line of each key of its match.
	Line  int
	Lines map[string]int
	// Optional is true if it may match nothing.
	Optional bool
	// Restricts is true if Pawl might write more without it.
	Restricts bool
	// GovernsRollback is true if it would stop a rollback, or send one another way.
	GovernsRollback bool
	// IsForLive is true if it is for releases that only a cluster has.
	IsForLive bool
	// Wave is set for a wave. Ends is set for a freeze, and is when that is over in every time zone.
	Wave *Wave
	Ends time.Time

	rule *rule
}

// lastDayEnds is how long after midnight in UTC a day is over in every time zone.
const lastDayEnds = 36 * time.Hour

type matchSyntax struct {
	Cluster   strictyaml.At[[]Glob]          `yaml:"cluster"`
	Namespace strictyaml.At[[]Glob]          `yaml:"namespace"`
	Release   strictyaml.At[[]Glob]          `yaml:"release"`
	Chart     strictyaml.At[[]Glob]          `yaml:"chart"`
	Image     strictyaml.At[[]Glob]          `yaml:"image"`
	Path      strictyaml.At[[]Glob]          `yaml:"path"`
	Labels    strictyaml.At[map[string]Glob] `yaml:"labels"`
	Update    []Size                         `yaml:"update"`
}

// readGuard reads the match of a rule, a wave or a freeze, and adds the guard to the file's.
func (r *fileReader) readGuard(noun string, line int, written matchSyntax, isOptional bool) *Guard {
	guard := &Guard{Noun: noun, Line: line, Optional: isOptional, Restricts: true}
	guard.Lines = map[string]int{"labels": written.Labels.Line}
	read := func(key string, patterns strictyaml.At[[]Glob]) []Glob {
		guard.Lines[key] = patterns.Line
		for _, pattern := range patterns.Value {
			if names := pattern.joinedNames(); len(names) > 1 && key != "path" {
				r.fail(patterns.Line, fmt.Sprintf("%s: %q is read as one name; for several, write %[1]s: [%[3]s]",
					key, pattern, strings.Join(names, ", ")))
			}
		}
		return patterns.Value
	}
	guard.Match = Match{
		Cluster:   read("cluster", written.Cluster),
		Namespace: read("namespace", written.Namespace),
		Release:   read("release", written.Release),
		Chart:     read("chart", written.Chart),
		Image:     read("image", written.Image),
		Path:      read("path", written.Path),
		Labels:    written.Labels.Value,
		Update:    written.Update,
	}
	r.guards = append(r.guards, guard)
	return guard
}

// joinedNames splits a pattern at the commas, semicolons and bars that no name can have.
func (g Glob) joinedNames() []string {
	if strings.ContainsAny(string(g), "{[") {
		return nil
	}
	parts := strings.FieldsFunc(string(g), func(r rune) bool { return strings.ContainsRune(",;|", r) })
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return parts
}

// Guards returns the file's freezes, waves and rules. Whether a rule restricts may depend on the default policy.
func (f *File) Guards(defaults Settings) []Guard {
	var guards []Guard
	weaker := []Settings{defaults}
	for _, written := range f.guards {
		guard := *written
		if rule := guard.rule; rule != nil {
			delivery := rule.settings[KeyDelivery].Text
			guard.Restricts = rule.restricts(weaker)
			guard.GovernsRollback = rule.settings[KeyHold].Text != "" || rule.settings[KeyGroup].Text != "" ||
				rule.settings[KeyPreflight].Text == "strict" || delivery == DeliveryRequest
			guard.IsForLive = delivery == DeliveryCluster
			weaker = append(weaker, rule.settings)
		}
		guards = append(guards, guard)
	}
	return guards
}

// restrictiveValues has the settings that restrict only with certain values.
var restrictiveValues = map[Key][]string{
	KeyPreflight:    {"on", "strict"},
	KeyDelivery:     {DeliveryRequest},
	KeyWaves:        {"true"},
	KeyAutoRollback: {"true"},
	KeyAutoMerge:    {"false"},
	KeyTakeOver:     {"false"},
}

// restricts reports whether the rule holds anything back, given the settings that it overrides.
func (r *rule) restricts(weaker []Settings) bool {
	for key, setting := range r.settings {
		isRestriction := slices.Contains(restrictiveValues[key], setting.Text)
		switch key {
		case KeyHold, KeySkip, KeyGroup:
			isRestriction = setting.Text != ""
		case KeyWindow:
			isRestriction = setting.Text != always
		case KeyMinAge:
			isRestriction = setting.Age > 0
		case KeyChart, KeyImages:
			narrowsOne := slices.ContainsFunc(weaker, func(other Settings) bool { return narrows(setting, other[key]) })
			// An enforced policy overrides annotations, which may allow anything.
			isRestriction = narrowsOne || setting.Text == "" || r.enforce && setting.Text != Major.String()
		default:
		}
		if isRestriction {
			return true
		}
	}
	return false
}

// narrows reports whether a chart's or an image's policy may refuse a version that a weaker policy allows.
func narrows(setting, weaker Setting) bool {
	if weaker.Text == "" || weaker.Text == setting.Text || setting.Text == Major.String() {
		return false
	}
	own := sizeNames[setting.Text]
	other := sizeNames[weaker.Text]
	return own == 0 || other == 0 || own < other
}

// Patterns returns every pattern that a match has for a release, a namespace, a chart, an image or a path.
func (f *File) Patterns() []Glob {
	var patterns []Glob
	for _, guard := range f.guards {
		m := guard.Match
		patterns = slices.Concat(patterns, m.Release, m.Namespace, m.Chart, m.Image, m.Path)
	}
	return patterns
}

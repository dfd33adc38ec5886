package policy

import (
	"fmt"
	"strconv"

	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// rule gives settings to the updates that its match selects.
type rule struct {
	match    Match
	settings Settings
	// enforce is true if annotations cannot override the settings.
	enforce bool
}

// ruleSyntax is a rule as it is written in pawl.yaml.
type ruleSyntax struct {
	Match        matchSyntax           `yaml:"match"`
	Optional     bool                  `yaml:"optional"`
	Enforce      bool                  `yaml:"enforce"`
	Chart        strictyaml.At[string] `yaml:"chart" join:" || "`
	Skip         strictyaml.At[string] `yaml:"skip" join:" || "`
	Hold         strictyaml.At[string] `yaml:"hold"`
	Accept       strictyaml.At[string] `yaml:"accept"`
	Window       strictyaml.At[string] `yaml:"window"`
	MinAge       strictyaml.At[string] `yaml:"minAge"`
	Step         strictyaml.At[string] `yaml:"step"`
	StepPause    strictyaml.At[string] `yaml:"stepPause"`
	Group        strictyaml.At[string] `yaml:"group"`
	Preflight    strictyaml.At[string] `yaml:"preflight"`
	Delivery     strictyaml.At[string] `yaml:"delivery"`
	Fix          strictyaml.At[string] `yaml:"fix"`
	Waves        strictyaml.At[bool]   `yaml:"waves"`
	Images       strictyaml.At[string] `yaml:"images"`
	ImageOrder   strictyaml.At[string] `yaml:"imageOrder"`
	AutoMerge    strictyaml.At[bool]   `yaml:"autoMerge"`
	AutoRollback strictyaml.At[bool]   `yaml:"autoRollback"`
	TakeOver     strictyaml.At[bool]   `yaml:"takeOver"`

	BundlePatches strictyaml.At[string] `yaml:"bundlePatches"`
}

// values returns the text of each setting. The line is 0 for a setting that is not written.
func (s ruleSyntax) values() map[Key]strictyaml.At[string] {
	return map[Key]strictyaml.At[string]{
		KeyChart:        s.Chart,
		KeySkip:         s.Skip,
		KeyHold:         s.Hold,
		KeyAccept:       s.Accept,
		KeyWindow:       s.Window,
		KeyMinAge:       s.MinAge,
		KeyStep:         s.Step,
		KeyStepPause:    s.StepPause,
		KeyGroup:        s.Group,
		KeyPreflight:    s.Preflight,
		KeyDelivery:     s.Delivery,
		KeyFix:          s.Fix,
		KeyWaves:        formatBool(s.Waves),
		KeyImages:       s.Images,
		KeyImageOrder:   s.ImageOrder,
		KeyAutoMerge:    formatBool(s.AutoMerge),
		KeyAutoRollback: formatBool(s.AutoRollback),
		KeyTakeOver:     formatBool(s.TakeOver),

		KeyBundlePatches: s.BundlePatches,
	}
}

func formatBool(written strictyaml.At[bool]) strictyaml.At[string] {
	return strictyaml.At[string]{Value: strconv.FormatBool(written.Value), Line: written.Line}
}

func (r *fileReader) readRule(written ruleSyntax, line int) *rule {
	guard := r.addGuard("rule", line, written.Match, written.Optional)
	isForImages := guard.Match.Image != nil
	parse := parseSetting
	if isForImages {
		parse = parseImageSetting
	}
	settings := Settings{}
	for key, value := range written.values() {
		if value.Line == 0 {
			continue
		}
		setting, err := parse(key, value.Value, r.at(value.Line))
		if err != nil {
			r.fail(value.Line, fmt.Sprintf("%s: %v", key, err))
			continue
		}
		settings[key] = setting
	}
	if isForImages && written.Chart.Line > 0 {
		r.warn(written.Chart.Line, "chart has no effect in a rule that matches images; did you mean images?")
	}
	guard.rule = &rule{match: guard.Match, settings: settings, enforce: written.Enforce}
	return guard.rule
}

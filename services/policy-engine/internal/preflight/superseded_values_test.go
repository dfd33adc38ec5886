package preflight_test

import (
	"slices"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

func TestSupersededValues(t *testing.T) {
	current := argsChart(`"--a={{ .Values.old.a }}", "--k={{ .Values.k }}", {{ if not .Values.quiet }}--loud{{ end }}`).
		withDefaults("{old: {a: x, unused: 1}, quiet: false}")
	candidate := serverChart("web-server", `env: [{name: A, value: "{{ .Values.new.a }}"}], `+
		`args: ["--k={{ .Values.k }}", {{ if .Values.loud }}--loud{{ end }}]`).
		withDefaults("{new: {a: x, unused: 1}, loud: true}")
	for values, want := range map[string][]string{
		"{old: {a: 7}, new: {a: 7}, k: 7}":                     {"old"},
		"{old: {a: 7, unused: 2}, new: {a: 7, unused: 2}}":     {"old"},
		"{old: {a: 7, mine: 2}, new: {a: 7}}":                  {"old.a"},
		"{quiet: true, loud: false}":                           {"quiet"},
		"{new: {a: 7}, k: 7}":                                  nil,
		"{old: {a: seven}, new: {a: eight}}":                   {"lost-value old.a"},
		"{old: {a: 7}, new: {a: 7}, quiet: true, loud: false}": {"old", "quiet"},
	} {
		u := upgrade{current: current, candidate: candidate, values: values}
		verdict := preflight.Run(u.fixInput(t, pawlv1.FixWork_FIX_WORK_UNSPECIFIED))
		got := lists.Map(verdict.GetSupersededValues(), func(at *pawlv1.ValuePath) string {
			return valueedit.PathOf(at).String()
		})
		for _, finding := range verdict.GetFindings() {
			if finding.GetBlocking() {
				got = append(got, finding.GetCheck()+" "+finding.GetPath())
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gave %q, want %q", values, got, want)
		}
	}
}

func TestAnInvertedSwitchDoesNotSupersedeByItsDefault(t *testing.T) {
	testUpgrades(t, map[string]upgrade{"lost": {
		current: configMapChart("cache: {{ if .Values.cacheDisabled }}down{{ else }}up{{ end }}"),
		candidate: configMapChart("cache: {{ if .Values.cache.enabled }}up{{ else }}down{{ end }}").
			withDefaults("cache: {enabled: true}"),
		values: "cacheDisabled: true",
		want:   findings("lost-value cacheDisabled", "note default-changed"),
	}})
}

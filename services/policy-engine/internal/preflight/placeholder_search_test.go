package preflight_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestWhatPlaceholdersMustNotDo(t *testing.T) {
	const withPlaceholder = "unverified: it was rendered with a placeholder for a"
	needsA := configMapChart(`a: "{{ required "a is needed" .Values.a }}"`)
	optionalClaim := `{{ if not .Values.existingClaim }}{{ if not .Values.a }}{{ fail "no a" }}{{ end }}` +
		claim + `{{ end }}`
	testUpgrades(t, map[string]upgrade{
		"count as lost where another value would do": {
			current:   configMapChart(`a: "{{ required "x" (or .Values.a .Values.b) }}"`),
			candidate: configMapChart(`a: "{{ .Values.b }}"`),
			settings:  unknownValues,
			want:      findings(withPlaceholder),
		},
		"hide a lost value": {
			current:   configMapChart(`a: "{{ required "x" .Values.a }}", b: "{{ .Values.b }}"`),
			candidate: needsA,
			values:    "b: mine",
			settings:  unknownValues,
			want:      findings("lost-value b: ", withPlaceholder),
		},
		"supply what only the candidate requires": {
			current:   needsA,
			candidate: configMapChart(`a: "{{ .Values.a }}", b: "{{ required "b is needed" .Values.b }}"`),
			settings:  unknownValues,
			want:      findings("render", withPlaceholder),
		},
		"supply a key that only the candidate looks up": {
			current:   guardChart(lookUpDB + `{{ required "x" $s.data.password }}`),
			candidate: guardChart(lookUpDB + `{{ required "x" $s.data.token }}`),
			want:      findings("render", "unverified: it was rendered with a placeholder for the Secret db"),
		},
		"stand for an input that cannot hold the value": {
			current:   needsA,
			candidate: needsA,
			settings:  &pawlv1.RenderInput{UnknownTargets: []string{"other"}},
			want: findings(
				"unverified: it was rendered with a placeholder for other",
				"not compared: the current version fails to render in the same way",
			),
		},
		"get round a guard by turning a claim off": {
			current:   chart{"templates/a.yaml": optionalClaim},
			candidate: chart{},
			settings:  unknownValues,
			want:      findings("data-loss", "note resource-removed", withPlaceholder),
		},
		"get round a guard on what git sets": {
			current:   guardChart(`{{ if .Values.a }}{{ fail "never" }}{{ end }}`),
			candidate: configMapChart(""),
			values:    "a: true",
			settings:  unknownValues,
			want:      findings("not compared: the current version does not render"),
		},
		"fail a schema by their type": {
			current:   needsA,
			candidate: needsA.with("values.schema.json", `{"properties": {"a": {"type": "integer"}}}`),
			settings:  unknownValues,
			want:      findings(withPlaceholder, "unverified: the value of a is a stand-in"),
		},
		"miss what the current schema requires": {
			current:   configMapChart("").with("values.schema.json", `{"required": ["a"]}`),
			candidate: needsA,
			settings:  unknownValues,
			want:      findings(withPlaceholder),
		},
		"miss a targetPath that only the candidate requires": {
			current:   configMapChart(""),
			candidate: needsA,
			settings:  &pawlv1.RenderInput{UnknownTargets: []string{"a"}},
			want:      findings(withPlaceholder),
		},
	})
}

func TestTheSearchForPlaceholdersIsBoundedAndRepeatable(t *testing.T) {
	// Each content leads to a failure that has not been seen.
	endless := guardChart(`{{ fail (print .Values.a .Values.b .Values.c .Values.d .Values.e .Values.f) }}`)
	u := upgrade{current: endless, candidate: endless, settings: unknownValues}
	verdict := u.run(t)
	if !strings.HasPrefix(verdict.GetNotCompared(), "the current version fails") || !proto.Equal(verdict, u.run(t)) {
		t.Errorf("verdict %v", verdict)
	}
}

func TestAnObjectThatOnlyTheCandidateCreatesIsNotAssumed(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: key}}"
	guard := guardChart(`{{ if not (lookup "v1" "Secret" "web" "key") }}{{ required "x" .Values.key }}{{ end }}`)
	testUpgrades(t, map[string]upgrade{
		"its own": {
			current:   chart{},
			candidate: guard.with("templates/key.yaml", secret),
			want:      findings("render"),
		},
		"someone else's": {
			current:   chart{},
			candidate: guard,
			want:      findings(unverifiedPlaceholder + "the Secret key"),
		},
		"the current version's too": {
			current:   chart{"templates/key.yaml": secret},
			candidate: guard.with("templates/key.yaml", secret),
		},
	})
}

package preflight_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestPreserveValues(t *testing.T) {
	preserves := &pawlv1.RenderInput{PreserveValues: true}
	current := configMapChart("a: {{ .Values.a }}").with("values.yaml", "a: old")
	needsDefault := configMapChart("a: {{ .Values.a }}, b: {{ .Values.metrics.path }}").
		with("values.yaml", "{a: old, metrics: {path: stats}}")
	subchart := current.
		with("Chart.yaml", "dependencies: [{name: db, version: 1.0.0}]").
		with("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
	testUpgrades(t, map[string]upgrade{
		"needs a new default": {
			current:   current,
			candidate: needsDefault,
			settings:  preserves,
			want:      findings("render metrics.path: "),
		},
		"needs a new default, without preserveValues": {current: current, candidate: needsDefault},
		"needs a new default that the values set": {
			current:   current,
			candidate: needsDefault,
			values:    "metrics: {path: mine}",
			settings:  preserves,
		},
		"needs a value that git has dropped": {
			current:   current,
			candidate: needsDefault,
			values:    "metrics: {path: mine}",
			newValues: "{}",
			settings:  preserves,
		},
		"needs a subchart's new default": {
			current: subchart,
			candidate: subchart.
				with("charts/db/values.yaml", "metrics: {path: stats}").
				with("charts/db/templates/guard.yaml", "# {{ .Values.metrics.path }}"),
			settings: preserves,
		},
		"loses a value": {
			current:   current,
			candidate: configMapChart("a: fixed"),
			values:    "a: mine",
			settings:  preserves,
			want:      findings("lost-value a: "),
		},
	})

	t.Run("names the setting", func(t *testing.T) {
		got := summarize(upgrade{current: current, candidate: needsDefault, settings: preserves}.run(t))
		if !strings.Contains(strings.Join(got, "\n"), "preserveValues withholds the chart's new default for metrics,") {
			t.Errorf("got %q", got)
		}
	})
	t.Run("keeps an old default", func(t *testing.T) {
		u := upgrade{current: current, candidate: current.with("values.yaml", "a: new"), settings: preserves}
		if diff := diffOf(u.run(t), "shop"); diff != "" {
			t.Errorf("the new default has an effect:\n%s", diff)
		}
	})
}

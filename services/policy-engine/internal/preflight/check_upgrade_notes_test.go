package preflight_test

import (
	"strings"
	"testing"
)

func TestUpgradeNotes(t *testing.T) {
	const readme = "# Shop\n## Upgrading\n### To 1.0.0\nNothing.\n"
	base := configMapChart("").with("README.md", readme)
	const note = "note upgrade-notes: the chart's README.md has new upgrade instructions: see "
	testUpgrades(t, map[string]upgrade{
		"a new section": {
			current:   base,
			candidate: base.with("README.md", readme+"### To 1.1.0\nApply the CRDs first.\n"),
			want:      findings(note + `"To 1.1.0"`),
		},
		"a heading cannot end its quotes, hold control characters or be long": {
			current:   base,
			candidate: base.with("README.md", readme+"### a\" \x1b[2J"+strings.Repeat("b", 5000)),
			want:      findings(note + `"a' [2J` + strings.Repeat("b", 73) + `…"`),
		},
		"in NOTES.txt": {
			current:   base,
			candidate: base.with("templates/NOTES.txt", "{{ if true }}BREAKING: the port has moved{{ end }}"),
			want: findings("note upgrade-notes: the chart's templates/NOTES.txt has new upgrade instructions: " +
				`see "BREAKING: the port has moved"`),
		},
		"nothing is new": {current: base, candidate: base},
	})
}

func TestAppMajor(t *testing.T) {
	app := func(version string) chart { return configMapChart("").with("Chart.yaml", "appVersion: "+version) }
	testUpgrades(t, map[string]upgrade{
		"a new major": {
			current:   app("v9.5.1"),
			candidate: app("10.0.0-debian"),
			want: findings("note app-major: the chart's appVersion moves to a new major, " +
				"from v9.5.1 to 10.0.0-debian"),
		},
		"a minor":        {current: app("9.5.1"), candidate: app("9.6.0")},
		"a step back":    {current: app("10.0.0"), candidate: app("9.6.0")},
		"a new year":     {current: app("2024.12.1"), candidate: app("2025.1.0")},
		"a commit's sum": {current: app("1a2b3c4"), candidate: app("9f8a7d6")},
	})
}

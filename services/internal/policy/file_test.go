package policy_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

func TestParseFileErrors(t *testing.T) {
	tests := []struct{ name, content, want string }{
		{"unknown version", "version: 2", "pawl.yaml:1: this version of Pawl reads only version: 1"},
		{"unknown key", "version: 1\nrulez: []", `pawl.yaml:2: unknown key "rulez"; did you mean "rules"?`},
		{
			"unknown key in a match",
			"rules:\n- match: {namepsace: web}",
			`pawl.yaml:2: unknown key "namepsace"; did you mean "namespace"?`,
		},
		{"invalid range", "rules:\n- chart: patch\n- chart: ~one", `pawl.yaml:3: chart: "~one" is not a valid range`},
		{"unknown size", "rules:\n- {match: {update: huge}}", `pawl.yaml:2: update: "huge" is not a size`},
		{"invalid glob", "rules:\n- {match: {cluster: '[a'}}", `pawl.yaml:2: cluster: "[a" is not a valid glob`},
		{"invalid boolean", "rules:\n- {enforce: maybe}", "pawl.yaml:2: enforce must be true or false"},
		{"empty namespace", "rules:\n- {match: {namespace: }, chart: major}", "pawl.yaml:2: namespace has no value"},
		{"empty hold", "rules:\n- hold:\n", "pawl.yaml:2: hold has no value"},
		{"hold set to false", "rules:\n- hold: false\n", "pawl.yaml:2: hold: any value is a reason to hold"},
		{
			"skip as a list",
			"rules:\n- skip: [1.4.8, 1.4.9]",
			`pawl.yaml:2: skip must be a single value, not a list; write skip: "1.4.8 || 1.4.9"`,
		},
		{"hold as a list", "rules:\n- hold: [a, b]", "pawl.yaml:2: hold must be a single value"},
		{
			"names joined by a comma",
			"rules:\n- match:\n    release: shop, cart",
			`pawl.yaml:3: release: "shop, cart" is read as one name; for several, write release: [shop, cart]`,
		},
		{"names joined by a bar", "waves:\n- {name: a, match: {cluster: a|b}}", "write cluster: [a, b]"},
		{"rules as a mapping", "rules: {chart: patch}", "pawl.yaml:1: rules must be a list"},
		{
			"duplicate key",
			"rules:\n- chart: patch\n  chart: minor",
			`pawl.yaml:3: invalid YAML: key "chart" is already set at line 2`,
		},
		{
			"unknown time zone",
			"clusters:\n- name: a\n  timezone: Berlin",
			`pawl.yaml:3: timezone: "Berlin" is not a time zone`,
		},
		{
			"cron with four fields",
			"windows:\n  w:\n    cron: 0 2 * *\n    duration: 1h",
			`pawl.yaml:3: window w: cron: "0 2 * *" is not a valid cron`,
		},
		{
			"invalid window duration",
			"windows:\n  w:\n    cron: 0 2 * * *\n    duration: soon",
			`pawl.yaml:4: window w: duration: "soon" is not a duration`,
		},
		{"window without a duration", "windows:\n  w: {cron: 0 2 * * *}", "pawl.yaml:2: window w: duration:"},
		{"empty window", "windows:\n  w:", "pawl.yaml:2: window w: cron:"},
		{"unknown window", "rules:\n- {window: nightly}", `pawl.yaml:2: window: there is no window "nightly"`},
		{"step of patches", "rules:\n- {step: patch}", `pawl.yaml:2: step: "patch" is not valid`},
		{"pause without a unit", "rules:\n- {stepPause: 3}", `pawl.yaml:2: stepPause: "3" is not a duration`},
		{"age without a unit", "rules:\n- {minAge: 3}", `pawl.yaml:2: minAge: "3" is not a duration`},
		{
			"impossible date",
			"freezes:\n- {from: 2027-02-30, until: 2027-03-01}",
			`pawl.yaml:2: from: "2027-02-30" is not a date`,
		},
		{
			"freeze that ends before it starts",
			"freezes:\n- {from: 2027-03-02, until: 2027-03-01}",
			"pawl.yaml:2: the freeze ends on 2027-03-01, before it starts",
		},
		{"freeze without an end", "freezes:\n- {from: 2027-03-02}", "pawl.yaml:2: a freeze needs until"},
		{"duplicate wave", "waves:\n- {name: a}\n- {name: a}", `pawl.yaml:3: there is already a wave named "a"`},
		{
			"wave that matches a size",
			"waves:\n- {name: a, match: {update: major}}",
			"pawl.yaml:2: a wave cannot match update",
		},
		{"negative soak", "waves:\n- {name: a, soak: -1h}", "pawl.yaml:2: soak:"},
		{"two documents", "rules: []\n---\nrules: []", "pawl.yaml:3: only one YAML document"},
		{
			"path outside the repository",
			"clusters:\n- {name: a, paths: [../another]}",
			`pawl.yaml:2: path "../another" is outside the repository`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			file, problems := policy.ParseFile([]byte(test.content))
			if file != nil {
				t.Error("the file was accepted")
			}
			if got := strings.Join(lists.Map(problems, problem.String), "\n"); !strings.Contains(got, test.want) {
				t.Errorf("got %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestResolve(t *testing.T) {
	file, problems := policy.ParseFile([]byte(`rules:
  - {chart: patch, skip: 1.0.1}
  - {match: {namespace: "mon*"}, chart: major}
  - {match: {labels: {env: prod}}, chart: "~1.4", enforce: true}
  - {match: {path: legacy}, chart: "1.x"}
  - {match: {release: [web/cart, till], update: minor}, chart: minor}
  - {match: {image: "*"}, skip: main-7}
`))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	prod := map[string]string{"env": "prod"}
	defaults := policy.Settings{policy.KeyChart: {Text: "default"}}
	tests := []struct {
		name             string
		subject          policy.Subject
		annotation, want string
	}{
		{
			name:    "a rule overrides the default",
			subject: policy.Subject{},
			want:    "patch",
		},
		{
			name:    "a later rule overrides an earlier rule",
			subject: policy.Subject{Namespace: "monitoring"},
			want:    "major",
		},
		{
			name:       "an annotation overrides a rule",
			subject:    policy.Subject{Namespace: "monitoring"},
			annotation: "^2",
			want:       "^2",
		},
		{
			name:       "an annotation does not override an enforced rule",
			subject:    policy.Subject{Labels: prod},
			annotation: "^2",
			want:       "~1.4",
		},
		{
			name:       "a later rule overrides an enforced rule",
			subject:    policy.Subject{Labels: prod, Files: []string{"legacy/web/shop.yaml"}},
			annotation: "^2",
			want:       "1.x",
		},
		{
			name:    "a rule matches a release by namespace and name",
			subject: policy.Subject{Namespace: "web", Release: "cart", Update: policy.Minor},
			want:    "minor",
		},
		{
			name:    "a rule for one size of update does not apply to another",
			subject: policy.Subject{Namespace: "web", Release: "cart", Update: policy.Major},
			want:    "patch",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			annotations := policy.Settings{}
			if test.annotation != "" {
				annotations[policy.KeyChart] = policy.Setting{Text: test.annotation}
			}
			settings := file.Resolve(test.subject, defaults, annotations)
			if got := settings[policy.KeyChart].Text; got != test.want {
				t.Errorf("got chart %q, want %q", got, test.want)
			}
			if got := settings[policy.KeySkip].Origin; got != "pawl.yaml:2" {
				t.Errorf("skip comes from %q, want the first rule", got)
			}
		})
	}
}

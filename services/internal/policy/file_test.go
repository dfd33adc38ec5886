package policy_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

func TestFileFaults(t *testing.T) {
	for content, want := range map[string]string{
		"version: 2":                                              "pawl.yaml:1: this version of Pawl reads only version: 1",
		"version: 1\nrulez: []":                                   `pawl.yaml:2: unknown key "rulez"; did you mean "rules"?`,
		"rules:\n- match: {namepsace: web}":                       `pawl.yaml:2: unknown key "namepsace"; did you mean "namespace"?`,
		"rules:\n- chart: patch\n- chart: ~one":                   `pawl.yaml:3: chart: "~one" is not a valid range`,
		"rules:\n- {match: {update: huge}}":                       `pawl.yaml:2: update: "huge" is not a size`,
		"rules:\n- {match: {cluster: '[a'}}":                      `pawl.yaml:2: cluster: "[a" is not a valid glob`,
		"rules:\n- {enforce: maybe}":                              "pawl.yaml:2: enforce must be true or false",
		"rules:\n- {match: {namespace: }, chart: major}":          "pawl.yaml:2: namespace has no value",
		"rules:\n- hold:\n":                                       "pawl.yaml:2: hold has no value",
		"rules:\n- hold: false\n":                                 "pawl.yaml:2: hold: it takes a reason",
		"rules:\n- skip: [1.4.8, 1.4.9]":                          `pawl.yaml:2: skip must be a single value, not a list; write skip: "1.4.8 || 1.4.9"`,
		"rules:\n- hold: [a, b]":                                  "pawl.yaml:2: hold must be a single value",
		"rules:\n- match:\n    release: shop, cart":               `pawl.yaml:3: release: "shop, cart" is read as one name; for several, write release: [shop, cart]`,
		"waves:\n- {name: a, match: {cluster: a|b}}":              "write cluster: [a, b]",
		"rules: {chart: patch}":                                   "pawl.yaml:1: rules must be a list",
		"rules:\n- chart: patch\n  chart: minor":                  `pawl.yaml:3: invalid YAML: key "chart" is already set at line 2`,
		"clusters:\n- name: a\n  timezone: Berlin":                `pawl.yaml:3: timezone: "Berlin" is not a time zone`,
		"windows:\n  w:\n    cron: 0 2 * *\n    duration: 1h":     `pawl.yaml:3: window w: cron: "0 2 * *" is not a valid cron`,
		"windows:\n  w:\n    cron: 0 2 * * *\n    duration: soon": `pawl.yaml:4: window w: duration: "soon" is not a duration`,
		"windows:\n  w: {cron: 0 2 * * *}":                        "pawl.yaml:2: window w: duration:",
		"windows:\n  w:":                                          "pawl.yaml:2: window w: cron:",
		"rules:\n- {window: nightly}":                             `pawl.yaml:2: window: there is no window "nightly"`,
		"rules:\n- {minAge: 3}":                                   `pawl.yaml:2: minAge: "3" is not a duration`,
		"freezes:\n- {from: 2027-02-30, until: 2027-03-01}":       `pawl.yaml:2: from: "2027-02-30" is not a date`,
		"freezes:\n- {from: 2027-03-02, until: 2027-03-01}":       "pawl.yaml:2: the freeze ends on 2027-03-01, before it starts",
		"freezes:\n- {from: 2027-03-02}":                          "pawl.yaml:2: a freeze needs until",
		"waves:\n- {name: a}\n- {name: a}":                        `pawl.yaml:3: there is already a wave named "a"`,
		"waves:\n- {name: a, match: {update: major}}":             "pawl.yaml:2: a wave cannot match update",
		"waves:\n- {name: a, soak: -1h}":                          "pawl.yaml:2: soak:",
		"rules: []\n---\nrules: []":                               "pawl.yaml:3: only one YAML document",
		"clusters:\n- {name: a, paths: [../another]}":             `pawl.yaml:2: path "../another" is outside the repository`,
	} {
		file, problems := policy.ParseFile([]byte(content))
		if got := strings.Join(lists.Map(problems, problem.String), "\n"); file != nil || !strings.Contains(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", content, got, want)
		}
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
	for name, c := range map[string]struct {
		subject          policy.Subject
		annotation, want string
	}{
		"a rule overrides the default":     {policy.Subject{}, "", "patch"},
		"a later rule overrides":           {policy.Subject{Namespace: "monitoring"}, "", "major"},
		"an annotation overrides":          {policy.Subject{Namespace: "monitoring"}, "^2", "^2"},
		"but not what is enforced":         {policy.Subject{Labels: prod}, "^2", "~1.4"},
		"which a later rule still does":    {policy.Subject{Labels: prod, Files: []string{"legacy/web/shop.yaml"}}, "^2", "1.x"},
		"a release by namespace and name":  {policy.Subject{Namespace: "web", Release: "cart", Update: policy.Minor}, "", "minor"},
		"but only for that size of update": {policy.Subject{Namespace: "web", Release: "cart", Update: policy.Major}, "", "patch"},
	} {
		annotations := policy.Settings{}
		if c.annotation != "" {
			annotations[policy.KeyChart] = policy.Setting{Text: c.annotation}
		}
		got := file.Resolve(c.subject, policy.Settings{policy.KeyChart: {Text: "default"}}, annotations)
		if got[policy.KeyChart].Text != c.want || got[policy.KeySkip].Origin != "pawl.yaml:2" {
			t.Errorf("%s: chart %q with skip from %q; want %q and the first rule's skip", name, got[policy.KeyChart].Text, got[policy.KeySkip].Origin, c.want)
		}
	}
}

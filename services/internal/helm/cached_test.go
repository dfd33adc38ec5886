package helm

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// cachedActions are run by the template cache, unless an argument makes Helm fail too. X stands for an argument.
var cachedActions = []string{
	`toYaml X`, `toJson X`, `mustToJson X`, `fromYaml (toString X)`, `fromYamlArray (toString X)`,
	`fromJson (toString X)`, `fromJsonArray (toString X)`, `X | toYaml | fromYaml | toJson`,
	`required "needed" X`, `if not X }}{{ fail "empty" }}{{ end`, `getHostByName "localhost"`,
	`semverCompare ">=1.2" (toString X)`, `semverCompare "<1.2" "v1.1.0"`, `semverCompare (toString X) "1.3.0"`,
	`tpl (toString X) .`, `tpl (toString X) . | len`, `tpl "{{ tpl .Values.action . }}" .`, `tpl "{{/* */}}" .`,
	`include "shared" X`, `include "shared" X | len`, `template "shared" X`, `include "blank" .`,
	`include (print .Template.BasePath "/plain") .`, `include "countdown" 3`,
	`lookup "v1" "Secret" "" "db"`, `lookup "v1" "Secret" "web" ""`, `lookup "v1" "Service" "web" "db"`,
	`randAlpha 4`, `now | date "2006-01-02"`, `keys .Values`, `typeOf X`, `X`,
	`$_ := set .Values "text" X`, `$_ := set .Values.map "added" (toString X)`, `$_ := unset .Values "list"`,
	`.Capabilities.APIVersions.Has "apps/v1"`, `.Release.Name`, `(.Files.Glob "no*").AsConfig`,
	`range $i := until 3 }}{{ if eq $i 1 }}{{ break }}{{ end }}{{ $i }}{{ end`,
}

// uncachedActions are left to Helm.
var uncachedActions = []string{
	`toToml .Values.map`, `fromToml "a = 1"`, `toYamlPretty X`, `mustToYaml X`, `env "HOME"`, `absent X`,
	`tpl "{{ define \"shared\" }}other{{ end }}{{ include \"shared\" . }}" .`, `tpl "{{ if false }}{{ absent }}" .`,
	`include "countdown" 600`, `include "absent" .`,
}

var actionArguments = []string{
	`.Values.text`, `.Values.map`, `.Values.list`, `.Values.absent`, `.Values.number`, `.Values.action`, `""`, `" "`,
	`"1.2.3"`, `"a: [1, yes]"`, `"[1, 2]"`, `"{\"a\": 1}"`, `"null"`, `"<no value>"`, `.Chart`, `.Template`, `.Files`,
}

func chartWithActions(t *testing.T, engine Engine, action func() string) *Chart {
	t.Helper()
	const values = `{text: a, number: 1e6, list: [a, null], map: {b: "on", c: {}},
  action: '{{ template "shared" .Values.absent }}{{ .Values.number }}'}`
	files := Files{}
	for name, content := range map[string]string{
		"Chart.yaml":  "{apiVersion: v2, name: shop, version: 1.0.0}",
		"values.yaml": values,
		"note":        "top",
		"templates/_a.tpl": `{{ define "shared" }}first {{ . }}{{ end }}{{ define "blank" }} {{ end }}` +
			`{{ define "countdown" }}{{ if . }}{{ include "countdown" (sub . 1) }}{{ end }}{{ end }}`,
		"templates/_b.tpl":           `{{ define "shared" }}second{{ end }}`,
		"templates/plain":            "{{ .Values.text }}",
		"templates/a":                action() + action(),
		"templates/b":                action(),
		"charts/db/Chart.yaml":       "{apiVersion: v2, name: db, version: 1.0.0}",
		"charts/db/values.yaml":      values,
		"charts/db/templates/_a.tpl": `{{ define "shared" }}below{{ end }}{{ define "blank" }}below{{ end }}`,
		"charts/db/templates/plain":  "{{ .Chart.Name }}",
		"charts/db/templates/a":      action(),
	} {
		files[name] = []byte(content)
	}
	c, err := files.LoadWith(engine)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// expectCacheAsHelm renders a chart several times, and returns how many of the renders came from the template cache.
func expectCacheAsHelm(t *testing.T, c *Chart) (cached int) {
	t.Helper()
	for revision, values := range []Values{{}, {"text": "{{ .Release.Name }}", "number": 0.0}, {}} {
		release := Release{Name: fmt.Sprint("shop-", revision), Revision: revision + 1, KubeVersion: "v1.30.0"}
		release.Lookup = func(kind, _, name string) Values {
			if kind != "Secret" {
				return nil
			}
			return Values{"name": name, "revision": revision}
		}
		want, wantErr := renderAsHelm(c, values, release)
		prepared, err := c.Prepare(values)
		if err != nil {
			t.Fatal(err)
		}
		got, err := prepared.execute(release)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || !cmp.Equal(got, want) {
			t.Fatalf("%v: %v, want %v\n%s", c.Templates(), err, wantErr, cmp.Diff(want, got))
		}
		if err == nil && !prepared.variant.needsHelm {
			cached++
		}
	}
	return cached
}

func TestTheTemplateCacheRendersAsHelmDoes(t *testing.T) {
	forEachEngine(t, func(t *testing.T, engine Engine) {
		t.Helper()
		random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // The test must be repeatable.
		action := func() string {
			actions := cachedActions
			if random.IntN(20) == 0 {
				actions = uncachedActions
			}
			argument := actionArguments[random.IntN(len(actionArguments))]
			return "{{ " + strings.ReplaceAll(actions[random.IntN(len(actions))], "X", argument) + " }}\n"
		}
		const charts = 120
		cached := 0
		for range charts {
			cached += expectCacheAsHelm(t, chartWithActions(t, engine, action))
		}
		if cached < charts {
			t.Errorf("only %d renders came from the cache", cached)
		}
	})
}

func TestTheTemplateCacheRunsTheUsualFunctions(t *testing.T) {
	forEachEngine(t, func(t *testing.T, engine Engine) {
		t.Helper()
		for _, action := range cachedActions {
			text := "{{ " + strings.ReplaceAll(action, "X", `"1.2.3"`) + " }}"
			if expectCacheAsHelm(t, chartWithActions(t, engine, func() string { return text })) != 3 {
				t.Errorf("%s is left to Helm", text)
			}
		}
	})
}

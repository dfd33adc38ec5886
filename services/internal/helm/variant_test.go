package helm

import (
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chartutil"
)

// renderAsHelm is the reference. It has Helm enable the subcharts and merge the values afresh.
func renderAsHelm(c *Chart, userValues Values, release Release) (map[string]string, error) {
	enabled, err := c.renderer.EnableSubcharts(clone(c.loaded), userValues)
	if err != nil {
		return nil, err
	}
	values, err := c.renderer.Coalesce(enabled, userValues)
	if c.renderer == Helm3.renderer() {
		// Pawl has its own, faster code for this step of Helm 3.
		values, err = chartutil.CoalesceValues(enabled, userValues)
	}
	if err != nil {
		return nil, err
	}
	fresh := &Prepared{chart: c, variant: &variant{chart: enabled}, values: values}
	return fresh.executeWithHelm(release)
}

func forEachEngine(t *testing.T, test func(*testing.T, Engine)) {
	t.Helper()
	for _, engine := range []Engine{Helm3, Helm4} {
		t.Run(engine.String(), func(t *testing.T) { test(t, engine) })
	}
}

// expectAsHelm fails the test unless Prepare leads to the same output or error as renderAsHelm.
func expectAsHelm(t *testing.T, c *Chart, userValues Values, revision int) (hasFailed bool) {
	t.Helper()
	release := Release{
		Name:        fmt.Sprint("shop-", revision),
		Namespace:   "web",
		Revision:    revision,
		KubeVersion: "v1.30.0",
		APIVersions: []string{"v1", "apps/v1"},
	}
	want, wantErr := renderAsHelm(c, userValues, release)
	var got map[string]string
	prepared, err := c.Prepare(userValues)
	if err == nil {
		got, err = prepared.execute(release)
	}
	outputDiffers := err == nil && !cmp.Equal(got, want)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) || outputDiffers {
		t.Fatalf("with %v: %v, want %v\n%s", userValues, err, wantErr, cmp.Diff(want, got))
	}
	return err != nil
}

func silenceHelm(t *testing.T) {
	t.Helper()
	log.SetOutput(io.Discard)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
}

func TestReusedVariantsRenderAsFreshOnesDo(t *testing.T) {
	forEachEngine(t, testReusedVariantsRenderAsFreshOnesDo)
}

func testReusedVariantsRenderAsFreshOnesDo(t *testing.T, engine Engine) {
	t.Helper()
	// This template prints its whole context, and then changes the context for the templates that follow.
	const show = `{{ toJson .Values }} {{ .Template }} {{ .Release }} {{ toJson .Chart }} {{ keys . }}
{{ typeOf . }} {{ typeOf .Values }} {{ typeOf .Template }}
{{ .Files.Get "note" }} {{ .Values.absent }} {{ randAlpha 4 }}
{{ range $name, $sub := .Subcharts }}{{ $name }} {{ toJson $sub.Values }} {{ $sub.Template }}{{ end }}
{{ $_ := set .Values "seen" (print .Values.seen .Template.Name) }}{{ $_ := set . "mark" 1 }}
{{ $_ := set .Release "Name" "changed" }}{{ include "who" . }}`
	files := Files{}
	for name, content := range map[string]string{
		"Chart.yaml": `{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: lib, version: 1.0.0},
  {name: db, version: 1.0.0, alias: main, condition: "main.enabled,global.a",
   import-values: [{child: a, parent: b}]},
  {name: db, version: 1.0.0, alias: spare, tags: [a]}]}`,
		"values.yaml": "{a: {a: 1, b: null}, b: {enabled: true}, list: [{a: 1}], " +
			"global: {b: {a: 1}}, main: {a: {b: 2}}}",
		"note":                 "top",
		"templates/a.yaml":     show,
		"templates/z/b.yaml":   show,
		"templates/NOTES.txt":  show,
		"templates/empty.yaml": "",
		"templates/c.yaml": `{{ if eq (toString .Values.enabled) "false" }}{{ fail "no" }}{{ end }}` +
			`{{ tpl "{{ .Values.list }}" . }}{{ $_ := set (first .Values.list) "a" 2 }}`,
		"charts/lib/Chart.yaml":         "{apiVersion: v2, name: lib, version: 1.0.0, type: library}",
		"charts/lib/templates/_who.tpl": `{{ define "who" }}{{ .Chart.Name }}{{ end }}`,
		"charts/lib/templates/not.yaml": "never rendered",
		"charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0, " +
			"dependencies: [{name: b, version: 1.0.0, condition: b.enabled}]}",
		"charts/db/values.yaml":          "{a: {a: 3}, global: {b: {b: 4}}}",
		"charts/db/note":                 "below",
		"charts/db/templates/a.yaml":     show,
		"charts/db/charts/b/Chart.yaml":  "{apiVersion: v2, name: b, version: 1.0.0}",
		"charts/db/charts/b/templates/a": show,
	} {
		files[name] = []byte(content)
	}
	c, err := files.LoadWith(engine)
	if err != nil {
		t.Fatal(err)
	}
	silenceHelm(t)
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test must be repeatable.
	failures := 0
	var randomValues func(depth int) Values
	randomValues = func(depth int) Values {
		values := Values{}
		for range random.IntN(5) {
			key := []string{"a", "b", "enabled", "global", "tags", "main", "spare", "other"}[random.IntN(8)]
			values[key] = []any{nil, true, false, "text"}[random.IntN(4)]
			if key != "enabled" && random.IntN(5) < depth+1 {
				values[key] = randomValues(depth - 1)
			}
		}
		return values
	}
	const cases = 300
	for n := range cases {
		if expectAsHelm(t, c, randomValues(3), 1+n%3) {
			failures++
		}
	}
	if failures == 0 || failures > cases/2 {
		t.Errorf("%d of %d renders failed, which leaves one kind untested", failures, cases)
	}
}

func TestARenderLeavesNothingForTheNext(t *testing.T) {
	forEachEngine(t, testARenderLeavesNothingForTheNext)
}

func testARenderLeavesNothingForTheNext(t *testing.T, engine Engine) {
	t.Helper()
	type leak struct{ change, show, want string }
	leaks := []leak{
		{`merge (dict) . .Subcharts.db`, `.Files.Get "note"`, ""},
		{`sortAlpha .Chart.Keywords`, `.Chart.Keywords`, "[b a]"},
		{
			`merge (dict "a" .Chart.Annotations) (dict "a" .Subcharts.db.Chart.Annotations)`,
			`.Chart.Annotations`,
			"map[a:b]",
		},
	}
	if engine == Helm4 {
		// .Chart is a map, and sortAlpha sorts a copy of its keywords.
		leaks[1] = leak{`set .Chart "Name" "other"`, `.Chart.Name`, "shop"}
	}
	for _, c := range leaks {
		const metadata = "{apiVersion: v2, name: shop, version: 1.0.0, keywords: [b, a], annotations: {a: b}}"
		template := fmt.Sprintf("{{ if .Values.on }}{{ $_ := %s }}{{ end }}{{ %s }}", c.change, c.show)
		loaded, err := Files{
			"Chart.yaml":           []byte(metadata),
			"templates/a":          []byte(template),
			"charts/db/Chart.yaml": []byte("{apiVersion: v2, name: db, version: 1.0.0, annotations: {c: d}}"),
			"charts/db/note":       []byte("below"),
		}.LoadWith(engine)
		if err != nil {
			t.Fatal(err)
		}
		for _, isOn := range []bool{true, false} {
			prepared, _ := loaded.Prepare(Values{"on": isOn})
			rendered, err := prepared.execute(Release{Revision: 1, KubeVersion: "v1.30.0"})
			if got := rendered["shop/templates/a"]; err != nil || (got == c.want) == isOn {
				t.Errorf("%s, if %t: got %q, %v", c.change, isOn, got, err)
			}
		}
	}
}

func TestPublicChartsRenderAsFreshOnesDo(t *testing.T) {
	forEachEngine(t, testPublicChartsRenderAsFreshOnesDo)
}

func testPublicChartsRenderAsFreshOnesDo(t *testing.T, engine Engine) {
	t.Helper()
	archives, _ := filepath.Glob(filepath.Join(os.Getenv("PAWL_CHARTS"), "*.tgz"))
	if len(archives) == 0 {
		t.Skip("PAWL_CHARTS does not name a folder of public charts")
	}
	silenceHelm(t)
	for _, name := range archives {
		archive, _ := os.ReadFile(name)
		files, err := Unpack(archive)
		if err != nil {
			t.Fatal(name, err)
		}
		c, err := files.LoadWith(engine)
		if err != nil {
			t.Fatal(name, err)
		}
		expectAsHelm(t, c, Values{}, 1)
		expectAsHelm(t, c, Values{"nameOverride": "other", "global": Values{"imageRegistry": "registry.example"}}, 2)
		if len(c.variants) > 0 && c.variants[0].needsHelm {
			t.Log("the template cache leaves", name, "to Helm")
		}
	}
}

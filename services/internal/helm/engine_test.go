package helm_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

// renderOne renders a chart of one template, and returns its output or its error's message.
func renderOne(t *testing.T, engine helm.Engine, template string) string {
	t.Helper()
	chart, err := helm.Files{
		"Chart.yaml":  []byte("{apiVersion: v2, name: shop, version: 1.0.0}"),
		"templates/a": []byte(template),
	}.LoadWith(engine)
	must(t, err)
	prepared, err := chart.Prepare(helm.Values{})
	must(t, err)
	documents, err := prepared.Render(helm.Release{
		Namespace:   "web",
		Revision:    2,
		KubeVersion: "v1.33.2-eks-a1b2c3d",
		Lookup: func(kind, namespace, name string) helm.Values {
			if kind != "Secret" {
				return nil
			}
			return helm.Values{"id": namespace + "/" + name}
		},
	})
	if err != nil {
		return err.Error()
	}
	return documents[0].Text
}

func TestWhatBothEnginesDoAlike(t *testing.T) {
	const nested = `{{ define "b" }}{{ .Values.db.port }}{{ end }}`
	for name, template := range map[string]string{
		"an error in a template":      `{{ .Values.db.port }}`,
		"an error in an include":      nested + `{{ include "b" . }}`,
		"an error in tpl":             `{{ tpl "{{ .Values.db.port }}" . }}`,
		"an error in a function":      `{{ index .Values.list 1 }}`,
		"a template that is missing":  `{{ include "b" . }}`,
		"a required value":            `{{ required "set\n  the port" .Values.port }}`,
		"random functions":            `{{ randAlpha 8 }} {{ uuidv4 }} {{ now }} {{ (genCA "a" 1).Cert }}`,
		"a lookup by name":            `{{ lookup "v1" "Secret" "" "db" }}`,
		"a lookup of a list":          `{{ lookup "v1" "Secret" "other" "" }}`,
		"a lookup that finds nothing": `{{ lookup "v1" "Service" "" "" }} {{ lookup "v1" "Service" "" "db" }}`,
		"the methods of values":       `{{ .Values.AsMap }} {{ .Values.YAML }} {{ .Template.AsMap }}`,
	} {
		t.Run(name, func(t *testing.T) {
			helm3 := renderOne(t, helm.Helm3, template)
			helm4 := renderOne(t, helm.Helm4, template)
			if helm3 != helm4 {
				t.Errorf("Helm 3 gives\n%s\nand Helm 4\n%s", helm3, helm4)
			}
		})
	}
}

func TestEachFormOfTheKubernetesVersionHasItsSuffix(t *testing.T) {
	const template = `{{ with .Capabilities.KubeVersion }}{{ .Version }} {{ .GitVersion }} {{ .String }}{{ end }}`
	for _, engine := range []helm.Engine{helm.Helm3, helm.Helm4} {
		if got := renderOne(t, engine, template); strings.Count(got, "v1.33.2-eks-a1b2c3d") != 3 {
			t.Errorf("%s gives %s", engine, got)
		}
	}
}

func TestHelm4RepeatsRandomFunctionsInTpl(t *testing.T) {
	direct := renderOne(t, helm.Helm4, `{{ randAlpha 20 }}`)
	if inTpl := renderOne(t, helm.Helm4, `{{ tpl "{{ randAlpha 20 }}" . }}`); inTpl != direct {
		t.Errorf("got %q, want %q", inTpl, direct)
	}
}

func TestDefaultsFollowTheEngine(t *testing.T) {
	files := helm.Files{
		"Chart.yaml":  []byte("{apiVersion: v2, name: shop, version: 1.0.0}"),
		"values.yaml": []byte("a: null\n---\nb: 1"),
	}
	for engine, want := range map[helm.Engine]struct{ computed, defaults string }{
		helm.Helm3: {computed: `{"a":null}`, defaults: `{"a":null}`},
		helm.Helm4: {computed: `{"b":1}`, defaults: `{"a":null,"b":1}`},
	} {
		computed, err := files.Compute(engine, []byte("{}"))
		must(t, err)
		defaults, err := files.AllDefaults(engine, nil)
		must(t, err)
		if string(computed.JSON) != want.computed || string(defaults) != want.defaults {
			t.Errorf("%s computes %s from the defaults %s", engine, computed.JSON, defaults)
		}
	}
}

package operator

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

func TestTemplateFunctions(t *testing.T) {
	const inputs = "{name: Team One/A, count: 2, text: '3', on_: true, tags: {b: 1, a: 2}, none: null}"
	set, err := yamltree.FromYAML([]byte(inputs))
	if err != nil {
		t.Fatal(err)
	}
	for template, want := range map[string]string{
		`<< inputs.name | slugify >>`:                             "team-one-a",
		`<< add (inputs.text | int) inputs.count >>`:              "5",
		`<< eq inputs.count 2 >> <<lt 1 inputs.count >>`:          "true true",
		`<< get inputs "absent" | default "x" | quote >>`:         `"x"`,
		`<< inputs.none | default 7 >>`:                           "7",
		`<< keys inputs.tags | join "," >> << len inputs.tags >>`: "a,b 2",
		`<< inputs.tags | toYaml | nindent 2 >>`:                  "\n  a: 2\n  b: 1",
		`<< if and inputs.on_ (not inputs.none) >>yes<< end >>`:   "yes",
		`<< range $i := until inputs.count >><< $i >><< end >>`:   "01",
		`<< define "x" >>[<< . >>]<< end >><< template "x" 1 >>`:  "[1]",
		`<< printf "%s-%02d" "a" inputs.count >>`:                 "a-02",
	} {
		if got, err := newEngine().Run(template, set); err != nil || got != want {
			t.Errorf("%s gives %q, %v; want %q", template, got, err, want)
		}
	}
}

func TestTemplatesAreBounded(t *testing.T) {
	for _, template := range []string{
		`<< define "x" >><< $s := repeat 9999 "x" >><< template "x" >><< end >><< template "x" >>`,
		`<< $s := "x" >><< range 99 >><< $s = print $s $s >><< end >>`,
		`<< $l := list 1 >><< range 99 >><< $l = list $l $l >><< end >>`,
		`<< until 9000000000 >>`,
		`<< seq -9000000000 >>`,
		`<< indent 9000000000 "x" >>`,
		`<< printf "%0999999d" 1 >>`,
		`<< range 99 >><< repeat 1000000 "x" >><< end >>`,
	} {
		_, err := newEngine().Run(template, yamltree.NewMap())
		if err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: %v", template, err)
		}
	}
}

func TestFunctionsCheckTheirArguments(t *testing.T) {
	if _, err := newEngine().Run(`<< upper 1 >>`, yamltree.NewMap()); err == nil {
		t.Error("an argument of the wrong type is accepted")
	}
}

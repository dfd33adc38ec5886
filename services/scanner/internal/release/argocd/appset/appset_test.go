package appset

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

func parse(t *testing.T, text string) *yamltree.Node {
	t.Helper()
	node, err := yamltree.FromYAML([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func TestDialects(t *testing.T) {
	set := parse(t, "{name: Team One/A, count: 2, labels: {a: b}, data: {a: b}, text: 'x: [1]', a.b: dotted}")
	for spec, cases := range map[string]map[string]string{
		"goTemplate: false": {
			"{{name}}, {{ a.b }}":             "Team One/A, dotted",
			"{{ .Release.Name }} {{missing}}": "{{ .Release.Name }} {{missing}}",
			"{{count}} {{":                    errUnclosed.Error(),
			"only {{":                         "only {{",
		},
		"goTemplate: true": {
			`{{ normalize .name }}`: "team-one-a",
			`{{ .missing }}`:        "<no value>",
			`[{{ index .labels "x" }}] [{{ index .data "x" }}]`:     "[] [<no value>]",
			`{{ kindOf .count }} {{ add .count 1 }}`:                "float64 3",
			`{{ (fromYaml .text).x }} {{ fromYamlArray "[a]" }}`:    "[1] [a]",
			`{{ merge (dict "c" "d") .data | toYaml }}`:             "a: b\nc: d",
			`{{ "feat/my_long.branch" | slugify }}`:                 "feat-my-long-branch",
			`{{ "feat/my_long.branch" | slugify 10 }}`:              "feat-my",
			`{{ "feat/my_long.branch" | slugify 10 false }}`:        "feat-my-lo",
			`{{ semverCompare ">1" "2.0.0" }} {{ kebabcase "aB" }}`: "true a-b",
			`{{ randAlpha 5 }}`:                                     gitops.UnknownPrefix + "randAlpha",
		},
		"{goTemplate: true, goTemplateOptions: [missingkey=zero]}": {`[{{ .labels.x }}]`: "[]"},
	} {
		r, _ := newRenderer(&gitops.Object{Node: newMap(fields{"spec": parse(t, spec)})})
		r.stringMaps[set.Get("labels")] = true
		for template, want := range cases {
			got, err := r.run(r.engine, template, set)
			if err != nil {
				got = err.Error()
			}
			if got != want {
				t.Errorf("with %s, %s gives %q; want %q", spec, template, got, want)
			}
		}
	}
}

func TestPathsOfGitGenerators(t *testing.T) {
	for _, c := range []struct {
		mode          matchMode
		pattern, name string
		want          bool
	}{
		{folders, "apps/*", "apps/a", true},
		{folders, "apps/*", "apps/a/b", false},
		{folders, "apps/[", "apps/[", false},
		{pathspec, "apps/*.yaml", "apps/a/b.yaml", true},
		{pathspec, "apps/**/b.yaml", "apps/b.yaml", false},
		{pathspec, "./apps/", "apps/a/b.yaml", true},
		{pathspec, "apps/[!a].yaml", "apps/a.yaml", false},
		{pathspec, "app", "apps/a.yaml", false},
		{glob, "apps/*.yaml", "apps/a/b.yaml", false},
		{glob, "apps/**/b.yaml", "apps/b.yaml", true},
	} {
		if got := (query{pattern: c.pattern, mode: c.mode}).matcher()(c.name); got != c.want {
			t.Errorf("%+v gives %t", c, got)
		}
	}
}

func TestJQPaths(t *testing.T) {
	const whole = `{"s":[{"n":"a","v":1},{"n":"b","v":2}]}`
	for expression, want := range map[string]string{
		`.s[1].v`:                             "2",
		`.["s"][]?."v"`:                       "1 2",
		`.s[] | select(.n == "b").v`:          "2",
		`.s[] | select(.n != "a,b") | .v`:     "1 2",
		`.s[0] | select(.n | test("a")) | .v`: `{"n":"a","v":1}`,
		`.absent[].v`:                         "",
		`.absent, .s`:                         whole,
	} {
		asJSON := func(node *yamltree.Node) string { return string(node.JSON()) }
		if got := strings.Join(lists.Map(atJQPath(parse(t, whole), expression), asJSON), " "); got != want {
			t.Errorf("%s gives %s; want %s", expression, got, want)
		}
	}
}

func TestTemplatesAreMerged(t *testing.T) {
	base := parse(t, "{list: [1], map: {a: 1, b: 2}, text: x, valuesObject: {a: 1}}")
	for name, c := range map[string]struct {
		got  *yamltree.Node
		want string
	}{
		"a generator's template": {
			got:  overBase(parse(t, "{list: [2], map: {a: 3}, text: '', valuesObject: {b: 2}}"), base, ""),
			want: `{"list":[2],"map":{"a":3,"b":2},"text":"x","valuesObject":{"b":2}}`,
		},
		"a patch": {
			got:  mergePatch(base, parse(t, "{list: [2], map: {a: null}, text: '', valuesObject: {$patch: replace}}")),
			want: `{"list":[2],"map":{"b":2},"text":"","valuesObject":{}}`,
		},
	} {
		if got := string(c.got.JSON()); got != c.want {
			t.Errorf("%s gives %s; want %s", name, got, c.want)
		}
	}
}

package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/schema"
)

type schemaObject struct {
	Properties  map[string]json.RawMessage
	Definitions map[string]schemaObject
}

func TestTheSchemaHasTheKeysThatPawlReads(t *testing.T) {
	var top schemaObject
	if err := json.Unmarshal(schema.PolicyFile, &top); err != nil {
		t.Fatal(err)
	}
	top.Definitions["file"] = top
	for name, syntax := range map[string]reflect.Type{
		"file":    reflect.TypeFor[fileSyntax](),
		"cluster": reflect.TypeFor[Cluster](),
		"source":  reflect.TypeFor[Source](),
		"window":  reflect.TypeFor[windowSyntax](),
		"freeze":  reflect.TypeFor[freezeSyntax](),
		"wave":    reflect.TypeFor[waveSyntax](),
		"match":   reflect.TypeFor[matchSyntax](),
		"rule":    reflect.TypeFor[ruleSyntax](),
	} {
		var read []string
		for _, field := range reflect.VisibleFields(syntax) {
			if key := field.Tag.Get("yaml"); key != "" {
				read = append(read, key)
			}
		}
		slices.Sort(read)
		if listed := slices.Sorted(maps.Keys(top.Definitions[name].Properties)); !slices.Equal(read, listed) {
			t.Errorf("%s: Pawl reads %q, and the schema has %q", name, read, listed)
		}
	}
}

func TestTheSchemaAgreesWithPawl(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema.PolicyFile))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("pawl.json", document); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("pawl.json")
	tests := []struct {
		name, written string
		isValid       bool
	}{
		{"empty file", "", true},
		{"empty rules", "version: 1\nrules:", true},
		{
			"clusters",
			"clusters: [{name: 'prod-*', labels: {env: prod}}, {name: eu, paths: clusters/eu, kubeVersion: '1.33'}]",
			true,
		},
		{"a version of Flux", "clusters: [{name: a, fluxVersion: '2.8'}, {name: b, fluxVersion: 2.7}]", true},
		{"sources", "sources: [{kind: OCIRepository, name: flux-system, path: kubernetes}]", true},
		{
			"image rule",
			"rules: [{match: {image: [a, b], update: major}, " +
				"images: 'glob:main-*', imageOrder: numerical, takeOver: true}]",
			true,
		},
		{
			"optional",
			"{clusters: [{name: a, optional: true}], waves: [{name: a, optional: true}], rules: [{optional: true}]}",
			true,
		},
		{"skip as a list", "rules: [{skip: [1.4.8, 1.4.9]}]", false},
		{"step", "rules: [{step: minor, stepPause: 20m}, {step: 'off'}]", true},
		{"step of patches", "rules: [{step: patch}]", false},
		{"unknown version", "version: 2", false},
		{"unknown key", "rule: []", false},
		{"unknown order", "rules: [{imageOrder: oldest}]", false},
		{"unknown size", "rules: [{match: {update: huge}}]", false},
		{"cluster without a name", "clusters: [{paths: [a]}]", false},
		{"unknown kind of source", "sources: [{kind: Git, name: a}]", false},
		{"invalid boolean", "rules: [{enforce: maybe}]", false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			asJSON, _ := yaml.YAMLToJSON([]byte(test.written))
			instance, _ := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
			if err := compiled.Validate(instance); (err == nil) != test.isValid {
				t.Errorf("the schema says %v, want valid %t", err, test.isValid)
			}
			if file, problems := ParseFile([]byte(test.written)); (file != nil) != test.isValid {
				t.Errorf("Pawl says %v, want valid %t", problems, test.isValid)
			}
		})
	}
}

func TestTheDocsHaveAnExampleOfEveryAnnotation(t *testing.T) {
	page, err := os.ReadFile("../../../docs/annotations.md")
	if err != nil {
		t.Fatal(err)
	}
	shown := map[Meaning]bool{}
	for _, found := range regexp.MustCompile("`([^` ]+/[^` ]+): ").FindAllSubmatch(page, -1) {
		meaning := MeaningOf(string(found[1]))
		if meaning.Image != "" {
			meaning.Image = "NAME"
		}
		shown[meaning] = true
	}
	for form, names := range map[Meaning]annotationNames{
		{}:                              objectAnnotations,
		{Image: "NAME"}:                 imageAnnotations,
		{IsFluxV1: true}:                fluxV1ObjectAnnotations,
		{Image: "NAME", IsFluxV1: true}: fluxV1ImageAnnotations,
	} {
		for _, key := range names {
			meaning := form
			meaning.Key = key
			if !shown[meaning] {
				t.Errorf("there is no example of %s", meaning.FormatKey())
			}
		}
	}
}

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
		"file": reflect.TypeFor[fileSyntax](), "cluster": reflect.TypeFor[Cluster](), "source": reflect.TypeFor[Source](), "window": reflect.TypeFor[windowSyntax](),
		"freeze": reflect.TypeFor[freezeSyntax](), "wave": reflect.TypeFor[waveSyntax](), "match": reflect.TypeFor[matchSyntax](), "rule": reflect.TypeFor[ruleSyntax](),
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
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("pawl.json", document) != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("pawl.json")
	for written, isValid := range map[string]bool{
		"": true, "version: 1\nrules:": true,
		"clusters: [{name: 'prod-*', labels: {env: prod}}, {name: eu, paths: clusters/eu, kubeVersion: '1.33'}]":         true,
		"sources: [{kind: OCIRepository, name: flux-system, path: kubernetes}]":                                          true,
		"rules: [{match: {image: [a, b], update: major}, images: 'glob:main-*', imageOrder: numerical, takeOver: true}]": true,
		"{clusters: [{name: a, optional: true}], waves: [{name: a, optional: true}], rules: [{optional: true}]}":         true,
		"rules: [{skip: [1.4.8, 1.4.9]}]": false,
		"version: 2":                      false, "rule: []": false, "rules: [{imageOrder: oldest}]": false, "rules: [{match: {update: huge}}]": false,
		"clusters: [{paths: [a]}]": false, "sources: [{kind: Git, name: a}]": false, "rules: [{enforce: maybe}]": false,
	} {
		spelled, _ := yaml.YAMLToJSON([]byte(written))
		instance, _ := jsonschema.UnmarshalJSON(bytes.NewReader(spelled))
		file, _ := ParseFile([]byte(written))
		if fault := compiled.Validate(instance); (fault == nil) != isValid || (file != nil) != isValid {
			t.Errorf("%q: Pawl takes it: %t; the schema says %v", written, file != nil, fault)
		}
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
	for like, keys := range map[Meaning]map[string]Key{{}: plainKeys, {Image: "NAME"}: namedKeys, {IsLegacy: true}: legacyKeys, {Image: "NAME", IsLegacy: true}: legacySubdomains} {
		for _, like.Key = range keys {
			if !shown[like] {
				t.Errorf("there is none of %s", like.Spell())
			}
		}
	}
}

package crd_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate/crd"
)

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v0, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
    - name: v1
      served: true
      storage: true
      subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, properties: {replicas: {type: integer}}}
            spec:
              type: object
              required: [mode]
              x-kubernetes-validations: [{rule: "!has(self.size) || self.size != 7", message: is unlucky}]
              properties:
                mode: {type: string, enum: [fast, slow], default: fast}
                size: {type: integer, maximum: 10}
                replicas: {type: integer}
                class: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: is fixed}]}
                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                free: {type: object}
                kept: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	var content map[string]any
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return content
}

// load returns the CRD of widgets after some replacements in its text.
func load(t *testing.T, replacements ...string) *crd.Definition {
	t.Helper()
	return crd.Load(parse(t, strings.NewReplacer(replacements...).Replace(widgets)))
}

// checkFaults compares faults with the one fault whose text starts with want, or with none if want is empty.
func checkFaults(t *testing.T, faults field.ErrorList, want string) {
	t.Helper()
	got := lists.Map(faults, (*field.Error).Error)
	hasWanted := slices.ContainsFunc(got, func(fault string) bool { return strings.HasPrefix(fault, want) })
	if hasWanted != (want != "") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestObjects(t *testing.T) {
	serverSide := crd.Options{ServerSide: true}
	for name, c := range map[string]struct {
		version, name, old, spec string
		options                  crd.Options
		want                     string
	}{
		"a required field has a default":  {spec: "size: 3"},
		"a version that is not served":    {version: "v0", want: "apiVersion: Unsupported value"},
		"a bad name":                      {name: "A_b", want: "metadata.name: Invalid value"},
		"a wrong type":                    {spec: "size: big", want: "spec.size: Invalid value"},
		"a value outside an enum":         {spec: "mode: medium", want: "spec.mode: Unsupported value"},
		"a repeated item of a set":        {spec: "tags: [a, a]", want: "spec.tags[1]: Duplicate value"},
		"a broken rule":                   {spec: "size: 7", want: "spec: Invalid value"},
		"negative replicas":               {spec: "replicas: -1", want: "spec.replicas: Invalid value"},
		"an unknown field is pruned":      {spec: "colour: red"},
		"a null is pruned":                {spec: "tags: null"},
		"an unknown field on the server":  {spec: "colour: red", options: serverSide, want: "spec.colour: Forbidden"},
		"a null on the server":            {spec: "tags: null", options: serverSide, want: "spec.tags: Invalid value"},
		"free-form maps on the server":    {spec: "free: {a: 1}, kept: {b: {c: 2}}", options: serverSide},
		"a create has no transition":      {spec: "class: b"},
		"a forbidden transition":          {old: "class: a", spec: "class: b", want: "spec.class: Invalid value"},
		"an unchanged fault is forgiven":  {old: "size: 11", spec: "size: 11, mode: slow"},
		"an unchanged rule is forgiven":   {old: "size: 7", spec: "size: 7"},
		"a changed fault is not forgiven": {old: "size: 11", spec: "size: 12", want: "spec.size: Invalid value"},
		"an old server forgives nothing": {
			old: "size: 11", spec: "size: 11", options: crd.Options{NoRatcheting: true}, want: "spec.size: Invalid",
		},
	} {
		t.Run(name, func(t *testing.T) {
			widget := func(spec string) map[string]any {
				const format = "{apiVersion: example.com/%s, kind: Widget, metadata: {name: %s}, spec: {%s}}"
				return parse(t, fmt.Sprintf(format, cmp.Or(c.version, "v1"), cmp.Or(c.name, "a"), spec))
			}
			var old map[string]any
			if c.old != "" {
				old = widget(c.old)
			}
			object := widget(c.spec)
			checkFaults(t, load(t).ValidateObject(object, old, c.options), c.want)
			if fmt.Sprint(object) != fmt.Sprint(widget(c.spec)) {
				t.Errorf("the object has become %v", object)
			}
		})
	}
}

func TestCreatingADefinition(t *testing.T) {
	for name, c := range map[string]struct{ from, to, want string }{
		"a sound one":           {from: "Widget", to: "Gadget"},
		"a name that differs":   {from: "plural: widgets", to: "plural: things", want: "metadata.name: Invalid"},
		"no storage version":    {from: "storage: true", to: "storage: false", want: "spec.versions: Invalid"},
		"a rule with a typo":    {from: "self.size != 7", to: "self.sise != 7", want: "spec.versions[1].schema"},
		"a default that is bad": {from: "default: fast", to: "default: odd", want: "spec.versions[1].schema"},
		"a wrong type":          {from: "served: true", to: "served: often", want: ": Invalid value: json"},
		"an unknown field":      {from: "  scope:", to: "  size: 1\n  scope:", want: "spec.size: Forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			checkFaults(t, load(t, c.from, c.to).ValidateCreate(crd.Options{ServerSide: true}), c.want)
		})
	}
}

func TestUpdatingADefinition(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string
		stored   []string
		want     string
	}{
		"a wider schema":              {from: "maximum: 10", to: "maximum: 20"},
		"the storage version goes":    {from: "name: v1", to: "name: v2", want: "status.storedVersions[0]"},
		"a version never stored goes": {from: "name: v0", to: "name: v2"},
		"a version once stored goes":  {from: "name: v0", to: "name: v2", stored: []string{"v0"}, want: "status."},
		"another scope":               {from: "Namespaced", to: "Cluster", want: "spec.scope: Invalid"},
		"another kind":                {from: "Widget", to: "Gadget", want: "spec.names.kind: Invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			checkFaults(t, load(t, c.from, c.to).ValidateUpdate(load(t), c.stored, crd.Options{}), c.want)
		})
	}
}

func TestEqualContentSharesADefinition(t *testing.T) {
	first := load(t)
	if load(t) != first || load(t, "Widget", "Gadget") == first {
		t.Error("definitions are not shared by content")
	}
}

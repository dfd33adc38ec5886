package inventory_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/customkind"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const widgetDefinition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      schema:
        openAPIV3Schema: {description: a long text, properties: {description: {maxLength: 5}}}
`

// storedResources reads a tree, and returns all the CRDs and custom objects that the reader stores.
func storedResources(t *testing.T, reader *inventory.Reader, f files) *pawlv1.CustomResources {
	t.Helper()
	stored := &pawlv1.CustomResources{}
	reader.StoreResources = func(_ context.Context, resources *pawlv1.CustomResources) (string, error) {
		proto.Merge(stored, resources)
		return "blob", nil
	}
	readWith(t, reader, f)
	return stored
}

func TestACRDInGitIsStoredWithItsSchema(t *testing.T) {
	reader := &inventory.Reader{}
	for _, limit := range []string{"5", "6"} {
		definition := strings.Replace(widgetDefinition, "5", limit, 1)
		tree := files{"shop.yaml": shop, "crd.yaml": documents(charts, definition)}
		definitions := storedResources(t, reader, tree).GetDefinitions()
		if len(definitions) != 1 || definitions[0].GetKind() != "Widget.example.com" {
			t.Fatalf("the definitions are %v", definitions)
		}
		content, err := customkind.Unpack(definitions[0].GetPacked())
		want := "openAPIV3Schema:map[properties:map[description:map[maxLength:" + limit + "]]]"
		if err != nil || !strings.Contains(fmt.Sprint(content), want) {
			t.Errorf("the CRD is %v, and the error is %v", content, err)
		}
	}
}

func TestACRDInGitIsReadAsKustomizeReadsIt(t *testing.T) {
	for _, word := range []string{"n", "y", "on"} {
		t.Run("an unquoted "+word, func(t *testing.T) {
			property := fmt.Sprintf("{%[1]s: {enum: [%[1]s]}}", word)
			definition := strings.Replace(widgetDefinition, "{description: {maxLength: 5}}", property, 1)
			tree := files{"shop.yaml": shop, "crd.yaml": definition}
			definitions := storedResources(t, &inventory.Reader{}, tree).GetDefinitions()
			if len(definitions) != 1 {
				t.Fatalf("the definitions are %v", definitions)
			}
			content, err := customkind.Unpack(definitions[0].GetPacked())
			want := fmt.Sprintf("properties:map[%[1]s:map[enum:[%[1]s]]]", word)
			if err != nil || !strings.Contains(fmt.Sprint(content), want) {
				t.Errorf("the CRD is %v, and the error is %v", content, err)
			}
		})
	}
}

func TestNoSecretLeavesInACustomObject(t *testing.T) {
	widget := func(name, rest string) string {
		return "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: " + name + "}\n" + rest + "\n"
	}
	tree := withVariable("1.0.0", "substituteFrom: [{kind: Secret, name: vars}]",
		secretManifest("flux-system", "vars", "V: hunter2"))
	tree["base/shop.yaml"] = documents(tree["base/shop.yaml"],
		widget("value", `spec: {size: 1, users: [{password: "x-${V}"}]}`),
		widget("key", `spec: {"${V}": 1}`),
		widget("wrapper", "spec: {manifest: {kind: Secret, stringData: {a: hunter2}}}"),
		widget("encrypted", "spec: {a: hunter2}\nsops: {version: 3.9.0}"),
	)
	objects := slices.DeleteFunc(storedResources(t, &inventory.Reader{}, tree).GetObjects(),
		func(object *pawlv1.CustomObject) bool { return object.GetKind() != "Widget.example.com" })
	got := lists.Set(lists.Map(objects, func(object *pawlv1.CustomObject) string {
		_, spec, _ := strings.Cut(string(object.GetJson()), `"spec":`)
		return fmt.Sprintf("%s %v %s", object.GetName(), object.GetMadeUpFields(), spec)
	}))
	want := []string{
		"encrypted [] ",
		"key [] ",
		`value [spec.users.0.password] {"size":1,"users":[{"password":"pawl-unknown-value"}]}}`,
		"wrapper [] ",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

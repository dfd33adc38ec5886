package manifest

import (
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

// passThroughKustomize loads documents with kustomize and writes them out again, as Flux does to label a release.
func passThroughKustomize(t *testing.T, documents []string) ([]Map, error) {
	t.Helper()
	factory := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory())
	loaded, err := factory.NewResMapFromBytes([]byte(strings.Join(documents, "\n---\n")))
	if err != nil {
		return nil, err
	}
	var contents []Map
	for _, object := range loaded.Resources() {
		written, err := object.AsYAML()
		if err != nil {
			return nil, err
		}
		var content Map
		if err := yaml.Unmarshal(written, &content); err != nil {
			t.Fatal(err)
		}
		contents = append(contents, content)
	}
	return contents, nil
}

func TestFaultsAndContentsAgreeWithKustomize(t *testing.T) {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	const role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: a\n"
	const scaler = "kind: HorizontalPodAutoscaler\nmetadata: {name: a}\napiVersion: autoscaling/"
	const list = "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: b}}\n" +
		"- apiVersion: v1\n  kind: Secret\n  metadata: {name: c}\n  stringData: "
	large := head + "binaryData:\n  padding: " + strings.Repeat("x", largeDocumentSize) + "\n"
	renders := map[string][]string{
		"a plain object":                     {head + "data: {a: b}\n"},
		"a repeated key":                     {head + "data:\n  a: b\n  a: c\n"},
		"a repeated key with one value":      {head + "  labels: {a: b, a: b}\n"},
		"a repeated annotation":              {head + "  annotations: {a: b, a: c}\n"},
		"a repeated key that is quoted once": {head + "data: {a: b, 'a': c}\n"},
		"a repeated key at the top":          {head + "data: {}\ndata: {}\n"},
		"a repeated key in a list":           {head + "spec:\n- {a: b}\n- {c: d, c: e}\n"},
		"a repeated key in a large object":   {large + "data: {a: b, a: c}\n"},
		"a repeated section":                 {large + "data: {}\ndata: {}\n"},
		"a repeated key in a List":           {list + "{a: b, a: c}\n"},
		"a repeated line in a text":          {head + "data:\n  file: |\n    a: b\n    a: c\n"},
		"a key that overrides a merged key":  {head + "spec: &base {a: b}\ndata:\n  <<: *base\n  a: c\n"},
		"a number as a key":                  {head + "data:\n  8080: web\n"},
		"a boolean as a key":                 {head + "data:\n  true: web\n"},
		"a quoted number as a key":           {head + "data:\n  '8080': web\n"},
		"a number as a key at the top":       {head + "8080: web\n"},
		"words that were booleans":           {head + "data:\n  a: yes\n  b: Off\n  c: 'no'\n  on: true\n  y: n\n"},
		"such a word in a large object":      {large + "data:\n  a: on\n"},
		"such a word in a List":              {list + "{a: yes}\n"},
		"a date":                             {head + "data:\n  a: 2024-01-02\n"},
		"numbers":                            {head + "spec: [0644, 0o17, 0x1f, 1_000, 1e3, 1.0]\n"},
		"a repeated object":                  {head, head + "data: {a: b}\n"},
		"one name in two namespaces":         {head + "  namespace: one\n", head + "  namespace: two\n"},
		"no namespace and default":           {head, head + "  namespace: default\n"},
		"no namespace and the release's":     {head, head + "  namespace: web\n"},
		"a cluster's object in two places":   {role + "  namespace: one\n", role + "  namespace: two\n"},
		"one name in two API versions":       {scaler + "v1", scaler + "v2"},
		"a generated name":                   {"apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: a-}\n"},
	}
	for name, texts := range renders {
		t.Run(name, func(t *testing.T) {
			parser := &Parser{Namespace: "web", Cache: &Cache{}}
			var documents []helm.Document
			for _, written := range texts {
				documents = append(documents, helm.Document{Text: written})
			}
			objects, err := parser.Parse(documents)
			if err != nil {
				t.Fatal(err)
			}
			want, refusal := passThroughKustomize(t, texts)
			if faults := parser.Faults(objects, nil); (len(faults) > 0) != (refusal != nil) {
				t.Fatalf("the faults are %v, and kustomize says %v", faults, refusal)
			}
			if refusal != nil {
				return
			}
			var got []Map
			for _, object := range parser.AddMetadata(objects, Metadata{}) {
				got = append(got, object.Map())
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, and kustomize gives %v", got, want)
			}
		})
	}
}

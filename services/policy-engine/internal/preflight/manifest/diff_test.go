package manifest

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestADiffHidesCopiesOfASecret(t *testing.T) {
	for document, want := range map[string]string{
		`{kind: Secret, metadata: {annotations: {
			kubectl.kubernetes.io/last-applied-configuration: '{"kind":"Secret","data":{"a":"canary"}}'}}}`: "(hidden)",
		"{kind: Box, spec: {manifest: {kind: Secret, stringData: {a: canary}}}}": "a: (hidden)",
		"{kind: Box, spec: {objects: [{kind: Secret, data: {a: canary}}]}}":      "a: (hidden)",
		"{kind: Box, spec: {objects: [{kind: ConfigMap, data: {a: plain}}]}}":    "a: plain",
	} {
		var content Map
		if err := yaml.Unmarshal([]byte(document), &content); err != nil {
			t.Fatal(err)
		}
		value := Value{content}
		got := formatForDiff(&Object{ID: ID{Kind: value.Text("kind")}, Value: value}, nil)
		if strings.Contains(got, "canary") || !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

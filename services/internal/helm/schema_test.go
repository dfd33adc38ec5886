package helm

import (
	"strings"
	"testing"
)

func TestViolationsAreInTheOrderOfTheirPaths(t *testing.T) {
	c, err := Files{
		"Chart.yaml":         []byte("{apiVersion: v2, name: shop, version: 1.0.0}"),
		"values.yaml":        []byte("{f: 1, e: 1, d: 1, c: 1, b: 1, a: 1, j: 1, i: 1, h: 1, g: 1}"),
		"values.schema.json": []byte(`{"additionalProperties": {"type": "string"}}`),
	}.Load()
	if err != nil {
		t.Fatal(err)
	}
	prepared, err := c.Prepare(Values{})
	if err != nil {
		t.Fatal(err)
	}
	violations, _ := prepared.Validate()
	var keys []string
	for _, violation := range violations {
		keys = append(keys, violation.Path...)
	}
	if got := strings.Join(keys, ""); got != "abcdefghij" {
		t.Errorf("got the keys %s", got)
	}
}

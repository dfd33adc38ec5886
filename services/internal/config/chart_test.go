package config

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTheChartKnowsWhoNeedsEachKey(t *testing.T) {
	const file = "deploy/helm/pawl/files/config-keys.yaml"
	content, err := os.ReadFile("../../../" + file)
	if err != nil {
		t.Fatal(err)
	}
	var users map[string][]string
	if err := yaml.UnmarshalStrict(content, &users); err != nil {
		t.Fatal(err)
	}
	var keys []string
	for field := range reflect.TypeFor[Config]().Fields() {
		// The chart writes these three itself.
		if key := field.Tag.Get("yaml"); !slices.Contains([]string{"", "repositories", "services", "standInKey"}, key) {
			keys = append(keys, key)
		}
	}
	if listed := slices.Sorted(maps.Keys(users)); !slices.Equal(listed, slices.Sorted(slices.Values(keys))) {
		t.Errorf("%s lists %q, and the configuration has %q", file, listed, keys)
	}
}

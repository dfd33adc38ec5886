package config

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestHelmChartListsEveryTopLevelKey(t *testing.T) {
	const file = "deploy/helm/pawl/files/config-keys.yaml"
	content, err := os.ReadFile("../../../" + file)
	if err != nil {
		t.Fatal(err)
	}
	var servicesByKey map[string][]string
	if err := yaml.UnmarshalStrict(content, &servicesByKey); err != nil {
		t.Fatal(err)
	}
	writtenByChart := []string{"repositories", "services", "standInKey"}
	var keys []string
	for field := range reflect.TypeFor[Config]().Fields() {
		if key := field.Tag.Get("yaml"); key != "" && !slices.Contains(writtenByChart, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	if listed := slices.Sorted(maps.Keys(servicesByKey)); !slices.Equal(listed, keys) {
		t.Errorf("%s lists %q, and the configuration has %q", file, listed, keys)
	}
}

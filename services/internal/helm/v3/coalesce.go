package v3

import (
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// Coalesce has the same result as chartutil.CoalesceValues, and so keeps the defaults that are null.
//
// Helm copies both trees by reflection, which takes as long as rendering a small chart. So Helm is given only the keys
// that subcharts can see, and the other keys are merged here.
func (Renderer) Coalesce(c *chart.Chart, values map[string]any) (map[string]any, error) {
	isSeenBySubcharts := func(key string) bool {
		hasName := func(subchart *chart.Chart) bool { return subchart.Name() == key }
		return key == chartutil.GlobalKey || slices.ContainsFunc(c.Dependencies(), hasName)
	}
	merged := map[string]any{}
	sharedValues := map[string]any{}
	for key, value := range values {
		if isSeenBySubcharts(key) {
			sharedValues[key] = value
		} else {
			merged[key] = DeepCopy(value)
		}
	}

	sharedDefaults := map[string]any{}
	for key, chartDefault := range c.Values {
		value, isSet := merged[key]
		table, isTable := value.(map[string]any)
		switch {
		case isSeenBySubcharts(key):
			sharedDefaults[key] = chartDefault
		case !isSet:
			merged[key] = DeepCopy(chartDefault)
		case value == nil:
			delete(merged, key) // A null removes the default.
		case isTable:
			defaults, _ := DeepCopy(chartDefault).(map[string]any)
			chartutil.CoalesceTables(table, defaults)
		}
	}

	reduced := *c
	reduced.Values = sharedDefaults
	mergedByHelm, err := chartutil.CoalesceValues(&reduced, sharedValues)
	maps.Copy(merged, mergedByHelm)
	return merged, err
}

// DeepCopy copies a value that was decoded from JSON or YAML.
func DeepCopy(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, field := range value {
			copied[key] = DeepCopy(field)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = DeepCopy(item)
		}
		return copied
	default:
		return value
	}
}

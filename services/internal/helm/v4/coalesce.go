package v4

import (
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"

	v3 "github.com/pawl-dev/pawl/services/internal/helm/v3"
)

// Coalesce has the same result as Helm's CoalesceValues, and so leaves out the defaults that are null.
//
// Helm copies both trees by reflection, which takes as long as rendering a small chart. So Helm is given only the keys
// that subcharts can see, and the other keys are merged here.
func (Renderer) Coalesce(c *chart.Chart, values map[string]any) (map[string]any, error) {
	isSeenBySubcharts := func(key string) bool {
		hasName := func(subchart *chart.Chart) bool { return subchart.Name() == key }
		return key == common.GlobalKey || slices.ContainsFunc(c.Dependencies(), hasName)
	}
	merged := make(map[string]any, len(c.Values))
	sharedValues := map[string]any{}
	for key, value := range values {
		if isSeenBySubcharts(key) {
			sharedValues[key] = value
		} else {
			merged[key] = v3.DeepCopy(value)
		}
	}

	sharedDefaults := map[string]any{}
	for key, chartDefault := range c.Values {
		value, isSet := merged[key]
		table, isTable := value.(map[string]any)
		switch {
		case isSeenBySubcharts(key):
			sharedDefaults[key] = chartDefault
		case !isSet && chartDefault != nil:
			merged[key] = copyWithoutNulls(chartDefault)
		case value == nil:
			delete(merged, key) // A null removes the default.
		case isTable:
			defaults, _ := copyWithoutNulls(chartDefault).(map[string]any)
			commonutil.CoalesceTables(table, defaults)
		}
	}

	reduced := toHelm4(c)
	reduced.Values = sharedDefaults
	mergedByHelm, err := commonutil.CoalesceValues(reduced, sharedValues)
	maps.Copy(merged, mergedByHelm)
	return merged, err
}

// copyWithoutNulls keeps the nulls that are in a list, as Helm does.
func copyWithoutNulls(value any) any {
	table, isTable := value.(map[string]any)
	if !isTable {
		return v3.DeepCopy(value)
	}
	copied := make(map[string]any, len(table))
	for key, field := range table {
		if field != nil {
			copied[key] = copyWithoutNulls(field)
		}
	}
	return copied
}

package helm

import (
	"maps"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"
)

// Values is a JSON object, as templates get it. It is an alias because Helm and Sprig test for this exact type.
type Values = map[string]any

// coalesce merges values over a chart's defaults, with the same result as chartutil.CoalesceValues.
//
// Helm copies both trees by reflection, which takes as long as rendering a small chart. So Helm is given only the keys
// that subcharts can see, and the other keys are merged here.
func coalesce(c *chart.Chart, values Values) (chartutil.Values, error) {
	isSeenBySubcharts := func(key string) bool { return key == chartutil.GlobalKey || hasSubchart(c, key) }
	merged := Values{}
	sharedValues := Values{}
	for key, value := range values {
		if isSeenBySubcharts(key) {
			sharedValues[key] = value
		} else {
			merged[key] = DeepCopy(value)
		}
	}

	sharedDefaults := Values{}
	for key, chartDefault := range c.Values {
		value, isSet := merged[key]
		table, isTable := value.(Values)
		switch {
		case isSeenBySubcharts(key):
			sharedDefaults[key] = chartDefault
		case !isSet:
			merged[key] = DeepCopy(chartDefault)
		case value == nil:
			delete(merged, key) // A null removes the default.
		case isTable:
			defaults, _ := DeepCopy(chartDefault).(Values)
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
	case Values:
		copied := make(Values, len(value))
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

// ParseSetPath returns the keys of a path that is written as for --set. The index of a list counts as a key. It
// returns nil for an invalid path.
func ParseSetPath(setPath string) []string {
	// Helm's parser builds a tree with one leaf. The keys are those on the way down to the leaf.
	tree := Values{}
	if err := strvals.ParseIntoString(setPath+"=x", tree); err != nil {
		return nil
	}
	var keys []string
	var node any = tree
	for {
		switch parent := node.(type) {
		case Values:
			if len(parent) != 1 {
				return nil
			}
			key := slices.Collect(maps.Keys(parent))[0]
			keys = append(keys, key)
			node = parent[key]
		case []any:
			if len(parent) == 0 {
				return nil
			}
			last := len(parent) - 1
			keys = append(keys, strconv.Itoa(last))
			node = parent[last]
		default:
			return keys
		}
	}
}

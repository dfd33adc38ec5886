package helm

import (
	"encoding/json"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/helm/templatecache"
)

// maxVariants bounds the variants that one chart keeps.
const maxVariants = 4

// variant is a chart with a certain choice of its subcharts enabled. Variants are reused, because Helm copies all the
// defaults several times to make one.
type variant struct {
	// conditions is the JSON of the values that most recently led to this choice.
	conditions string
	// chart has only the enabled subcharts.
	chart *chart.Chart
	// storedSize is 0 until Chart.StoredSize is called.
	storedSize int
	// templates is nil until the first render, and if needsHelm is true.
	templates *templatecache.Set
	// needsHelm is true once the template cache has shown that it cannot render the chart.
	needsHelm bool
}

// chartPaths returns the paths of the chart and of its enabled subcharts.
func (v *variant) chartPaths() []string {
	return lists.Map(withSubcharts(v.chart), (*chart.Chart).ChartFullPath)
}

// variantFor returns the variant of the chart that some values select. It reuses a recent variant if it can.
func (c *Chart) variantFor(values Values) (*variant, error) {
	conditionValues := Values{}
	if len(c.loaded.Dependencies()) > 0 {
		conditionValues = filterKeys(values, c.conditionKeys)
	}
	encoded, _ := json.Marshal(conditionValues) // They were decoded from JSON or YAML.
	conditions := string(encoded)
	for i, v := range c.variants {
		if v.conditions == conditions {
			c.variants = append(slices.Delete(c.variants, i, i+1), v)
			return v, nil
		}
	}

	enabled, err := c.renderer.EnableSubcharts(clone(c.loaded), conditionValues)
	if err != nil {
		return nil, err
	}
	created := &variant{conditions: conditions, chart: enabled}
	// Most changes to these values, such as to an unrelated key named "enabled", select the same subcharts.
	enabledPaths := created.chartPaths()
	for _, v := range c.variants {
		if slices.Equal(v.chartPaths(), enabledPaths) {
			v.conditions = conditions
			return v, nil
		}
	}

	c.variants = append(c.variants, created)
	if len(c.variants) > maxVariants {
		c.variants = c.variants[1:]
	}
	return created, nil
}

// conditionKeysOf returns every key on the path to a subchart's condition or tag, at any depth.
func conditionKeysOf(root *chart.Chart) map[string]bool {
	isSeparator := func(r rune) bool { return r == '.' || r == ',' }
	keys := map[string]bool{"tags": true, "global": true}
	for _, member := range withSubcharts(root) {
		keys[member.Name()] = true
		for _, dependency := range member.Metadata.Dependencies {
			keys[dependency.Alias] = true
			for _, key := range strings.FieldsFunc(strings.TrimSpace(dependency.Condition), isSeparator) {
				keys[key] = true
			}
			for _, tag := range dependency.Tags {
				keys[tag] = true
			}
		}
	}
	return keys
}

// filterKeys returns the part of values that can be reached through the given keys alone.
func filterKeys(values Values, keys map[string]bool) Values {
	kept := Values{}
	for key, value := range values {
		if !keys[key] {
			continue
		}
		if table, isTable := value.(Values); isTable {
			kept[key] = filterKeys(table, keys)
		} else {
			kept[key] = value
		}
	}
	return kept
}

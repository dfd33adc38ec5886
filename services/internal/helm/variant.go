package helm

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/pawl-dev/pawl/internal/lists"
)

// maxVariants bounds the parsed templates that one chart keeps.
const maxVariants = 4

// variant is a chart with its subcharts turned on and off.
type variant struct {
	// switches is the part of the values that has decided which.
	switches string
	enabled  *chart.Chart
	// mill is nil until it is needed, and again once a render has failed.
	mill *mill
	// isPlain is true if it is not to have one.
	isPlain bool
}

func (v *variant) close() {
	if v.mill != nil {
		v.mill.stop()
	}
	v.mill = nil
	v.isPlain = true
}

// Close frees what renders have kept for the next, here and in what WithDefaults has returned.
func (c *Chart) Close() {
	for _, v := range c.variants {
		v.close()
	}
	c.variants = nil
	if c.derived != nil {
		c.derived.Close()
	}
}

// switchKeys returns every key that is on the way to a condition or a tag, at any depth.
func switchKeys(root *chart.Chart) map[string]bool {
	keys := map[string]bool{"tags": true, "global": true}
	for _, c := range family(root) {
		keys[c.Name()] = true
		for _, d := range c.Metadata.Dependencies {
			for _, key := range slices.Concat(strings.FieldsFunc(strings.TrimSpace(d.Condition), func(r rune) bool { return r == '.' || r == ',' }), d.Tags, []string{d.Alias}) {
				keys[key] = true
			}
		}
	}
	return keys
}

func only(values Values, keys map[string]bool) Values {
	kept := Values{}
	for key, value := range values {
		if table, isTable := value.(Values); keys[key] && isTable {
			kept[key] = only(table, keys)
		} else if keys[key] {
			kept[key] = value
		}
	}
	return kept
}

func (c *Chart) variantFor(values Values) (*variant, error) {
	switches := Values{}
	if len(c.loaded.Dependencies()) > 0 {
		switches = only(values, c.switchKeys)
	}
	spelled, _ := json.Marshal(switches) // they came from JSON or YAML
	if i := slices.IndexFunc(c.variants, func(v *variant) bool { return v.switches == string(spelled) }); i >= 0 {
		found := c.variants[i]
		c.variants = append(slices.Delete(c.variants, i, i+1), found)
		return found, nil
	}
	made := &variant{switches: string(spelled), enabled: clone(c.loaded)}
	if err := chartutil.ProcessDependenciesWithMerge(made.enabled, switches); err != nil {
		return nil, err
	}
	// Most switches, such as any other key named "enabled", change no subchart.
	names := func(v *variant) []string { return lists.Map(family(v.enabled), (*chart.Chart).ChartFullPath) }
	if i := slices.IndexFunc(c.variants, func(v *variant) bool { return slices.Equal(names(v), names(made)) }); i >= 0 {
		c.variants[i].switches = made.switches
		return c.variants[i], nil
	}
	c.variants = append(c.variants, made)
	if len(c.variants) > maxVariants {
		c.variants[0].close()
		c.variants = c.variants[1:]
	}
	return made, nil
}

// coalesce lays values over the defaults. Helm copies both by reflection, which takes as long as a small chart's
// templates do, so it is given only the part that subcharts have a share in.
func coalesce(c *chart.Chart, given Values) (chartutil.Values, error) {
	isShared := func(key string) bool {
		return key == chartutil.GlobalKey || slices.ContainsFunc(c.Dependencies(), func(subchart *chart.Chart) bool { return subchart.Name() == key })
	}
	all := Values{}
	shared := Values{}
	sharing := *c
	for key, value := range given {
		if isShared(key) {
			shared[key] = value
		} else {
			all[key] = Copy(value)
		}
	}
	sharing.Values = Values{}
	for key, fallback := range c.Values {
		value, isGiven := all[key]
		table, isTable := value.(Values)
		switch {
		case isShared(key):
			sharing.Values[key] = fallback
		case !isGiven:
			all[key] = Copy(fallback)
		case value == nil:
			delete(all, key)
		case isTable:
			defaults, _ := Copy(fallback).(Values)
			chartutil.CoalesceTables(table, defaults)
		}
	}
	rest, err := chartutil.CoalesceValues(&sharing, shared)
	maps.Copy(all, rest)
	return all, err
}

// Copy returns a copy of a value from JSON or YAML that shares nothing with it.
func Copy(value any) any {
	switch value := value.(type) {
	case Values:
		copied := make(Values, len(value))
		for key, field := range value {
			copied[key] = Copy(field)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = Copy(item)
		}
		return copied
	}
	return value
}

package helm

import (
	"cmp"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
)

// Part is a chart or one of its subcharts, with the files that say which values it reads. The caller must not change
// it.
type Part struct {
	// Scope leads from the top of a release's values to the part's own values.
	Scope []string
	// IsLibrary is true for a library chart, whose templates run with the values of the chart that includes them.
	IsLibrary bool
	Defaults  Values
	// Schema is the content of values.schema.json, which may be empty.
	Schema    []byte
	Templates []Template
}

// Parts returns the chart and all its subcharts, enabled or not. A subchart comes after its parent, and once for each
// of its aliases.
func (c *Chart) Parts() []Part {
	return partsOf(c.loaded, nil)
}

func partsOf(member *chart.Chart, scope []string) []Part {
	part := Part{
		Scope:     scope,
		IsLibrary: member.Metadata.Type == "library",
		Defaults:  member.Values,
		Schema:    member.Schema,
	}
	for _, file := range member.Templates {
		part.Templates = append(part.Templates, Template{Name: file.Name, Text: string(file.Data)})
	}
	parts := []Part{part}
	byName := func(a, b *chart.Chart) int { return cmp.Compare(a.Name(), b.Name()) }
	for _, subchart := range slices.SortedFunc(slices.Values(member.Dependencies()), byName) {
		for _, key := range keysOfSubchart(member, subchart.Name()) {
			parts = append(parts, partsOf(subchart, append(slices.Clone(scope), key))...)
		}
	}
	return parts
}

// keysOfSubchart returns the keys under which a chart's values hold those of a subchart.
func keysOfSubchart(parent *chart.Chart, name string) []string {
	var keys []string
	for _, dependency := range parent.Metadata.Dependencies {
		if dependency != nil && dependency.Name == name {
			keys = append(keys, cmp.Or(dependency.Alias, name))
		}
	}
	if keys == nil {
		return []string{name}
	}
	return keys
}

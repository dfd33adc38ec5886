package helm

import (
	"maps"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/strvals"
)

// Template is the source of one template file.
type Template struct {
	// Name is its path within its own chart, such as templates/service.yaml.
	Name string
	Text string
}

// Templates returns those of the chart and of its subcharts.
func (c *Chart) Templates() []Template {
	var templates []Template
	for _, each := range family(c.loaded) {
		for _, file := range each.Templates {
			templates = append(templates, Template{Name: file.Name, Text: string(file.Data)})
		}
	}
	return templates
}

// Values returns the given values laid over the defaults. They must not be changed.
func (p *Prepared) Values() Values { return p.values }

// SetKeys returns the keys of a path that is spelled as for --set, with a list's index as a key. It returns nil
// for an invalid path.
func SetKeys(path string) []string {
	tree := Values{}
	if strvals.ParseIntoString(path+"=x", tree) != nil {
		return nil
	}
	var keys []string
	for node := any(tree); ; {
		switch inner := node.(type) {
		case Values:
			if len(inner) != 1 {
				return nil
			}
			key := slices.Collect(maps.Keys(inner))[0]
			keys = append(keys, key)
			node = inner[key]
		case []any:
			if len(inner) == 0 {
				return nil
			}
			keys = append(keys, strconv.Itoa(len(inner)-1))
			node = inner[len(inner)-1]
		default:
			return keys
		}
	}
}

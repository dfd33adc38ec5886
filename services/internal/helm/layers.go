package helm

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// fileLayers are the chart's own files that a release passes to Helm with -f, among its other values.
type fileLayers struct {
	// merged is the content of the files.
	merged Values
	// overridden has the paths of the release's values that one of the files overrides.
	overridden [][]string
}

// WithValuesFiles returns a chart that layers some of its own files among the values that it is given. values are the
// release's. They decide once which keys the files override, so a key that is added later overrides the files.
func (c *Chart) WithValuesFiles(files []*pawlv1.ChartValuesFile, values Values) (*Chart, error) {
	if len(files) == 0 {
		return c, nil
	}
	layers, err := readFileLayers(c.loaded.Raw, files, values)
	if err != nil {
		return nil, err
	}
	// The copy shares the compiled templates and the variants, which depend only on the values that reach them.
	layered := new(*c)
	layered.layers = layers
	layered.variants = slices.Clone(c.variants)
	layered.derived = nil
	layered.derivedKey = ""
	return layered, nil
}

func readFileLayers(raw []*chart.File, files []*pawlv1.ChartValuesFile, values Values) (*fileLayers, error) {
	layers := &fileLayers{merged: Values{}}
	for _, named := range files {
		matches := matchFiles(raw, named.GetPath(), files)
		if len(matches) == 0 && !named.GetIgnoreMissing() {
			return nil, fmt.Errorf("valueFiles names %s, which the chart does not have", named.GetPath())
		}
		var later Values
		_ = json.Unmarshal(named.GetLaterValues(), &later) // It is empty if no layer follows.
		for _, file := range matches {
			content, err := chartutil.ReadValues(file.Data)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file.Name, err)
			}
			layers.findOverridden(nil, values, content, later)
			layers.merged = overlay(layers.merged, content)
		}
	}
	return layers, nil
}

// matchFiles returns the files that an entry names. A pattern leaves out the files that another entry names outright,
// as those keep their own place in the order.
func matchFiles(raw []*chart.File, pattern string, all []*pawlv1.ChartValuesFile) []*chart.File {
	isPattern := strings.ContainsAny(pattern, "*?[")
	var matches []*chart.File
	for _, file := range raw {
		isNamed := func(other *pawlv1.ChartValuesFile) bool { return other.GetPath() == file.Name }
		isMatch := file.Name == pattern
		if isPattern {
			isMatch, _ = doublestar.Match(pattern, file.Name) // An invalid pattern matches nothing.
			isMatch = isMatch && !slices.ContainsFunc(all, isNamed)
		}
		if isMatch {
			matches = append(matches, file)
		}
	}
	return matches
}

// findOverridden records the release's values that a file sets too, and that no later layer sets again.
func (l *fileLayers) findOverridden(at []string, values, file, later Values) {
	for key, inFile := range file {
		inValues, isSet := values[key]
		if !isSet {
			continue
		}
		path := append(slices.Clip(at), key)
		valuesMap, isMapInValues := inValues.(Values)
		fileMap, isMapInFile := inFile.(Values)
		inLater, isSetLater := later[key]
		if isMapInValues && isMapInFile {
			laterMap, _ := inLater.(Values)
			l.findOverridden(path, valuesMap, fileMap, laterMap)
		} else if !isSetLater {
			l.overridden = append(l.overridden, path)
		}
	}
}

// applyTo returns the values that Helm gets from all layers. A nil receiver has no files.
func (l *fileLayers) applyTo(values Values) Values {
	if l == nil {
		return values
	}
	for _, path := range l.overridden {
		values = without(values, path)
	}
	return overlay(l.merged, values)
}

// overlay merges two layers as Helm merges its -f files. It changes neither layer.
func overlay(lower, upper Values) Values {
	merged := Values{}
	maps.Copy(merged, lower)
	for key, value := range upper {
		lowerMap, isLowerMap := merged[key].(Values)
		if upperMap, isUpperMap := value.(Values); isLowerMap && isUpperMap {
			value = overlay(lowerMap, upperMap)
		}
		merged[key] = value
	}
	return merged
}

// without returns a copy of some values that lacks one path.
func without(values Values, path []string) Values {
	copied := maps.Clone(values)
	if len(path) == 1 {
		delete(copied, path[0])
	} else if inner, isMap := values[path[0]].(Values); isMap {
		copied[path[0]] = without(inner, path[1:])
	}
	return copied
}

// TemplateAPIs returns the APIs that helm template reports whatever the cluster serves. They include versions that
// Kubernetes has removed, such as policy/v1beta1.
func TemplateAPIs() []string {
	return slices.Clone(chartutil.DefaultVersionSet)
}

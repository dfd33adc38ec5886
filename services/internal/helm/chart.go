package helm

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

// Values is a JSON object, as templates get it.
type Values = map[string]any

// Chart is a loaded chart. It is not safe for concurrent use.
type Chart struct {
	loaded *chart.Chart
	// schemas has each one that has been compiled, by its text.
	schemas map[string]*schema
	// actions has those of all its templates.
	actions []byte
	// hasUnsteadyFiles is true if a file that is no template calls a random function.
	hasUnsteadyFiles bool
	// restorers undo what templates can do to .Chart.
	restorers []func()
	// variants has those last used, the latest last, and switchKeys the keys that may choose among them.
	variants   []*variant
	switchKeys map[string]bool
	// derived is what WithDefaults last returned, and derivedFrom its arguments.
	derived     *Chart
	derivedFrom string
	// words is nil until Words is called.
	words *secretkey.Words
}

// Load reads a chart and its subcharts.
func (f Files) Load() (*Chart, error) {
	if err := f.CheckSize(); err != nil {
		return nil, err
	}
	var buffered []*loader.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(f)) {
		buffered = append(buffered, &loader.BufferedFile{Name: name, Data: f[name]})
	}
	loaded, err := loader.LoadFiles(buffered)
	if err != nil {
		return nil, err
	}
	c := &Chart{loaded: loaded, schemas: map[string]*schema{}, switchKeys: switchKeys(loaded)}
	for _, each := range family(loaded) {
		c.restorers = append(c.restorers, restorerOf(each.Metadata))
		for _, template := range each.Templates {
			c.actions = append(c.actions, actionsIn(template.Data)...)
			template.Data = withSteadyFunctions(template.Data)
		}
		for _, file := range each.Raw {
			isOther := path.Ext(file.Name) != ".md" && !strings.Contains(file.Name, "templates/") && !strings.HasPrefix(file.Name, "charts/")
			c.hasUnsteadyFiles = c.hasUnsteadyFiles || isOther && callsUnsteady.Match(actionsIn(file.Data))
		}
	}
	return c, nil
}

// restorerOf works in place, as all clones share these. sortAlpha and merge can change them.
func restorerOf(metadata *chart.Metadata) func() {
	keywords := slices.Clone(metadata.Keywords)
	sources := slices.Clone(metadata.Sources)
	annotations := maps.Clone(metadata.Annotations)
	return func() {
		copy(metadata.Keywords, keywords)
		copy(metadata.Sources, sources)
		clear(metadata.Annotations)
		maps.Copy(metadata.Annotations, annotations)
	}
}

func (c *Chart) restore() {
	for _, restore := range c.restorers {
		restore()
	}
}

// family returns a chart and all below it.
func family(c *chart.Chart) []*chart.Chart {
	all := []*chart.Chart{c}
	for _, subchart := range c.Dependencies() {
		all = append(all, family(subchart)...)
	}
	return all
}

// IsDeprecated reports what Chart.yaml says.
func (c *Chart) IsDeprecated() bool { return c.loaded.Metadata.Deprecated }

// IsLibrary reports whether Helm refuses to install it.
func (c *Chart) IsLibrary() bool { return c.loaded.Metadata.Type == "library" }

// Defaults returns its own values. They must not be changed.
func (c *Chart) Defaults() Values { return c.loaded.Values }

// KubeVersion returns the range of Kubernetes versions that it asks for, and whether one is in it.
func (c *Chart) KubeVersion(version string) (wanted string, fits bool) {
	wanted = c.loaded.Metadata.KubeVersion
	return wanted, wanted == "" || chartutil.IsCompatibleRange(wanted, version)
}

// AbsentSubcharts names those that the chart asks for and does not hold.
func (c *Chart) AbsentSubcharts() []string {
	var absent []string
	for _, wanted := range c.loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(c.loaded.Dependencies(), func(held *chart.Chart) bool { return held.Name() == wanted.Name }) {
			absent = append(absent, wanted.Name)
		}
	}
	return absent
}

// TemplateSize is a measure of what a render costs.
func (c *Chart) TemplateSize() (size int) {
	for _, each := range family(c.loaded) {
		for _, template := range each.Templates {
			size += len(template.Data)
		}
	}
	return size
}

// Search returns the first group of each match in its templates.
func (c *Chart) Search(pattern *regexp.Regexp) []string {
	var found []string
	for _, match := range pattern.FindAllSubmatch(c.actions, -1) {
		found = append(found, string(match[1]))
	}
	return found
}

// MayVary reports whether tpl may be given a random function, by the chart's files or by values.
// Only then can two renders of one input differ.
func (c *Chart) MayVary(values []byte) bool {
	return c.hasUnsteadyFiles || callsUnsteady.Match(actionsIn(values))
}

// WithDefaults returns the chart with files of its own in place of values.yaml, as Flux's valuesFiles has it.
func (c *Chart) WithDefaults(names []string, mayBeMissing bool) (*Chart, error) {
	if len(names) == 0 {
		return c, nil
	}
	from := fmt.Sprintf("%q %t", names, mayBeMissing)
	if from == c.derivedFrom {
		return c.derived, nil
	}
	changed := new(*c)
	changed.loaded = clone(c.loaded)
	changed.variants = nil
	changed.derived = nil
	changed.derivedFrom = ""
	changed.loaded.Values = Values{}
	for _, name := range names {
		i := slices.IndexFunc(c.loaded.Raw, func(file *chart.File) bool { return file.Name == name })
		if i < 0 && mayBeMissing {
			continue
		} else if i < 0 {
			return nil, fmt.Errorf("valuesFiles names %s, which the chart does not have", name)
		}
		layer, err := chartutil.ReadValues(c.loaded.Raw[i].Data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		changed.loaded.Values = chartutil.MergeTables(layer, changed.loaded.Values)
	}
	if c.derived != nil {
		c.derived.Close()
	}
	c.derived = changed
	c.derivedFrom = from
	return changed, nil
}

// clone copies what Helm changes when it turns subcharts on and off.
func clone(c *chart.Chart) *chart.Chart {
	copied := *c
	metadata := *c.Metadata
	copied.Metadata = &metadata
	metadata.Dependencies = nil
	for _, dependency := range c.Metadata.Dependencies {
		metadata.Dependencies = append(metadata.Dependencies, new(*dependency))
	}
	copied.SetDependencies()
	for _, subchart := range c.Dependencies() {
		copied.AddDependency(clone(subchart))
	}
	return &copied
}

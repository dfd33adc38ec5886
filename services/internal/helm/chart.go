package helm

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/pawl-dev/pawl/services/internal/helm/templatecache"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

// Chart is a loaded chart. It is not safe for concurrent use.
type Chart struct {
	loaded   *chart.Chart
	renderer Renderer
	// actions has the text of the actions of all templates, as their authors wrote them.
	actions []byte
	// hasRandomFiles is true if a file that is not a template calls a random function, which tpl may then run.
	hasRandomFiles bool
	// metadata has what is needed to undo a template's changes to .Chart.
	metadata []metadataSnapshot

	// conditionKeys has the keys of the values that may turn a subchart on or off.
	conditionKeys map[string]bool
	// variants has the most recently used variants, the latest last.
	variants []*variant
	// parsedFiles are shared by the variants.
	parsedFiles templatecache.Files

	// layers is set by WithValuesFiles.
	layers *fileLayers

	// schemas has the schemas that have been compiled, by their text.
	schemas map[string]*schema
	// derived is the chart that derive last returned, and derivedKey is the key of that call.
	derived    *Chart
	derivedKey string
	// words is nil until Words is called.
	words *secretkey.Words

	// assembled has the dependencies that an Assembly has added, by their keys, and subjectKey is its Subject.
	assembled  map[string]*chart.Chart
	subjectKey string
}

// Load reads a chart and its subcharts with the newest Helm. Use LoadWith to render a chart for a certain cluster.
func (f Files) Load() (*Chart, error) {
	return f.LoadWith(Helm4)
}

// LoadWith reads a chart and its subcharts. The engine also merges the chart's values and runs its templates.
func (f Files) LoadWith(engine Engine) (*Chart, error) {
	if err := f.CheckSize(); err != nil {
		return nil, err
	}
	var files []*chart.File
	for _, name := range slices.Sorted(maps.Keys(f)) {
		files = append(files, &chart.File{Name: name, Data: f[name]})
	}
	renderer := engine.renderer()
	loaded, err := renderer.Load(files)
	if err != nil {
		return nil, err
	}
	c := &Chart{
		loaded:        loaded,
		renderer:      renderer,
		parsedFiles:   templatecache.Files{},
		schemas:       map[string]*schema{},
		conditionKeys: conditionKeysOf(loaded),
	}
	for _, member := range withSubcharts(loaded) {
		c.metadata = append(c.metadata, snapshotMetadata(member.Metadata))
		for _, template := range member.Templates {
			actions := extractActions(template.Data)
			c.actions = append(c.actions, actions...)
			if replacedNamePattern.Match(actions) {
				template.Data = renderer.RedirectCalls(template.Data, replacedFunctions)
			}
		}
		if !c.hasRandomFiles && !renderer.RedirectsTplCalls() {
			c.hasRandomFiles = slices.ContainsFunc(member.Raw, isRandomFile)
		}
	}
	return c, nil
}

// isRandomFile reports whether a file calls a random function, and is neither a template, a manual nor a subchart's.
func isRandomFile(file *chart.File) bool {
	isManual := path.Ext(file.Name) == ".md"
	if isManual || strings.Contains(file.Name, "templates/") || strings.HasPrefix(file.Name, "charts/") {
		return false
	}
	return callsRandomFunction(file.Data)
}

// metadataSnapshot is a copy of the parts of .Chart that a template can change, with sortAlpha or merge.
type metadataSnapshot struct {
	target      *chart.Metadata
	keywords    []string
	sources     []string
	annotations map[string]string
}

func snapshotMetadata(metadata *chart.Metadata) metadataSnapshot {
	return metadataSnapshot{
		target:      metadata,
		keywords:    slices.Clone(metadata.Keywords),
		sources:     slices.Clone(metadata.Sources),
		annotations: maps.Clone(metadata.Annotations),
	}
}

// restoreMetadata undoes what templates have done to .Chart. It works in place, because all clones of the chart share
// the same slices and maps.
func (c *Chart) restoreMetadata() {
	for _, snapshot := range c.metadata {
		copy(snapshot.target.Keywords, snapshot.keywords)
		copy(snapshot.target.Sources, snapshot.sources)
		clear(snapshot.target.Annotations)
		maps.Copy(snapshot.target.Annotations, snapshot.annotations)
	}
}

// CallsRandomFunction reports whether two renders of the chart may differ.
func (c *Chart) CallsRandomFunction() bool {
	return c.hasRandomFiles || replacedNamePattern.Match(c.actions)
}

// IsDeprecated reports whether Chart.yaml marks the chart as deprecated.
func (c *Chart) IsDeprecated() bool {
	return c.loaded.Metadata.Deprecated
}

// IsLibrary reports whether the chart is a library chart, which Helm refuses to install.
func (c *Chart) IsLibrary() bool {
	return c.loaded.Metadata.Type == "library"
}

// Defaults returns the chart's default values. Of its subcharts' defaults it has only those that an Assembly has added.
// The caller must not change them.
func (c *Chart) Defaults() Values {
	if len(c.assembled) > 0 {
		return c.assembledDefaults()
	}
	return c.loaded.Values
}

// KubeVersionRange returns the kubeVersion of Chart.yaml, and that of the chart's Subject. It may be empty.
func (c *Chart) KubeVersionRange() string {
	return strings.Join(c.kubeVersionRanges(), " and ")
}

func (c *Chart) kubeVersionRanges() []string {
	ranges := slices.Compact([]string{c.loaded.Metadata.KubeVersion, c.Subject().loaded.Metadata.KubeVersion})
	return slices.DeleteFunc(ranges, func(wanted string) bool { return wanted == "" })
}

// SupportsKubeVersion reports whether the chart may be installed on a version of Kubernetes.
func (c *Chart) SupportsKubeVersion(version string) bool {
	excludes := func(wanted string) bool { return !chartutil.IsCompatibleRange(wanted, version) }
	return !slices.ContainsFunc(c.kubeVersionRanges(), excludes)
}

// AbsentSubcharts names the subcharts that the chart depends on and does not hold.
func (c *Chart) AbsentSubcharts() []string {
	var absent []string
	for _, dependency := range c.loaded.Metadata.Dependencies {
		if !hasSubchart(c.loaded, dependency.Name) {
			absent = append(absent, dependency.Name)
		}
	}
	return absent
}

// WithDefaults returns the chart with some of its own files in the place of values.yaml, as Flux's valuesFiles does.
// A later file overrides an earlier file.
func (c *Chart) WithDefaults(valuesFiles []string, ignoreMissing bool) (*Chart, error) {
	if len(valuesFiles) == 0 {
		return c, nil
	}
	key := fmt.Sprintf("%q %t", valuesFiles, ignoreMissing)
	if key == c.derivedKey {
		return c.derived, nil
	}
	defaults, err := c.mergeValuesFiles(valuesFiles, ignoreMissing)
	if err != nil {
		return nil, err
	}
	return c.derive(key, func(copied *chart.Chart) { copied.Values = defaults }), nil
}

func (c *Chart) mergeValuesFiles(names []string, ignoreMissing bool) (Values, error) {
	merged := Values{}
	for _, name := range names {
		i := slices.IndexFunc(c.loaded.Raw, func(file *chart.File) bool { return file.Name == name })
		if i < 0 {
			if ignoreMissing {
				continue
			}
			return nil, fmt.Errorf("valuesFiles names %s, which the chart does not have", name)
		}
		layer, err := chartutil.ReadValues(c.loaded.Raw[i].Data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		merged = chartutil.MergeTables(layer, merged)
	}
	return merged, nil
}

// withSubcharts returns a chart and its subcharts, at every depth.
func withSubcharts(c *chart.Chart) []*chart.Chart {
	all := []*chart.Chart{c}
	for _, subchart := range c.Dependencies() {
		all = append(all, withSubcharts(subchart)...)
	}
	return all
}

func hasSubchart(c *chart.Chart, name string) bool {
	return slices.ContainsFunc(c.Dependencies(), func(subchart *chart.Chart) bool { return subchart.Name() == name })
}

// clone copies the parts of a chart that Helm changes when it turns subcharts on and off. The copy shares the rest.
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

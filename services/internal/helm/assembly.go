package helm

import (
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/pawl-dev/pawl/services/internal/chartfile"
)

// Assembly is an umbrella chart in parts: the archives that "helm dependency build" would put together.
type Assembly struct {
	Parent []byte
	// Dependencies has the archive of each dependency that the parent lacks, by the dependency's key.
	Dependencies map[string][]byte
	// Subject is the key of the dependency that Chart.Subject returns. It may be empty.
	Subject string
	// RaisesVersion gives the parent the version that follows its own.
	RaisesVersion bool
}

// Load reads the parent with its dependencies. Each takes the place of whichever version the parent declares.
func (a Assembly) Load(engine Engine) (*Chart, error) {
	files, err := Unpack(a.Parent)
	if err != nil {
		return nil, err
	}
	added, err := a.addDependencies(files)
	if err != nil {
		return nil, err
	}
	c, err := files.LoadWith(engine)
	if err != nil {
		return nil, err
	}
	c.assembled = map[string]*chart.Chart{}
	c.subjectKey = a.Subject
	for _, declared := range c.loaded.Metadata.Dependencies {
		key := chartfile.Key(declared)
		id, isAdded := added[key]
		if !isAdded {
			continue
		}
		if id.name != declared.Name {
			return nil, fmt.Errorf("the archive of the dependency %s holds the chart %s", declared.Name, id.name)
		}
		declared.Version = id.version
		for _, subchart := range c.loaded.Dependencies() {
			if subchart.Name() == id.name && subchart.Metadata.Version == id.version {
				c.assembled[key] = subchart
			}
		}
	}
	if a.RaisesVersion {
		c.loaded.Metadata.Version, err = chartfile.Raise(c.Version())
	}
	return c, err
}

// chartID is the name and the version in a Chart.yaml.
type chartID struct{ name, version string }

// addDependencies unpacks the dependencies into the parent's charts folder, and returns the chart behind each key.
// Aliases of one version share a copy, as they do after "helm dependency build".
func (a Assembly) addDependencies(parent Files) (map[string]chartID, error) {
	added := map[string]chartID{}
	isUnpacked := map[chartID]bool{}
	for i, key := range slices.Sorted(maps.Keys(a.Dependencies)) {
		files, err := Unpack(a.Dependencies[key])
		if err != nil {
			return nil, fmt.Errorf("the dependency %s: %w", key, err)
		}
		metadata, err := chartfile.Parse(files[chartfile.Chart])
		if err != nil {
			return nil, fmt.Errorf("the Chart.yaml of the dependency %s: %w", key, err)
		}
		id := chartID{name: metadata.Name, version: metadata.Version}
		added[key] = id
		if !isUnpacked[id] {
			parent.AddSubchart(fmt.Sprint("downloaded-", i), files)
		}
		isUnpacked[id] = true
	}
	return added, nil
}

// AddSubchart puts a chart's files into a folder below charts. Helm goes by the chart's name, and not by the folder's.
func (f Files) AddSubchart(folder string, subchart Files) {
	for name, content := range subchart {
		f["charts/"+folder+"/"+name] = content
	}
}

// Subject returns the chart whose version is checked: one dependency of an Assembly, or else the chart itself. A
// dependency serves only to read what it says of itself, such as its version and its manuals. It returns nil for nil.
func (c *Chart) Subject() *Chart {
	if c == nil {
		return nil
	}
	if dependency := c.assembled[c.subjectKey]; dependency != nil {
		return &Chart{loaded: dependency}
	}
	return c
}

// assembledDefaults returns the parent's default values, with those of each added dependency below its key.
func (c *Chart) assembledDefaults() Values {
	defaults := Values{}
	maps.Copy(defaults, c.loaded.Values)
	for key, dependency := range c.assembled {
		defaults[key] = dependency.Values
	}
	return defaults
}

package helm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart"
)

// This file changes a chart in the ways in which Flux and Helm change it before a render.

// Version returns the version that templates find in .Chart.
func (c *Chart) Version() string {
	return c.loaded.Metadata.Version
}

// WithVersionMetadata returns the chart with build metadata in its version, as Flux sets it. That also drops a leading
// "v" and any earlier metadata. Subcharts keep their versions. Empty metadata leaves the chart as it is.
func (c *Chart) WithVersionMetadata(metadata string) *Chart {
	version, err := semver.NewVersion(c.Version())
	if metadata == "" || err != nil {
		return c // Helm loads no chart whose version is invalid.
	}
	rewritten := semver.New(version.Major(), version.Minor(), version.Patch(), version.Prerelease(), metadata)
	return c.derive("version "+metadata, func(copied *chart.Chart) { copied.Metadata.Version = rewritten.String() })
}

// WithOtherDefaults returns the chart with some values in the place of its values.yaml, as Helm's --reuse-values has
// it. Subcharts keep their own defaults. The caller must not change the values afterwards.
func (c *Chart) WithOtherDefaults(defaults Values) *Chart {
	encoded, _ := json.Marshal(defaults) // They were decoded from JSON or YAML.
	key := fmt.Sprintf("defaults %x", sha256.Sum256(encoded))
	return c.derive(key, func(copied *chart.Chart) { copied.Values = defaults })
}

// derive returns a changed copy of the chart. key identifies the change. The latest copy is kept for the next call.
func (c *Chart) derive(key string, change func(copied *chart.Chart)) *Chart {
	if key == c.derivedKey {
		return c.derived
	}
	derived := new(*c)
	derived.loaded = clone(c.loaded)
	derived.variants = nil
	derived.derived = nil
	derived.derivedKey = ""
	change(derived.loaded)

	c.derived = derived
	c.derivedKey = key
	return derived
}

// EnabledCRDs is like CRDs, but leaves out the subcharts that some values turn off.
func (c *Chart) EnabledCRDs(values Values) ([]Document, error) {
	selected, err := c.variantFor(c.layers.applyTo(values))
	if err != nil {
		return nil, err
	}
	enabled := *c
	enabled.loaded = selected.chart
	return enabled.CRDs(), nil
}

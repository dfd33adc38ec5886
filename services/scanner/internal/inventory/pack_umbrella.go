package inventory

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// keptDefaults returns the values.yaml that an umbrella chart is rendered with, or nil for the chart's own.
func keptDefaults(r *release.Release) []byte {
	if r.Umbrella == nil || r.Umbrella.KeptDefaults == nil {
		return nil
	}
	return r.Umbrella.KeptDefaults.JSON()
}

// addLocalDependencies adds the charts of a release's file:// dependencies to its chart's files. It returns their
// paths in the repository.
func (b *builder) addLocalDependencies(r *release.Release, parent helm.Files) (paths []string) {
	if r.Umbrella == nil {
		return nil
	}
	for i, name := range slices.Sorted(maps.Keys(r.Umbrella.LocalDependencies)) {
		files, added := b.chartFiles(r, r.Umbrella.LocalDependencies[name])
		parent.AddSubchart(fmt.Sprint("local-", i), files)
		paths = append(paths, added...)
	}
	return paths
}

// shareWithDependencies gives the stored archive of an umbrella chart to the releases that are rendered with it.
func shareWithDependencies(parent *release.Release) {
	if parent.Message.GetUmbrella() == nil {
		return
	}
	parent.Message.Umbrella.ChartBlob = parent.Message.GetChartBlob()
	for _, dependency := range parent.Umbrella.Dependencies {
		dependency.Message.Umbrella.ChartBlob = parent.Message.GetChartBlob()
	}
}

package release

import "github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"

// Umbrella is what the release of an umbrella chart shares with the releases of the chart's dependencies.
type Umbrella struct {
	// Parent is the release of the chart itself. It has the LocalChart, the images and the values that move with pins.
	Parent *Release
	// Dependencies has a release for each dependency that comes from a chart repository.
	Dependencies []*Release

	// Defaults are the parent's default values, from its values.yaml or from the files that replace it.
	Defaults *yamltree.Node
	// LiftedKeys are the top-level keys of Defaults that count as the user's values, as the lowest layer.
	LiftedKeys []string
	// Values are the parent's values over the lifted part of Defaults.
	Values *yamltree.Node
	// KeptDefaults are the default values of the chart that a preflight renders with Values.
	KeptDefaults *yamltree.Node

	// LocalDependencies has the charts that file:// dependencies name, by the dependency's key.
	LocalDependencies map[string]Chart
	// Files are the repository's files that say which dependencies are deployed, including some that must stay absent.
	Files []string
}

// IsDependency reports whether the release stands for one dependency of an umbrella chart.
func (r *Release) IsDependency() bool { return r.Umbrella != nil && r.Umbrella.Parent != r }

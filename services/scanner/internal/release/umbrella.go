package release

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// DependencySeparator stands between the parent's name and the key in the name of a dependency's release. No object
// of Kubernetes has it in its name.
const DependencySeparator = ":"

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
	// Values are the parent's values over the lifted part of Defaults. It is nil if there are no Dependencies.
	Values *yamltree.Node
	// KeptDefaults are the default values of the chart that a preflight renders with Values.
	KeptDefaults *yamltree.Node

	// LocalDependencies has the charts that file:// dependencies name, by the chart's name.
	LocalDependencies map[string]Chart
	// Files are the repository's files that say which dependencies are deployed, including some that must stay absent.
	Files []string

	// Edit is what must change along with the version of a dependency.
	Edit *pawlv1.DependencyEdit
	// Obstacles says why the pin of a dependency must not be edited, for each dependency that has such a reason.
	Obstacles map[*Release]string
}

// IsDependency reports whether the release stands for one dependency of an umbrella chart.
func (r *Release) IsDependency() bool { return r.Umbrella != nil && r.Umbrella.Parent != r }

// IsParent reports whether the release is that of an umbrella chart itself.
func (r *Release) IsParent() bool { return r.Umbrella != nil && r.Umbrella.Parent == r }

// StandIns returns the paths of the strings and numbers that are not the values which the cluster has.
func StandIns(values *yamltree.Node) []string {
	var paths []string
	for at, leaf := range values.Leaves() {
		isStringOrNumber := leaf.Kind == yamltree.String || leaf.Kind == yamltree.Number
		if isStringOrNumber && leaf.Value != "" && (gitops.IsUnknown(leaf) || gitops.IsEncrypted(leaf.Value)) {
			paths = append(paths, at.String())
		}
	}
	return paths
}

package fleet

import (
	"cmp"
	"path"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// ObjectName returns the name of the object in the cluster. For a dependency of an umbrella chart, that is the name of
// the parent's release.
func (o *Owner) ObjectName() string { return cmp.Or(o.Parent, o.Name) }

// UmbrellaID is equal for the release of an umbrella chart and for the releases of its dependencies, which are all one
// Helm release. It is "" for any other release.
func UmbrellaID(release *pawlv1.Release) string {
	parent := release.GetUmbrella().GetParent()
	if parent == "" {
		return ""
	}
	return path.Join(release.GetCluster(), release.GetNamespace(), parent) + " " + release.GetHub()
}

// linkUmbrellas gives each render of an umbrella chart every managed pin that goes into that chart.
func (b *builder) linkUmbrellas(releases []*pawlv1.Release) {
	byID := map[string][]*Render{}
	for _, release := range releases {
		if id := UmbrellaID(release); id != "" && b.renders[release] != nil {
			byID[id] = append(byID[id], b.renders[release])
		}
	}
	for _, renders := range byID {
		whole := joinInputs(renders)
		for _, render := range renders {
			render.Images = whole.Images
			render.Dependencies = whole.Dependencies
			render.InputPins = whole.InputPins
		}
	}
}

// joinInputs returns a render that has only the inputs of some renders.
func joinInputs(renders []*Render) Render {
	var whole Render
	for _, render := range renders {
		whole.Images = append(whole.Images, render.Images...)
		if render.Chart.DependencyKey != "" && render.Chart.Pin.IsManaged {
			whole.Dependencies = append(whole.Dependencies, render.Chart)
		}
		for _, pin := range render.InputPins {
			if !slices.Contains(whole.InputPins, pin) {
				whole.InputPins = append(whole.InputPins, pin)
			}
		}
	}
	return whole
}

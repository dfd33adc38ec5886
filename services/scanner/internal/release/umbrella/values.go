package umbrella

import (
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// What a parent's values.yaml gives to a dependency was written by the fleet's owners, and a new version of the
// dependency may stop reading it. Preflight examines only a release's own values, so this file lifts those defaults
// out of the chart and into the release's values, in a way that leaves the render as it is.

const globalKey = "global"

// liftValues sets the values of a parent's Umbrella, and gives them to its render input. It returns why the
// dependencies must not be updated, or "".
func (s Resolver) liftValues(parent *release.Release, chart *parentChart) (obstacle string) {
	umbrella := parent.Umbrella
	umbrella.Values = parent.Values.Values
	defaults, problems := parent.ChartDefaults(parent.LocalChart, s.Values)
	umbrella.Defaults = defaults
	if len(problems) > 0 {
		return "the chart's default values are not known: " + problem.String(problems[0])
	}
	umbrella.LiftedKeys = []string{globalKey}
	for _, dependency := range chart.remote {
		umbrella.LiftedKeys = append(umbrella.LiftedKeys, dependency.key())
	}
	lifted := yamltree.NewMap()
	kept := yamltree.NewMap()
	for key, value := range defaults.Fields {
		if slices.Contains(umbrella.LiftedKeys, key) && value.Kind == yamltree.Map {
			lifted.Fields[key] = value
		} else {
			kept.Fields[key] = value
		}
	}
	own := values.RestoreKeys(parent.Values.Values, defaults)
	umbrella.Values = values.Merge(lifted, own)
	umbrella.KeptDefaults = values.Merge(slices.Concat(
		[]*yamltree.Node{kept},
		importedDefaults(lifted, chart),
		deletedGlobals(lifted, own),
	)...)

	input := parent.RenderInput
	input.Values = umbrella.Values.JSON()
	input.StandIns = release.StandIns(umbrella.Values)
	parent.Message.ValuesDigest = text.HashID(parent.Message.GetValuesDigest(), string(input.GetValues()))
	return ""
}

// importedDefaults returns the lifted defaults that import-values reads. Helm imports from the charts' defaults alone,
// and never from a release's values, so the chart must keep a copy of these.
func importedDefaults(lifted *yamltree.Node, chart *parentChart) []*yamltree.Node {
	var layers []*yamltree.Node
	for _, dependency := range chart.remote {
		for _, imported := range dependency.entry.List("import-values") {
			child := imported.Text("child")
			if imported.Kind == yamltree.String {
				child = "exports." + imported.Text()
			}
			keys := append([]string{dependency.key()}, strings.Split(child, ".")...)
			layers = append(layers, only(lifted, keys))
			// A dependency's globals come from the parent's.
			if keys[1] == globalKey {
				layers = append(layers, only(lifted, keys[1:]))
			}
		}
	}
	return layers
}

// deletedGlobals returns the lifted globals that a null in the release's own values deletes. Helm removes such a null
// together with the parent's default. Without that default, the null would go on to delete a dependency's default.
func deletedGlobals(lifted, own *yamltree.Node) []*yamltree.Node {
	var layers []*yamltree.Node
	for at, leaf := range only(own, []string{globalKey}).Leaves() {
		if leaf.Kind == yamltree.Null {
			layers = append(layers, only(lifted, at.Keys()))
		}
	}
	return layers
}

// only returns a tree that has just the value at some keys. The tree is empty if there is no such value.
func only(tree *yamltree.Node, keys []string) *yamltree.Node {
	value := tree
	for _, key := range keys {
		value = value.Field(key)
	}
	if value == nil {
		return yamltree.NewMap()
	}
	for _, key := range slices.Backward(keys) {
		outer := yamltree.NewMap()
		outer.Fields[key] = value
		value = outer
	}
	return value
}

// ValuesOf returns the values that the parent gives to the dependency that a release stands for, with the globals.
func ValuesOf(dependency *release.Release) *yamltree.Node {
	all := dependency.Umbrella.Values
	own := yamltree.NewMap()
	if section := all.Get(dependency.Message.GetUmbrella().GetKey()); section != nil {
		maps.Copy(own.Fields, section.Fields)
	}
	return values.Merge(own, only(all, []string{globalKey}))
}

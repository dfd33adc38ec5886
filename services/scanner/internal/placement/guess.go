package placement

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// guessLayers returns possible layers for the edits that the usual layers cannot take. They are probed separately,
// because a probe in an arbitrary map may hide another layer.
func (j *job) guessLayers(files map[string]bool) []*layer {
	var unplaced []*yamltree.Node
	var charts []*yamltree.Node
	for _, g := range j.goals {
		for _, edit := range g.edits {
			if !isSet(edit) {
				unplaced = append(unplaced, j.leavesOutsideLayers(g.release, edit)...)
			} else if len(j.layersThatCanTake(g.release, edit)) == 0 {
				charts = append(charts, g.release.ChartSpec)
			}
		}
	}
	if len(unplaced)+len(charts) == 0 {
		return nil
	}
	var nested, first []*layer
	for _, name := range slices.Sorted(maps.Keys(files)) {
		walkFile(j.snapshot.Lookup(name), files[name], func(f field) {
			if f.node.Kind != yaml.MappingNode {
				return
			}
			l := f.asMap()
			if j.hasAnySource(l) && !slices.ContainsFunc(j.layers, l.isAtSamePlace) {
				nested = append(nested, l)
			}
			if keys := release.FirstValuesAt(f.keys); keys != nil && j.holdsAny(l, charts) {
				first = append(first, f.firstValues(keys)...)
			}
		})
	}
	return append(j.withSuppliers(nested, unplaced), first...)
}

// leavesOutsideLayers returns the leaves of an edit's source that no layer has, in each release of the same chart.
func (j *job) leavesOutsideLayers(r *release.Release, edit *pawlv1.ValueEdit) []*yamltree.Node {
	var leaves []*yamltree.Node
	source := sourceOf(edit)
	for _, other := range j.before.releases {
		if !haveSameChart(r, other) {
			continue
		}
		for at, leaf := range valueAt(other.Values.Values, source).Leaves() {
			if !j.isInLayer(other, source.Join(pathOfLeaf(at)...), leaf) {
				leaves = append(leaves, leaf)
			}
		}
	}
	return leaves
}

// withSuppliers returns the maps in which some of the leaves are written, as when a template passes a part of its input
// on as values. It also returns the maps at the same path of other files, which may be overridden.
func (j *job) withSuppliers(candidates []*layer, leaves []*yamltree.Node) []*layer {
	var roots []string
	for _, l := range candidates {
		if j.holdsAny(l, leaves) {
			roots = append(roots, l.root.Path.String())
		}
	}
	return slices.DeleteFunc(candidates, func(l *layer) bool { return !slices.Contains(roots, l.root.Path.String()) })
}

func (j *job) holdsAny(l *layer, nodes []*yamltree.Node) bool {
	return slices.ContainsFunc(nodes, func(n *yamltree.Node) bool { return j.holds(l, n) })
}

func (l *layer) isAtSamePlace(other *layer) bool {
	return l.file == other.file && other.node != nil && l.node.Column == other.node.Column &&
		l.linesBefore+l.node.Line == other.linesBefore+other.node.Line
}

// firstValues returns the layer for a map of values that a field does not have yet, if the field has no values.
func (f field) firstValues(keys []string) []*layer {
	if !yamldoc.IsNull(yamldoc.Get(f.node, keys...)) {
		return nil
	}
	root := below(f.at, keyPath(keys...)...)
	return []*layer{{yamlText: f.text, form: inlineValues, root: root, parts: []part{{line: f.node.Line}}}}
}

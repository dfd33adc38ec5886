package placement

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// assignEdits gives each layer the edits that it needs.
func (j *job) assignEdits() error {
	isOverlay := j.request.GetPlacement() == pawlv1.Placement_PLACEMENT_OVERLAY
	for _, g := range j.goals {
		for _, edit := range g.edits {
			switch {
			case isOverlay:
				j.assignToOwnLayers(g.release, edit)
			case !isSet(edit):
				j.assignToAllLayers(g.release, edit)
			default:
				if err := j.assignNewValue(g.release, edit); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// layersWith returns the layers of a release that have a value. Lists are not merged, so for a value inside a list
// it leaves out the layers whose whole list is overridden.
func (j *job) layersWith(r *release.Release, at valueedit.Path) []*layer {
	list := upToList(at)
	return slices.DeleteFunc(j.layersOf(r), func(l *layer) bool {
		isOverridden := len(list) < len(at) && l.find(list) != nil && !j.supplies(l, r, list)
		return !l.writes(at) || isOverridden
	})
}

// supplies reports whether some of a release's built value is written in a layer's lines.
func (j *job) supplies(l *layer, r *release.Release, at valueedit.Path) bool {
	return j.holds(l, valueAt(r.Values.Values, at))
}

// holds reports whether some of a built value is written in a layer's lines.
func (j *job) holds(l *layer, value *yamltree.Node) bool {
	if l.node == nil {
		return false
	}
	last := l.node
	for len(last.Content) > 0 {
		last = last.Content[len(last.Content)-1]
	}
	isInLayer := func(written *pawlv1.Location) bool {
		line := int(written.GetLine()) - l.linesBefore
		return written.GetFile() == l.file && line >= l.node.Line && line <= last.Line
	}
	for _, leaf := range value.Leaves() {
		if isInLayer(j.snapshot.Locate(leaf)) {
			return true
		}
		// A template may pass on a value that is written in its input.
		if site := j.snapshot.Origin(leaf); site != nil && isInLayer(site.Location()) {
			return true
		}
	}
	return false
}

// checkOverrides returns an obstacle if a reader of an edited layer overrides the old key in a text that Pawl cannot
// edit. That reader would get the new key without its override.
func (j *job) checkOverrides(edited *layer) error {
	for _, l := range j.layers {
		for _, edit := range edited.edits {
			if l.err == nil || isSet(edit) || isDeletion(edit) {
				continue
			}
			overrides := func(r *release.Release) bool { return j.supplies(l, r, sourceOf(edit)) }
			if slices.ContainsFunc(edited.readers, overrides) {
				return l.explainError(edit)
			}
		}
	}
	return nil
}

// assignToAllLayers gives an edit to each layer of a release that has the source. The other readers of such a layer get
// the new key too, so their own layers need the edit as well. Otherwise an override would no longer win.
func (j *job) assignToAllLayers(r *release.Release, edit *pawlv1.ValueEdit) {
	source := sourceOf(edit)
	for _, l := range j.layersWith(r, source) {
		if contains(l.edits, edit) || (isDeletion(edit) && j.keepsSources(l)) {
			continue
		}
		l.edits = append(l.edits, edit)
		for _, other := range l.readers {
			// A release whose value has another shape has been given the new form already.
			isAlike := haveSameShape(valueAt(r.Values.Values, source), valueAt(other.Values.Values, source))
			if other != r && isAlike && haveSameChart(r, other) {
				j.assignToAllLayers(other, edit)
			}
		}
	}
}

func (j *job) keepsSources(l *layer) bool {
	return j.request.GetPlacement() == pawlv1.Placement_PLACEMENT_BESIDE && j.isShared(l)
}

// assignToOwnLayers gives an edit to those layers that only the requesting releases read. Whatever is then missing goes
// into the overlay.
func (j *job) assignToOwnLayers(r *release.Release, edit *pawlv1.ValueEdit) {
	if isSet(edit) {
		return
	}
	source := sourceOf(edit)
	layers := j.layersWith(r, source)
	hasSharedLayer := slices.ContainsFunc(layers, j.isShared)
	reshapes := isWithin(targetOf(edit), source) || isWithin(source, targetOf(edit))
	for _, l := range layers {
		// An edited operation or a new shape would not fit the shared layer, which stays as it is.
		needsSharedLayer := hasSharedLayer && (l.form == jsonPatch || reshapes)
		switch {
		case j.isShared(l):
		case !needsSharedLayer:
			l.edits = appendNew(l.edits, edit)
		case valueedit.RemovesSource(edit):
			l.edits = appendNew(l.edits, valueedit.Delete(source))
		}
	}
}

// assignNewValue picks the layer for a value that is set. It prefers the layer with the fewest readers that have not
// asked for the value, then the layer that has most of the path, and then the layer with the most readers.
func (j *job) assignNewValue(r *release.Release, edit *pawlv1.ValueEdit) error {
	target := targetOf(edit)
	if slices.ContainsFunc(j.layersOf(r), func(l *layer) bool { return contains(l.edits, edit) }) {
		return nil
	}
	layers := j.layersThatCanTake(r, edit)
	if len(layers) == 0 {
		return fmt.Errorf("%s has no values in git to which Pawl can add %s", r.FullName(), target)
	}
	bystanders := func(l *layer) int {
		return len(slices.DeleteFunc(slices.Clone(l.readers), func(reader *release.Release) bool {
			return slices.ContainsFunc(j.goals, func(g *goal) bool {
				return areDeployedAsOne(g.release, reader) && contains(g.edits, edit)
			})
		}))
	}
	best := slices.MinFunc(layers, func(a, b *layer) int {
		return cmp.Or(
			cmp.Compare(bystanders(a), bystanders(b)),
			cmp.Compare(b.depthOf(target), a.depthOf(target)),
			cmp.Compare(len(b.readers), len(a.readers)),
			cmp.Compare(b.size(), a.size()),
		)
	})
	best.edits = append(best.edits, edit)
	return nil
}

// layersThatCanTake returns the layers of a release in which a value that is set would have its effect.
func (j *job) layersThatCanTake(r *release.Release, edit *pawlv1.ValueEdit) []*layer {
	target := targetOf(edit)
	// A list or a null overrides the weaker layers, so the value must go where that list or null is.
	overriding := upToList(target)
	isOverridden := valueAt(r.Values.Values, overriding) != nil
	return slices.DeleteFunc(j.layersOf(r), func(l *layer) bool {
		overrides := l.writes(overriding) && j.supplies(l, r, overriding)
		return !l.canTake(target) || (isOverridden && !overrides)
	})
}

// size returns how many entries the layer has at its top.
func (l *layer) size() int {
	if l.node == nil {
		return 0
	}
	return len(l.node.Content)
}

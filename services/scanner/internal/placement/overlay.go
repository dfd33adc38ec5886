package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/overlay"
	"github.com/pawl-dev/pawl/services/scanner/internal/pin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// correction is what a release's overlay must write. It has no operation that needs the old key, so the overlay still
// builds once the shared layers have been edited too.
type correction struct {
	// merged sets the new values and nulls the old keys, in a strategic merge patch.
	merged []*pawlv1.ValueEdit
	// overwritten are the values that change their shape, which kustomize refuses to merge.
	overwritten []overlay.Field
}

// overlayWriter writes a correction into one place of a draft.
type overlayWriter struct {
	at    *pawlv1.Location
	write func(*draft.Draft) error
}

// patchOverlays returns a draft in which each release's overlay corrects what the release gets from shared layers.
func (j *job) patchOverlays(ctx context.Context, d *draft.Draft) (*draft.Draft, error) {
	built, err := j.build(ctx, d)
	if err != nil {
		return nil, err
	}
	for _, g := range j.goals {
		if err := j.checkBuilds(built); err != nil {
			return nil, err
		}
		c, err := j.correctionFor(g, built.counterpart(g.release))
		if err != nil {
			return nil, err
		}
		if len(c.merged)+len(c.overwritten) == 0 {
			continue
		}
		d, built, err = j.patchOverlay(ctx, d, g, c)
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

// patchOverlay tries each place for a correction, and returns the first draft that works, with its build.
func (j *job) patchOverlay(ctx context.Context, d *draft.Draft, g *goal, c correction) (*draft.Draft, *build, error) {
	reason := explainNoOverlay(g.release)
	for _, writer := range j.overlayWriters(g.release, c) {
		trial := d.Clone()
		built, err := j.tryOverlay(ctx, trial, g, writer)
		if errors.Is(err, errUnreadable) {
			return nil, nil, err
		}
		if err != nil {
			reason = fmt.Errorf("with a patch at %s, %w", problem.Where(writer.at), err)
			continue
		}
		for _, edit := range g.edits {
			isWritten := func(l *layer) bool { return !isSet(edit) && j.isShared(l) && l.writes(sourceOf(edit)) }
			if isSet(edit) || slices.ContainsFunc(j.layersOf(g.release), isWritten) {
				j.described = appendNew(j.described, describe(edit, writer.at))
			}
		}
		return trial, built, nil
	}
	return nil, nil, fmt.Errorf("%s has no overlay of its own that can take the edit: %w", g.release.FullName(), reason)
}

// explainNoOverlay says why a release may have no place at all for a correction.
func explainNoOverlay(r *release.Release) error {
	switch o := r.Object(); {
	case o.Generator != nil:
		return fmt.Errorf("%s makes it, so no patch can reach it, and it has no values file of its own", o.Generator.ID)
	case r.Carriers.Inline == nil:
		return errors.New("no patch can add to its values, and it has no values file of its own")
	default:
		return errors.New("it has no kustomization that Pawl may edit")
	}
}

// takesPatches reports whether a patch can add to a release's values.
func takesPatches(r *release.Release) bool {
	return r.Carriers.Inline != nil && !r.Object().IsGenerated()
}

// takesMergePatches reports whether a patch can also take a key out. Kustomize would replace a list as a whole.
func takesMergePatches(r *release.Release) bool {
	isIndex := func(step yamltree.Step) bool { return step.Index >= 0 }
	return takesPatches(r) && !slices.ContainsFunc(r.Carriers.Inline, isIndex)
}

func (j *job) tryOverlay(ctx context.Context, trial *draft.Draft, g *goal, writer overlayWriter) (*build, error) {
	if pin.IsUnderSOPS(j.snapshot, writer.at) {
		return nil, errors.New("SOPS would no longer accept the file")
	}
	if err := writer.write(trial); err != nil {
		return nil, err
	}
	built, err := j.build(ctx, trial)
	if err != nil {
		return nil, err
	}
	if err := j.checkBuilds(built); err != nil {
		return nil, err
	}
	for _, r := range j.changedReleases(built) {
		if !j.isMoving(r) {
			return nil, fmt.Errorf("the values of %s would change too", r.FullName())
		}
	}
	if err := j.checkObjects(built); err != nil {
		return nil, err
	}
	return built, j.checkValues(g, built.counterpart(g.release))
}

// overlayWriters returns the places for a correction: first the release's own patches, then new patches, and
// then its other layers.
func (j *job) overlayWriters(r *release.Release, c correction) []overlayWriter {
	var patches, added, others []overlayWriter
	isNull := func(set *pawlv1.ValueEdit) bool { return string(set.GetJson()) == "null" }
	removes := slices.ContainsFunc(c.merged, isNull)
	for _, l := range slices.Backward(j.layersOf(r)) {
		if j.isShared(l) || len(c.overwritten) > 0 {
			continue
		}
		write := func(d *draft.Draft) error { return l.overwrite(d, c.merged) }
		writer := overlayWriter{at: l.locate(nil), write: write}
		switch {
		case l.form == inlineValues && l.isPatch:
			patches = append(patches, writer)
		case (l.form == inlineValues || l.form == valuesFile) && !removes:
			others = append(others, writer)
		}
	}
	if takesPatches(r) {
		target := j.patchTarget(r)
		for _, place := range overlay.PlacesFor(r.Object()) {
			write := func(d *draft.Draft) error { return c.addPatches(d, place, target, r) }
			added = append(added, overlayWriter{at: place.At, write: write})
		}
	}
	return slices.Concat(patches, added, others)
}

// overwrite sets values in a layer, whatever the layer has at their paths.
func (l *layer) overwrite(d *draft.Draft, sets []*pawlv1.ValueEdit) error {
	edits := slices.Clone(sets)
	for _, set := range sets {
		if l.nodeIn(d, below(l.root, targetOf(set)...)) != nil {
			edits = append(edits, valueedit.Delete(targetOf(set)))
		}
	}
	return l.edit(d, l.root, edits...)
}

func (c correction) addPatches(d *draft.Draft, place overlay.Place, target overlay.Target, r *release.Release) error {
	var patches []overlay.Patch
	if len(c.overwritten) > 0 {
		patches = append(patches, overlay.OverwritePatch(target, c.overwritten))
	}
	if len(c.merged) > 0 {
		values, err := applyEdits(yamltree.NewMap(), c.merged)
		if err != nil {
			return err
		}
		patches = append(patches, overlay.AdditionPatch(target, r.Object().Node, r.Carriers.Inline, values))
	}
	for _, patch := range patches {
		edits, err := place.Add(d.Read, patch)
		if err != nil {
			return err
		}
		d.Apply(edits)
	}
	return nil
}

// patchTarget names a release as its definition does, because prefixes and variables are applied after the patches.
func (j *job) patchTarget(r *release.Release) overlay.Target {
	o := r.Object()
	target := overlay.Target{APIVersion: o.Text("apiVersion"), Kind: o.Text("kind"), Name: overlay.TargetOf(o).Name}
	for _, l := range j.layersOf(r) {
		if l.form == inlineValues && !l.isPatch && l.parent != nil {
			target.Name = yamldoc.Text(l.parent, "metadata", "name")
		}
	}
	for _, namesake := range o.Unit.Cluster.Named(o.ID.Kind, o.ID.Name) {
		if namesake != o && namesake.Unit == o.Unit {
			target.Namespace = o.ID.Namespace
		}
	}
	return target
}

// correctionFor returns what turns a built release's values into those of its goal.
func (j *job) correctionFor(g *goal, built *release.Release) (correction, error) {
	differences, err := g.differences(built)
	if err != nil || len(differences) == 0 {
		return correction{}, err
	}
	written, err := applyEdits(j.valuesAsWritten(g.release), g.edits)
	if err != nil {
		return correction{}, fmt.Errorf("an overlay cannot repeat the values of %s, whose variables must stay: %w",
			g.release.FullName(), err)
	}
	var c correction
	var handled []valueedit.Path
	for _, found := range differences {
		at := upToList(found.at) // A patch replaces a list as a whole.
		if isWithinAny(at, handled) {
			continue
		}
		handled = append(handled, at)
		value := valueAt(written, at)
		if err := j.checkCorrectable(g.release, at, value); err != nil {
			return correction{}, err
		}
		if haveSameShape(value, valueAt(inlineValuesOf(built), at)) {
			c.merged = append(c.merged, valueedit.Set(at, value.JSON()))
		} else {
			keys := append(built.Carriers.Inline.Keys(), at.Keys()...)
			c.overwritten = append(c.overwritten, overlay.Field{Keys: keys, Value: value})
		}
	}
	return c, nil
}

// notInGit stands for a value that must not be written into a file.
const notInGit = "\x00"

// valuesAsWritten returns a release's values with their variables, rather than with what those expand to.
func (j *job) valuesAsWritten(r *release.Release) *yamltree.Node {
	return r.Values.Values.MapLeaves(func(leaf yamltree.Node) yamltree.Node {
		site := j.snapshot.WrittenAt(&leaf)
		isInGit := site != nil && j.snapshot.Lookup(site.File().Path) != nil && !j.isAssumed(site.File().Path)
		isInSecret := site != nil && (site.DocumentKind() == "Secret" || isFromSecretObject(r, site.File().Path))
		switch {
		case isInGit && !isInSecret && site.Key() != "" && strings.Contains(site.Value, "${"):
			return *yamltree.NewString(site.Value)
		case gitops.IsUnknown(&leaf) || gitops.IsEncrypted(leaf.Value) || (site != nil && !isInGit):
			return *yamltree.NewString(notInGit)
		default:
			return leaf
		}
	})
}

// checkCorrectable says why a patch cannot give a release a value. The value is nil for a key that is to go.
func (j *job) checkCorrectable(r *release.Release, at valueedit.Path, value *yamltree.Node) error {
	if value.Any(func(leaf *yamltree.Node) bool { return leaf.Value == notInGit }) {
		return fmt.Errorf("an overlay would have to repeat %s, which git does not hold in clear text", at)
	}
	for _, l := range j.layersOf(r) {
		if !j.isShared(l) || !l.writes(at) {
			continue
		}
		where := problem.Where(l.locate(at))
		if value == nil && !takesMergePatches(r) {
			return fmt.Errorf("%s is set at %s, which other releases read too, and nothing can take it out for %s "+
				"alone; move it into values that each cluster has for itself", at, where, r.FullName())
		}
		if l.form == namedEntry || (l.form == valuesFile && value == nil) {
			return fmt.Errorf("%s comes through %s from %s, which other releases read too, "+
				"and a patch of the release cannot take a key out of that", at, r.Carriers.Inputs, where)
		}
	}
	return nil
}

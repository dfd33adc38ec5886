package placement

import (
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/templatetext"
)

// checkSources returns an obstacle if any part of a value to edit is written outside the layers that Pawl can edit.
func (j *job) checkSources(g *goal) error {
	r := g.release
	for _, edit := range g.edits {
		if isSet(edit) {
			continue
		}
		source := sourceOf(edit)
		if valueAt(valuesOf(r), source) == nil {
			return j.explainMissing(r, edit)
		}
		for at, leaf := range valueAt(r.Values.Values, source).Leaves() {
			if !j.isInLayer(r, source.Join(pathOfLeaf(at)...), leaf) {
				return j.explainUneditable(r, edit, leaf)
			}
		}
	}
	return nil
}

// isInLayer reports whether a built leaf is written in one of the release's layers.
func (j *job) isInLayer(r *release.Release, at valueedit.Path, leaf *yamltree.Node) bool {
	return slices.ContainsFunc(j.layersOf(r), func(l *layer) bool {
		if l.form == namedEntry {
			return isWithin(at, l.parts[0].at)
		}
		// A variable or an action may supply a whole map or list, and then the layer has only a scalar above the leaf.
		depth := l.depthOf(at)
		above := l.find(at[:depth])
		isAction := above != nil && (templatetext.HasAction(above.Value) || (l.isTemplate && yamldoc.IsNull(above)))
		if !isAction && !j.mayBeWrittenIn(l.file, leaf) {
			return false
		}
		isVariable := above != nil && strings.Contains(above.Value, "${")
		return depth == len(at) || ((isAction || isVariable) && j.isEdited(at[:depth]))
	})
}

// mayBeWrittenIn reports whether a file has a leaf's field or its value, as far as the markers show.
func (j *job) mayBeWrittenIn(file string, leaf *yamltree.Node) bool {
	site := j.snapshot.WrittenAt(leaf)
	if site == nil || site.File().Path == file {
		return true
	}
	from := j.snapshot.Origin(leaf)
	return from != nil && from.File().Path == file && !strings.Contains(site.Value, "${")
}

// isEdited reports whether a path lies within the source of an edit.
func (j *job) isEdited(at valueedit.Path) bool {
	return slices.ContainsFunc(j.allEdits(), func(edit *pawlv1.ValueEdit) bool {
		return !isSet(edit) && isWithin(at, sourceOf(edit))
	})
}

// explainMissing is the obstacle for a source that the release's own values lack.
func (j *job) explainMissing(r *release.Release, edit *pawlv1.ValueEdit) error {
	source := sourceOf(edit)
	if len(r.ValuesFiles) == 0 {
		return fmt.Errorf("the values that git has for %s do not set %s; %s where it is set",
			r.FullName(), source, instruction(edit))
	}
	where := strings.Join(r.ValuesFilePaths(), ", ")
	if at := j.snapshot.Locate(valueAt(r.AllValues, source)); at != nil {
		where = problem.Where(at)
	}
	return fmt.Errorf("%s is set in the chart's own values files (%s), which Pawl does not edit; %s there",
		source, where, instruction(edit))
}

// explainUneditable is the obstacle for a leaf of a source that no layer has. It names only the source, because the
// keys below that may be a Secret's.
func (j *job) explainUneditable(r *release.Release, edit *pawlv1.ValueEdit, leaf *yamltree.Node) error {
	source := sourceOf(edit)
	site := j.snapshot.WrittenAt(leaf)
	at := r.Object().At(leaf)
	var why string
	switch {
	case j.snapshot.Lookup(at.GetFile()) == nil:
		why = "in the cluster and not in git"
	case j.isAssumed(at.GetFile()):
		why = "in a file that only says what the cluster is assumed to have"
	case site != nil && strings.Contains(site.Value, "${"):
		why = "inside the value of a variable"
	case origin.FromSecret.IsSetOn(leaf) || isFromSecretObject(r, at.GetFile()):
		why = "in a Secret, which Pawl never edits"
	case gitops.IsEncrypted(leaf.Value):
		why = "under SOPS"
	default:
		why = "in a form that Pawl cannot edit"
		for _, l := range j.layers {
			if l.err != nil && l.file == at.GetFile() && l.writes(source) {
				return l.explainError(edit)
			}
		}
	}
	return fmt.Errorf("%s is set at %s, %s; %s there", source, problem.Where(at), why, instruction(edit))
}

// explainError is the obstacle for a source in a layer whose text cannot be edited.
func (l *layer) explainError(edit *pawlv1.ValueEdit) error {
	return fmt.Errorf("%s cannot be edited: %w; %s by hand", sourceOf(edit), l.err, instruction(edit))
}

func (j *job) isAssumed(name string) bool {
	file := j.snapshot.Lookup(name)
	return slices.ContainsFunc(j.before.fleet.Assumed, func(u *gitops.Unit) bool { return u.Reads(file) })
}

// isFromSecretObject reports whether a file defines a Secret that a release reads, even one that needs no stand-ins.
func isFromSecretObject(r *release.Release, name string) bool {
	return slices.ContainsFunc(r.Values.Inputs, func(o *gitops.Object) bool {
		return o.ID.Kind == gitops.Secret && o.At().GetFile() == name
	})
}

// instruction tells a person how to make an edit.
func instruction(edit *pawlv1.ValueEdit) string {
	switch {
	case isDeletion(edit):
		return "delete it"
	case valueedit.RemovesSource(edit):
		return "move it to " + targetOf(edit).String()
	default:
		return "copy it to " + targetOf(edit).String()
	}
}

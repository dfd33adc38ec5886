package placement

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// newAnswer describes a confirmed draft. after is its inventory.
func (j *job) newAnswer(
	d *draft.Draft, after *pawlv1.Inventory, changed []*release.Release,
) (*pawlv1.FileEditAnswer, error) {
	diff, err := d.Diff()
	if err != nil {
		return nil, err
	}
	answer := &pawlv1.FileEditAnswer{Edits: d.Edits(), Described: sortedByLocation(j.described), Diff: diff}
	for _, r := range after.GetReleases() {
		isSame := func(before *release.Release) bool { return isSameRelease(before.Message, r) }
		if slices.ContainsFunc(changed, isSame) {
			answer.ChangedReleases = append(answer.ChangedReleases, r)
		}
	}
	j.addPreconditions(answer, d, changed)
	return answer, nil
}

// addPreconditions lists the files and the objects from which the changed releases are built.
func (j *job) addPreconditions(answer *pawlv1.FileEditAnswer, d *draft.Draft, changed []*release.Release) {
	files := d.Names()
	var names []string
	sources := gitops.SourceFiles{}
	for _, r := range changed {
		for _, o := range slices.Concat(r.Objects, r.Values.Inputs) {
			files = append(files, sources.For(o)...)
			names = append(names, o.ID.Name)
		}
		names = append(names, r.Values.InputNames...)
		files = append(files, j.filesOf(r, sources)...)
		for _, l := range j.layersOf(r) {
			files = append(files, l.file)
		}
	}
	pinIDs := lists.Map(answer.GetChangedReleases(), (*pawlv1.Release).GetPinId)
	for _, p := range j.Inventory.GetPins() {
		if slices.Contains(pinIDs, p.GetId()) {
			files = append(files, p.GetDependsOn()...)
			names = append(names, p.GetObjectNames()...)
		}
	}
	isNotInGit := func(name string) bool { return j.snapshot.Lookup(name) == nil }
	answer.DependsOn = slices.DeleteFunc(lists.Set(files), isNotInGit)
	answer.ObjectNames = lists.Set(names)
}

// describeRequest says which edits a person must make, in each file that has a part of their sources.
func (j *job) describeRequest() []*pawlv1.FixEdit {
	var described []*pawlv1.FixEdit
	for _, g := range j.goals {
		for _, edit := range g.edits {
			for _, at := range j.locateSource(g.release, edit) {
				described = appendNew(described, describe(edit, at))
			}
		}
	}
	return sortedByLocation(described)
}

func (j *job) locateSource(r *release.Release, edit *pawlv1.ValueEdit) []*pawlv1.Location {
	o := r.Object()
	if isSet(edit) {
		return []*pawlv1.Location{o.At()}
	}
	source := sourceOf(edit)
	var found []*pawlv1.Location
	for _, l := range j.layersWith(r, source) {
		found = append(found, l.locate(source))
	}
	value := cmp.Or(valueAt(r.Values.Values, source), valueAt(r.AllValues, source))
	for below, leaf := range value.Leaves() {
		at := o.At(leaf)
		isInFile := func(other *pawlv1.Location) bool { return other.GetFile() == at.GetFile() }
		if !j.isInLayer(r, source.Join(pathOfLeaf(below)...), leaf) && !slices.ContainsFunc(found, isInFile) {
			found = append(found, at)
		}
	}
	if len(found) == 0 {
		return []*pawlv1.Location{o.At()}
	}
	return found
}

// subjectOf returns the old key of an edit, or the key that it sets.
func subjectOf(edit *pawlv1.ValueEdit) valueedit.Path {
	if isSet(edit) {
		return targetOf(edit)
	}
	return sourceOf(edit)
}

func describe(edit *pawlv1.ValueEdit, at *pawlv1.Location) *pawlv1.FixEdit {
	described := &pawlv1.FixEdit{
		Location:   at,
		Action:     edit.GetAction(),
		Path:       secretkey.Shorten(subjectOf(edit).String()),
		Conversion: edit.GetConversion(),
		Value:      string(edit.GetJson()),
	}
	if !isSet(edit) {
		described.To = secretkey.Shorten(targetOf(edit).String())
	}
	return described
}

func sortedByLocation(edits []*pawlv1.FixEdit) []*pawlv1.FixEdit {
	return slices.SortedStableFunc(slices.Values(edits), func(a, b *pawlv1.FixEdit) int {
		return problem.CompareLocations(a.GetLocation(), b.GetLocation())
	})
}

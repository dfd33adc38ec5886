package inventory

import (
	"context"
	"regexp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// FindUncommitted returns those of a checkout's uncommitted paths that are a part of the fleet, with the pins that
// rest on each. found is the inventory of head, the last commit.
//
// It builds the working tree too, because only a build can tell whether a new file feeds a release.
func (r *Reader) FindUncommitted(
	ctx context.Context, found *pawlv1.Inventory, head, working git.Tree, paths []string,
) []*pawlv1.UncommittedFile {
	edited, _ := r.Read(ctx, working) // if the edits break everything, the commit's own files still count
	pinsByFile := pinsRestingOn(paths, found, edited)
	annotationsInHead := annotationsIn(head)
	annotationsOnDisk := annotationsIn(working)
	var uncommitted []*pawlv1.UncommittedFile
	for _, path := range paths {
		pins, isInFleet := pinsByFile[path]
		if !isInFleet {
			continue
		}
		file := &pawlv1.UncommittedFile{Path: path, PinIds: lists.Set(pins)}
		switch {
		case path == policy.FileName || len(found.GetPins()) == 0:
			file.ChangesPolicy = true
		case len(pins) > 0:
			file.ChangesPolicy = !slices.Equal(annotationsInHead(path), annotationsOnDisk(path))
		}
		uncommitted = append(uncommitted, file)
	}
	return uncommitted
}

// pinsRestingOn returns the ids of the committed pins that rest on each of the sorted paths, in the commit or in the
// working tree. A path that only a new release has is there with no ids, and one outside the fleet is absent.
func pinsRestingOn(paths []string, committed, edited *pawlv1.Inventory) map[string][]string {
	among := func(files []string) []string {
		return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
			_, isAmong := slices.BinarySearch(paths, file)
			return !isAmong
		})
	}
	structure := among(committed.GetStructure())
	editedStructure := among(edited.GetStructure())
	type place struct{ file, version string }
	placeOf := func(pin *pawlv1.Pin) place { return place{pin.GetLocation().GetFile(), pin.GetVersion().GetValue()} }
	filesOf := func(pin *pawlv1.Pin) []string {
		return among(append([]string{pin.GetLocation().GetFile()}, pin.GetDependsOn()...))
	}
	pinsByFile := map[string][]string{policy.FileName: nil}
	editedByID := map[string][]string{}
	editedByPlace := map[place][]string{}
	for _, pin := range edited.GetPins() {
		editedByID[pin.GetId()] = filesOf(pin)
		editedByPlace[placeOf(pin)] = append(editedByPlace[placeOf(pin)], filesOf(pin)...)
		for _, path := range filesOf(pin) {
			pinsByFile[path] = nil
		}
	}
	for _, pin := range committed.GetPins() {
		editedFiles, feedsTheSame := editedByID[pin.GetId()]
		if !feedsTheSame {
			editedFiles = slices.Concat(editedByPlace[placeOf(pin)], editedStructure)
		}
		for _, path := range slices.Concat(filesOf(pin), editedFiles, structure) {
			pinsByFile[path] = append(pinsByFile[path], pin.GetId())
		}
	}
	return pinsByFile
}

var annotationText = regexp.MustCompile(`pawl\.dev/[^\r\n]*`)

// annotationsIn returns a function that gives Pawl's annotations as a file of the tree spells them.
// A file that cannot be read has none.
func annotationsIn(tree git.Tree) func(path string) []string {
	entries, _ := tree.Entries()
	return func(path string) []string {
		i := slices.IndexFunc(entries, func(entry git.Entry) bool { return entry.Path == path })
		if i < 0 {
			return nil
		}
		content, _ := tree.Read(entries[i])
		return annotationText.FindAllString(string(content), -1)
	}
}

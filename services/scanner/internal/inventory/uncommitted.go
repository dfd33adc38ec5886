package inventory

import (
	"context"
	"regexp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// FindUncommitted returns those of a checkout's uncommitted paths that are a part of the fleet, with the pins that
// depend on each. committed is the inventory of head, the last commit. The paths must be sorted.
//
// It builds the working tree too, because only a build can tell whether a new file feeds a release.
func (r *Reader) FindUncommitted(
	ctx context.Context, committed *pawlv1.Inventory, head, working git.Tree, paths []string,
) []*pawlv1.UncommittedFile {
	edited, _ := r.Read(ctx, working) // if the edits break everything, the commit's own files still count
	pinsByFile := dependentPins(paths, committed, edited)
	annotationsInHead := annotationReader(head)
	annotationsOnDisk := annotationReader(working)
	var uncommitted []*pawlv1.UncommittedFile
	for _, name := range paths {
		pinIDs, isInFleet := pinsByFile[name]
		if !isInFleet {
			continue
		}
		file := &pawlv1.UncommittedFile{Path: name, PinIds: lists.Set(pinIDs)}
		switch {
		case isPolicyFile(name) || len(committed.GetPins()) == 0:
			file.ChangesPolicy = true
		case len(pinIDs) > 0:
			file.ChangesPolicy = !slices.Equal(annotationsInHead(name), annotationsOnDisk(name))
		}
		uncommitted = append(uncommitted, file)
	}
	return uncommitted
}

// isPolicyFile reports whether a path is the pawl.yaml of one of a fleet's repositories.
func isPolicyFile(fleetPath string) bool {
	_, name := repopath.Split(fleetPath)
	return name == policy.FileName
}

// sortedPaths is a set of paths.
type sortedPaths []string

// intersect returns the files that are in the set.
func (s sortedPaths) intersect(files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, found := slices.BinarySearch(s, file)
		return !found
	})
}

// filesOf returns the files in the set that a pin depends on.
func (s sortedPaths) filesOf(p *pawlv1.Pin) []string {
	return s.intersect(append([]string{p.GetLocation().GetFile()}, p.GetDependsOn()...))
}

// fileAndVersion recognises a pin whose id has changed, because the edits have changed what it feeds.
type fileAndVersion struct{ file, version string }

func fileAndVersionOf(p *pawlv1.Pin) fileAndVersion {
	return fileAndVersion{file: p.GetLocation().GetFile(), version: p.GetVersion().GetValue()}
}

// dependentPins returns the ids of the committed pins that depend on each path, in the commit or in the working
// tree. A path that only a new release has is in the map with no ids. A path outside the fleet is not in the map.
func dependentPins(paths sortedPaths, committed, edited *pawlv1.Inventory) map[string][]string {
	pinsByFile := map[string][]string{}
	for _, name := range paths {
		if isPolicyFile(name) {
			pinsByFile[name] = nil
		}
	}
	editedByID := map[string][]string{}
	editedByVersion := map[fileAndVersion][]string{}
	for _, p := range edited.GetPins() {
		files := paths.filesOf(p)
		key := fileAndVersionOf(p)
		editedByID[p.GetId()] = files
		editedByVersion[key] = append(editedByVersion[key], files...)
		for _, file := range files {
			pinsByFile[file] = nil
		}
	}
	structure := paths.intersect(committed.GetStructure())
	editedStructure := paths.intersect(edited.GetStructure())
	for _, p := range committed.GetPins() {
		editedFiles, keepsID := editedByID[p.GetId()]
		if !keepsID {
			editedFiles = slices.Concat(editedByVersion[fileAndVersionOf(p)], editedStructure)
		}
		for _, file := range slices.Concat(paths.filesOf(p), editedFiles, structure) {
			pinsByFile[file] = append(pinsByFile[file], p.GetId())
		}
	}
	return pinsByFile
}

var annotationText = regexp.MustCompile(`pawl\.dev/[^\r\n]*`)

// annotationReader returns a function that returns Pawl's annotations as they are written in a file of the tree.
// A file that cannot be read has none.
func annotationReader(tree git.Tree) func(name string) []string {
	entries, _ := tree.Entries()
	return func(name string) []string {
		i := slices.IndexFunc(entries, func(entry git.Entry) bool { return entry.Path == name })
		if i < 0 {
			return nil
		}
		content, _ := tree.Read(entries[i])
		return annotationText.FindAllString(string(content), -1)
	}
}

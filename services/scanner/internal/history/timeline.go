package history

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// timeline indexes the changes in a branch's commits. It refers to a commit by its position on the branch.
type timeline struct {
	// files has the changes of each commit.
	files [][]fileChange
	// bySubject holds the positions of the commits that concern each subject.
	bySubject map[outline.Subject][]int
	// byPath holds the positions of the commits that change each file.
	byPath map[string][]int
	// structureChanges holds the positions of the commits that change any structure in each scope.
	structureChanges map[outline.Scope][]int
	// linksFrom holds every link that any commit had, by the subject that the link starts from.
	linksFrom map[outline.Subject][]outline.Link
}

func newTimeline(fleet *fleetCommits) *timeline {
	parameters := newParameterFiles(fleet)
	t := &timeline{
		bySubject:        map[outline.Subject][]int{},
		byPath:           map[string][]int{},
		structureChanges: map[outline.Scope][]int{},
		linksFrom:        map[outline.Subject][]outline.Link{},
	}
	links := map[outline.Link]bool{}
	patchTargets := map[outline.Subject]bool{}
	for position, c := range fleet.commits {
		t.files = append(t.files, lists.Map(c.Files, parameters.interpret))
		for _, file := range t.files[position] {
			t.addFileChange(position, file)
			for _, link := range file.Change.Links {
				links[link] = true
			}
			for _, subject := range file.Change.Patched {
				patchTargets[subject] = true
			}
		}
	}
	for link := range links {
		t.linksFrom[link.From] = append(t.linksFrom[link.From], link)
		delete(patchTargets, link.To)
	}
	// The remaining patches have names that no release ever had. Such a patch is applied through a selector, which may
	// match any release.
	for subject := range patchTargets {
		link := outline.Link{To: subject, Scope: outline.Both}
		t.linksFrom[outline.Anything] = append(t.linksFrom[outline.Anything], link)
	}
	return t
}

func (t *timeline) addFileChange(position int, file fileChange) {
	t.byPath[file.Path] = append(t.byPath[file.Path], position)
	for _, subject := range slices.Concat(file.Change.Subjects, file.Change.Uses) {
		t.bySubject[subject] = append(t.bySubject[subject], position)
	}
	for _, changed := range file.Change.Edits {
		t.bySubject[changed.Subject] = append(t.bySubject[changed.Subject], position)
	}
	for _, scope := range []outline.Scope{outline.Charts, outline.Images} {
		if file.Change.Scope.Overlaps(scope) {
			t.structureChanges[scope] = append(t.structureChanges[scope], position)
		}
	}
}

// linkedSubjects returns the start subjects, and every subject that links in the scope lead to from them.
func (t *timeline) linkedSubjects(start []outline.Subject, scope outline.Scope) map[outline.Subject]bool {
	found := map[outline.Subject]bool{}
	queue := slices.Clone(start)
	for len(queue) > 0 {
		subject := queue[0]
		queue = queue[1:]
		if found[subject] {
			continue
		}
		found[subject] = true
		for _, link := range t.linksFrom[subject] {
			if link.Scope.Overlaps(scope) {
				queue = append(queue, link.To)
			}
		}
	}
	return found
}

// lastStructureChange returns the position of the last commit, up to and including upTo, that changes any structure
// in a scope. It returns 0 if there is no such commit.
func (t *timeline) lastStructureChange(scope outline.Scope, upTo int) int {
	positions := t.structureChanges[scope]
	firstLater, _ := slices.BinarySearch(positions, upTo+1)
	if firstLater == 0 {
		return 0
	}
	return positions[firstLater-1]
}

package history

import (
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// timeline indexes the changes in a branch's commits. It refers to a commit by its position on the branch.
type timeline struct {
	// structureBySubject holds the positions of the commits that change structure, for each subject and single scope.
	structureBySubject map[scopedSubject][]int
	// edits holds the edits of each subject's mentions.
	edits map[outline.Subject][]sharedEdit
	// editCount is the number of all edits.
	editCount int
	// byPath returns the positions of the commits that change each file, which most fleets never need.
	byPath func() map[string][]int
	// structureChanges holds the positions of the commits that change any structure in each scope.
	structureChanges map[outline.Scope][]int
	// linksFrom holds every link that any commit had, by the subject that the link starts from.
	linksFrom map[outline.Subject][]outline.Link
}

type scopedSubject struct {
	subject outline.Subject
	scope   outline.Scope
}

// timedEdit is an edit, with its place in the history.
type timedEdit struct {
	edit
	scope    outline.Scope
	position int
	// order counts the edits before this one.
	order int
}

// sharedChange is a change that one commit makes to one or more files.
type sharedChange struct {
	*outline.Change
	position int
	files    []changedFile
}

type changedFile struct {
	path string
	// firstOrder is the order of the file's first edit.
	firstOrder int
}

// sharedEdit is one of the edits of a sharedChange.
type sharedEdit struct {
	change *sharedChange
	index  int
}

// singleScopes are the scopes that a track may have.
var singleScopes = []outline.Scope{outline.Charts, outline.Images}

func newTimeline(fleet *fleetCommits) *timeline {
	parameters := newParameterFiles(fleet)
	t := &timeline{
		structureBySubject: map[scopedSubject][]int{},
		edits:              map[outline.Subject][]sharedEdit{},
		byPath:             sync.OnceValue(func() map[string][]int { return positionsByPath(fleet.commits) }),
		structureChanges:   map[outline.Scope][]int{},
		linksFrom:          map[outline.Subject][]outline.Link{},
	}
	links := map[outline.Link]bool{}
	patchTargets := map[outline.Subject]bool{}
	for position, c := range fleet.commits {
		shared := map[*outline.Change]*sharedChange{}
		for _, file := range c.Files {
			file = parameters.interpret(file)
			change, isAdded := shared[file.Change]
			if !isAdded {
				change = &sharedChange{Change: file.Change, position: position}
				shared[file.Change] = change
			}
			t.addFile(change, file.Path)
			if isAdded {
				continue
			}
			t.addStructure(position, file.Change)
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

func positionsByPath(commits []*commit) map[string][]int {
	positions := map[string][]int{}
	for position, c := range commits {
		for _, file := range c.Files {
			positions[file.Path] = append(positions[file.Path], position)
		}
	}
	return positions
}

// addFile records that a change is made to one more file.
func (t *timeline) addFile(change *sharedChange, path string) {
	if len(change.Edits) == 0 {
		return
	}
	if len(change.files) == 0 {
		for i, changed := range change.Edits {
			t.edits[changed.Subject] = append(t.edits[changed.Subject], sharedEdit{change: change, index: i})
		}
	}
	change.files = append(change.files, changedFile{path: path, firstOrder: t.editCount})
	t.editCount += len(change.Edits)
}

// editsOf returns the edits of a subject's mentions, in no particular order.
func (t *timeline) editsOf(subject outline.Subject) []timedEdit {
	var edits []timedEdit
	for _, shared := range t.edits[subject] {
		changed := shared.change.Edits[shared.index]
		for _, file := range shared.change.files {
			edits = append(edits, timedEdit{
				edit:     edit{file: file.path, from: changed.From, to: changed.To, line: changed.Line},
				scope:    changed.Scope,
				position: shared.change.position,
				order:    file.firstOrder + shared.index,
			})
		}
	}
	return edits
}

func (t *timeline) addStructure(position int, change *outline.Change) {
	for _, scope := range singleScopes {
		t.addStructureChange(position, scope, change.Uses)
		if change.Scope.Overlaps(scope) {
			t.addStructureChange(position, scope, change.Subjects)
			t.structureChanges[scope] = append(t.structureChanges[scope], position)
		}
	}
}

// addStructureChange lists a commit once for each subject, however many of its files concern that subject.
func (t *timeline) addStructureChange(position int, scope outline.Scope, subjects []outline.Subject) {
	for _, subject := range subjects {
		key := scopedSubject{subject: subject, scope: scope}
		positions := t.structureBySubject[key]
		if len(positions) == 0 || positions[len(positions)-1] != position {
			t.structureBySubject[key] = append(positions, position)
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

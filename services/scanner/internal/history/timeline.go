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
	edits map[outline.Subject][]timedEdit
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

// singleScopes are the scopes that a track may have.
var singleScopes = []outline.Scope{outline.Charts, outline.Images}

func newTimeline(fleet *fleetCommits) *timeline {
	parameters := newParameterFiles(fleet)
	t := &timeline{
		structureBySubject: map[scopedSubject][]int{},
		edits:              map[outline.Subject][]timedEdit{},
		byPath:             sync.OnceValue(func() map[string][]int { return positionsByPath(fleet.commits) }),
		structureChanges:   map[outline.Scope][]int{},
		linksFrom:          map[outline.Subject][]outline.Link{},
	}
	links := map[outline.Link]bool{}
	patchTargets := map[outline.Subject]bool{}
	for position, c := range fleet.commits {
		isAdded := map[*outline.Change]bool{}
		for _, file := range c.Files {
			file = parameters.interpret(file)
			t.addEdits(position, file)
			if isAdded[file.Change] {
				continue
			}
			isAdded[file.Change] = true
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

func (t *timeline) addEdits(position int, file fileChange) {
	for _, changed := range file.Change.Edits {
		t.edits[changed.Subject] = append(t.edits[changed.Subject], timedEdit{
			edit:     edit{file: file.Path, from: changed.From, to: changed.To, line: changed.Line},
			scope:    changed.Scope,
			position: position,
			order:    t.editCount,
		})
		t.editCount++
	}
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

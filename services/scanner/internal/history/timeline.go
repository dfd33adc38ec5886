package history

import (
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// timeline arranges the changes of a line of commits for looking up.
type timeline struct {
	line []*commit
	// bySubject and byPath have the places in the line of the commits that concern a subject or change a file.
	bySubject map[outline.Subject][]int
	byPath    map[string][]int
	// restructured has, for each scope, the places of the commits that change any structure in it.
	restructured map[outline.Scope][]int
	// links has all that any commit had, by their start.
	links map[outline.Subject][]outline.Link
}

func newTimeline(line []*commit) *timeline {
	t := &timeline{
		line: line, bySubject: map[outline.Subject][]int{}, byPath: map[string][]int{},
		restructured: map[outline.Scope][]int{}, links: map[outline.Subject][]outline.Link{},
	}
	links := map[outline.Link]bool{}
	patched := map[outline.Subject]bool{}
	for at, c := range line {
		for _, file := range c.Files {
			t.add(at, file)
			for _, link := range file.Change.Links {
				links[link] = true
			}
			for _, subject := range file.Change.Patched {
				patched[subject] = true
			}
		}
	}
	for link := range links {
		t.links[link.From] = append(t.links[link.From], link)
		delete(patched, link.To)
	}
	// A patch whose name no release ever had is aimed by a selector, which may pick any release.
	for subject := range patched {
		t.links[outline.Anything] = append(t.links[outline.Anything], outline.Link{To: subject, Scope: outline.Both})
	}
	return t
}

func (t *timeline) add(at int, file fileChange) {
	t.byPath[file.Path] = append(t.byPath[file.Path], at)
	for _, subject := range slices.Concat(file.Change.Subjects, file.Change.Uses) {
		t.bySubject[subject] = append(t.bySubject[subject], at)
	}
	for _, edit := range file.Change.Edits {
		t.bySubject[edit.Subject] = append(t.bySubject[edit.Subject], at)
	}
	for _, scope := range []outline.Scope{outline.Charts, outline.Images} {
		if file.Change.Scope&scope != 0 {
			t.restructured[scope] = append(t.restructured[scope], at)
		}
	}
}

// reach returns the subjects that some subjects are linked to within a scope, themselves included.
func (t *timeline) reach(start []outline.Subject, scope outline.Scope) map[outline.Subject]bool {
	reached := map[outline.Subject]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if reached[queue[0]] {
			continue
		}
		reached[queue[0]] = true
		for _, link := range t.links[queue[0]] {
			if link.Scope&scope != 0 {
				queue = append(queue, link.To)
			}
		}
	}
	return reached
}

// lastRestructured returns the latest place up to at whose commit changes any structure in a scope, or 0.
func (t *timeline) lastRestructured(scope outline.Scope, at int) int {
	later, _ := slices.BinarySearch(t.restructured[scope], at+1)
	if later == 0 {
		return 0
	}
	return t.restructured[scope][later-1]
}

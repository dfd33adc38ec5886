package history

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// event is a commit that may move a version of a track.
type event struct {
	// at is its place in the line.
	at int
	// base is the place of a commit whose build, with the edits since, gives the state after this one.
	// Tracks share these builds.
	base       int
	edits      []edit
	needsBuild bool
	// addsVersion is true if it adds a mention, as a new release does.
	addsVersion bool
	// matters is true if git holds a version that matters just before or just after it.
	matters bool
	// isQuiet is true if git has just one version for the track, which the commit leaves as it is and which nobody
	// asked about. Then the commit can only add or remove releases at that version.
	isQuiet bool
}

// isNeeded reports whether a replay must stop at the event.
func (e event) isNeeded() bool { return e.matters && !e.isQuiet }

// edit replaces a version in a file.
type edit struct {
	file     string
	from, to outline.Value
}

// eventFinder goes through the commits that concern a track, oldest first.
type eventFinder struct {
	*timeline
	scope     outline.Scope
	subjects  map[outline.Subject]bool
	threshold threshold
	// opaqueFiles may set the version in any way, so each change to them needs a build.
	opaqueFiles []string

	// held counts the track's mentions by file and value, and mattering counts those that matter.
	held      map[string]map[outline.Value]int
	mattering int
	// total counts all the mentions, and asked those of a version that was asked about.
	total, asked int
}

func (f *eventFinder) find() []event {
	f.held = map[string]map[outline.Value]int{}
	f.mattering = 0
	f.total = 0
	f.asked = 0
	var places []int
	for subject := range f.subjects {
		places = append(places, f.bySubject[subject]...)
	}
	for _, file := range f.opaqueFiles {
		places = append(places, f.byPath[file]...)
	}
	var events []event
	lastBuilt := 0
	for _, at := range lists.Set(places) {
		e := event{at: at, matters: f.mattering > 0}
		for _, file := range f.line[at].Files {
			f.addFile(&e, file)
		}
		if !e.needsBuild && e.edits == nil {
			continue
		}
		e.matters = e.matters || f.mattering > 0
		e.isQuiet = e.edits == nil && f.total == 1 && f.asked == 0 && f.opaqueFiles == nil
		e.needsBuild = e.needsBuild || !f.areUnambiguous(e.edits)
		if e.needsBuild {
			lastBuilt = at
		}
		e.base = max(lastBuilt, f.lastRestructured(f.scope, at))
		events = append(events, e)
	}
	return events
}

func (f *eventFinder) addFile(e *event, file fileChange) {
	isOwn := func(subject outline.Subject) bool { return f.subjects[subject] }
	change := file.Change
	isRestructured := change.Scope&f.scope != 0 && slices.ContainsFunc(change.Subjects, isOwn)
	if isRestructured || slices.ContainsFunc(change.Uses, isOwn) {
		e.needsBuild = true
	}
	if slices.Contains(f.opaqueFiles, file.Path) {
		// From here on nothing is known of the versions, so this count is never taken back.
		f.mattering++
		e.needsBuild = true
	}
	for _, changed := range change.Edits {
		if changed.Scope&f.scope == 0 || !isOwn(changed.Subject) {
			continue
		}
		f.count(file.Path, changed.From, -1)
		f.count(file.Path, changed.To, 1)
		e.edits = append(e.edits, edit{file: file.Path, from: changed.From, to: changed.To})
		e.addsVersion = e.addsVersion || changed.From == ""
		e.needsBuild = e.needsBuild || !changed.From.IsLiteral() || !changed.To.IsLiteral()
	}
}

func (f *eventFinder) count(file string, value outline.Value, by int) {
	if value == "" {
		return
	}
	if f.held[file] == nil {
		f.held[file] = map[outline.Value]int{}
	}
	f.held[file][value] += by
	if f.held[file][value] == 0 {
		delete(f.held[file], value)
	}
	if f.threshold.admits(value) {
		f.mattering += by
		if f.threshold.isAsked(value) {
			f.asked += by
		}
	}
	f.total += by
}

// areUnambiguous reports whether the edits replace every occurrence of a version in a file with the same version.
// If so, it does not matter which occurrence a release takes.
func (f *eventFinder) areUnambiguous(edits []edit) bool {
	targets := map[edit]outline.Value{}
	for _, e := range edits {
		source := edit{file: e.file, from: e.from}
		if f.held[e.file][e.from] > 0 || cmp.Or(targets[source], e.to) != e.to {
			return false
		}
		targets[source] = e.to
	}
	return true
}

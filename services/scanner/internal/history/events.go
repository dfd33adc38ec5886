package history

import (
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// event is a commit that may change a version of a track.
type event struct {
	// position is the commit's index among the branch's commits.
	position int
	// base is the position of a commit whose build, with the edits of the events since then, gives the state after
	// this event. It is chosen so that tracks share builds.
	base  int
	edits []edit
	// needsBuild is true if the edits alone do not show what the commit did.
	needsBuild bool
	// addsVersion is true if the commit adds a mention of a version, as adding a release does.
	addsVersion bool
	// isRelevant is true if git holds a version that the track's threshold admits, just before or just after the
	// commit.
	isRelevant bool
	// isQuiet is true if git holds only one version of the track, that version was not requested, and the commit does
	// not edit it. The commit can then only add or remove deployments of that version.
	isQuiet bool
}

// needsReplay reports whether a replay must stop at the event.
func (e event) needsReplay() bool { return e.isRelevant && !e.isQuiet }

// edit replaces a version in a file. from is empty for a new mention, and to is empty for a removed mention.
type edit struct {
	file     string
	from, to outline.Value
	// line is the only line on which the edit replaces the version. It is 0 if the line is not known.
	line int
}

// mentionCounts counts the mentions of a track's versions in git at one commit.
type mentionCounts struct {
	// byFile counts the mentions by file and value.
	byFile map[string]map[outline.Value]int
	total  int
	// relevant counts the mentions that the threshold admits.
	relevant int
	// requested counts the relevant mentions that may be of a requested version.
	requested int
}

// mayHold reports whether any of a file's mentions may be a version.
func (c mentionCounts) mayHold(file, version string) bool {
	for value := range c.byFile[file] {
		if !value.IsLiteral() || version == "" || value.Number() == versionNumber(version) {
			return true
		}
	}
	return false
}

// eventFinder finds the events of one track.
type eventFinder struct {
	timeline  *timeline
	scope     outline.Scope
	subjects  map[outline.Subject]bool
	threshold threshold
	// opaqueFiles set the version in a way that outlines do not show, so every change to them needs a build.
	opaqueFiles []string

	// mentions is for the commit that the finder has reached. After findEvents it is for the tip.
	mentions mentionCounts
}

// findEvents returns the track's events, oldest first.
func (f *eventFinder) findEvents() []event {
	f.mentions = mentionCounts{byFile: map[string]map[outline.Value]int{}}
	var events []event
	lastBuilt := 0
	changes := f.changesByPosition()
	for _, position := range slices.Sorted(maps.Keys(changes)) {
		wasRelevant := f.mentions.relevant > 0
		e := f.applyChange(position, changes[position])
		e.isRelevant = wasRelevant || f.mentions.relevant > 0
		hasOneUnrequestedVersion := f.mentions.total == 1 && f.mentions.requested == 0
		e.isQuiet = hasOneUnrequestedVersion && len(e.edits) == 0 && len(f.opaqueFiles) == 0
		e.needsBuild = e.needsBuild || f.areAmbiguous(e.edits)
		if e.needsBuild {
			lastBuilt = position
		}
		e.base = max(lastBuilt, f.timeline.lastStructureChange(f.scope, position))
		events = append(events, e)
	}
	return events
}

// trackChange is the part of a commit that concerns a track.
type trackChange struct {
	changesStructure, changesOpaqueFile bool
	edits                               []timedEdit
}

// changesByPosition returns the changes of the commits that touch a subject or an opaque file of the track.
func (f *eventFinder) changesByPosition() map[int]*trackChange {
	changes := map[int]*trackChange{}
	changeAt := func(position int) *trackChange {
		if changes[position] == nil {
			changes[position] = &trackChange{}
		}
		return changes[position]
	}
	for subject := range f.subjects {
		for _, position := range f.timeline.structureBySubject[scopedSubject{subject: subject, scope: f.scope}] {
			changeAt(position).changesStructure = true
		}
		for _, changed := range f.timeline.editsOf(subject) {
			if changed.scope.Overlaps(f.scope) {
				change := changeAt(changed.position)
				change.edits = append(change.edits, changed)
			}
		}
	}
	for _, file := range f.opaqueFiles {
		for _, position := range f.timeline.byPath()[file] {
			changeAt(position).changesOpaqueFile = true
		}
	}
	return changes
}

// applyChange returns the event of a commit, and updates the counts of mentions.
func (f *eventFinder) applyChange(position int, change *trackChange) event {
	e := event{position: position, needsBuild: change.changesStructure || change.changesOpaqueFile}
	if change.changesOpaqueFile {
		// From here on the versions are unknown. This count is never undone, so all later events are relevant.
		f.mentions.relevant++
	}
	slices.SortFunc(change.edits, func(a, b timedEdit) int { return a.order - b.order })
	for _, changed := range change.edits {
		f.countMention(changed.file, changed.from, -1)
		f.countMention(changed.file, changed.to, 1)
		e.edits = append(e.edits, changed.edit)
		if changed.from == "" {
			e.addsVersion = true
		}
		if !changed.from.IsLiteral() || !changed.to.IsLiteral() {
			e.needsBuild = true
		}
	}
	return e
}

// countMention adds delta to the counts of a value in a file.
func (f *eventFinder) countMention(file string, value outline.Value, delta int) {
	if value == "" {
		return
	}
	inFile := f.mentions.byFile[file]
	if inFile == nil {
		inFile = map[outline.Value]int{}
		f.mentions.byFile[file] = inFile
	}
	inFile[value] += delta
	if inFile[value] == 0 {
		delete(inFile, value)
	}
	f.mentions.total += delta
	if f.threshold.admits(value) {
		f.mentions.relevant += delta
		if f.threshold.mayBeRequested(value) {
			f.mentions.requested += delta
		}
	}
}

// areAmbiguous reports whether the result of a commit's edits depends on which occurrence of a version a release
// uses. That is so if an edited version is still in its file, or if its occurrences became different versions. Edits
// that all have lines are never ambiguous.
func (f *eventFinder) areAmbiguous(edits []edit) bool {
	replacements := map[edit]outline.Value{}
	if !slices.ContainsFunc(edits, func(e edit) bool { return e.line == 0 }) {
		return false
	}
	for _, e := range edits {
		if f.mentions.byFile[e.file][e.from] > 0 {
			return true
		}
		replaced := edit{file: e.file, from: e.from}
		if earlier := replacements[replaced]; earlier != "" && earlier != e.to {
			return true
		}
		replacements[replaced] = e.to
	}
	return false
}

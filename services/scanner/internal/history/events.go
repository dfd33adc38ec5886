package history

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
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
	for _, position := range f.candidatePositions() {
		wasRelevant := f.mentions.relevant > 0
		e := event{position: position}
		for _, file := range f.timeline.files[position] {
			f.applyFileChange(&e, file)
		}
		if !e.needsBuild && len(e.edits) == 0 {
			continue
		}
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

// candidatePositions returns the sorted positions of the commits that touch a subject or an opaque file of the track.
func (f *eventFinder) candidatePositions() []int {
	var positions []int
	for subject := range f.subjects {
		positions = append(positions, f.timeline.bySubject[subject]...)
	}
	for _, file := range f.opaqueFiles {
		positions = append(positions, f.timeline.byPath[file]...)
	}
	return lists.Set(positions)
}

// applyFileChange adds the track's part of a file's change to an event, and updates the counts of mentions.
func (f *eventFinder) applyFileChange(e *event, file fileChange) {
	concernsTrack := func(subject outline.Subject) bool { return f.subjects[subject] }
	change := file.Change
	changesStructure := change.Scope.Overlaps(f.scope) && slices.ContainsFunc(change.Subjects, concernsTrack)
	if changesStructure || slices.ContainsFunc(change.Uses, concernsTrack) {
		e.needsBuild = true
	}
	if slices.Contains(f.opaqueFiles, file.Path) {
		// From here on the versions are unknown. This count is never undone, so all later events are relevant.
		f.mentions.relevant++
		e.needsBuild = true
	}
	for _, changed := range change.Edits {
		if !changed.Scope.Overlaps(f.scope) || !concernsTrack(changed.Subject) {
			continue
		}
		f.countMention(file.Path, changed.From, -1)
		f.countMention(file.Path, changed.To, 1)
		e.edits = append(e.edits, edit{file: file.Path, from: changed.From, to: changed.To, line: changed.Line})
		if changed.From == "" {
			e.addsVersion = true
		}
		if !changed.From.IsLiteral() || !changed.To.IsLiteral() {
			e.needsBuild = true
		}
	}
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

package search

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

var versionKeyPattern = regexp.MustCompile(`(?i)(tag|digest|sha|version)$`)

// isVersion is true for a key that may choose the application's version. To set it would undo the upgrade.
func isVersion(at path) bool {
	return versionKeyPattern.MatchString(nameOf(at))
}

// maySet is false for a key that the release sets, or has set before the edit: the search overrules no value.
func (s *searcher) maySet(t *trial, at path) bool {
	return isFree(t.edited, at) && !has(s.Values, at)
}

// replaceMarker returns a trial in which one marker has become what the current render has in its place, or nil.
func (s *searcher) replaceMarker(t *trial) *trial {
	for _, e := range t.edits {
		if e.origin != fromMarker {
			continue
		}
		restoring := s.trySettings(t, s.solve(feedOf(e, sortedFacts(t.extra)), sortedFacts(t.missing)))
		if len(restoring) > 0 {
			return s.chooseSetting(restoring, 0)
		}
	}
	return nil
}

// setKey returns a trial that sets one more key, and so restores a lost value or mends a finding, or nil. To bring back
// a part of the current render is not enough, as an upgrade is meant to change things.
func (s *searcher) setKey(t *trial) *trial {
	const maxProofs = 2
	var before Outcome
	mayProve := s.isHarmless(t)
	if mayProve {
		before = s.prove(t.draft)
	}
	if next := s.completeItems(t, before); next != nil {
		return next
	}
	var harmed []effect
	if !before.holds() {
		harmed = s.harmedValues(t)
	}
	settings := slices.Concat(s.presets(t, harmed, before.Blocking), s.solutions(t, before.Blocking))
	// A proof costs as much as a hundred renders, so a setting that cannot help is not given one.
	restoring := slices.DeleteFunc(s.trySettings(t, settings), func(next *trial) bool {
		return debtOf(harmed, next) >= debtOf(harmed, t) && !mayMend(next, t, before.Blocking)
	})
	for i, next := range restoring {
		if slices.ContainsFunc(harmed, func(e effect) bool { return e.isLostIn(t) && !e.isLostIn(next) }) {
			return s.chooseSetting(restoring, i)
		}
	}
	for i, next := range restoring[:min(len(restoring), maxProofs)] {
		if mayProve && isBetter(s.prove(next.draft), before) {
			return s.chooseSetting(restoring, i)
		}
	}
	return nil
}

// mayMend reports whether a setting brings back what a finding is about: an object, or a field that the finding names.
func mayMend(next, t *trial, findings []*pawlv1.Finding) bool {
	for fact, count := range t.missing {
		if next.missing[fact] >= count {
			continue
		}
		isIdentity := fact.Path == ".kind" || fact.Path == ".metadata.name"
		isAbout := func(finding *pawlv1.Finding) bool {
			message := finding.GetMessage()
			if finding.GetCheck() == "immutable" {
				return strings.Contains(message, fact.Object.String()) && namesField(message, fact.Path)
			}
			return strings.Contains(message, fact.Object.Name) && (isIdentity || finding.GetCheck() != "data-loss")
		}
		if slices.ContainsFunc(findings, isAbout) {
			return true
		}
	}
	return false
}

// namesField reports whether a message has the first two keys of a fact's path, as in "spec.selector".
func namesField(message, fieldPath string) bool {
	keys := namePattern.FindAllString(fieldPath, 2)
	return strings.Contains(message, strings.Join(keys, "."))
}

// completeItems returns a trial that mends a finding by giving the items of a list a key that the finding names, with
// the content that the default's item has. Helm does not merge lists, so the items do not get it otherwise.
func (s *searcher) completeItems(t *trial, before Outcome) *trial {
	for _, pattern := range s.newKeys.sorted() {
		isNamed := func(finding *pawlv1.Finding) bool { return mentions(finding.GetMessage(), nameOf(pattern.at)) }
		isInItem := slices.Contains(parentOf(pattern.at), anyItem)
		if !isInItem || !shapeOf(pattern.preset).isScalar() || s.oldKeys.find(pattern.at) != nil ||
			isVersion(pattern.at) || !slices.ContainsFunc(before.Blocking, isNamed) {
			continue
		}
		var settings []edit
		for _, at := range s.newKeys.place(pattern.at, t.edited) {
			if has(t.edited, parentOf(at)) && isFree(t.edited, at) {
				settings = append(settings, edit{target: at, content: pattern.preset})
			}
		}
		next := s.try(t.draft, settings...)
		if settings != nil && next.isAccepted() && isBetter(s.prove(next.draft), before) {
			return next
		}
	}
	return nil
}

func isBetter(after, before Outcome) bool {
	if after.Proof == nil || (before.holds() && !after.holds()) {
		return false
	}
	return cmp.Or(cmp.Compare(len(after.Blocking), len(before.Blocking)),
		cmp.Compare(len(after.Proof.GetObjections()), len(before.Proof.GetObjections()))) < 0
}

// trySettings returns the trials that bring back some of the current render, those that bring back most first, and then
// those that write least.
func (s *searcher) trySettings(t *trial, settings []edit) []*trial {
	var restoring []*trial
	for _, setting := range settings {
		if isVersion(setting.target) {
			continue
		}
		next := s.try(t.draft, setting)
		if next.isAccepted() && total(next.missing) < total(t.missing) && !restoresTag(next, t) {
			restoring = append(restoring, next)
		}
	}
	if s.isSpent {
		return nil
	}
	slices.SortStableFunc(restoring, func(a, b *trial) int {
		return cmp.Or(cmp.Compare(total(a.missing), total(b.missing)), cmp.Compare(lengthOfText(a), lengthOfText(b)))
	})
	return restoring
}

func lengthOfText(t *trial) int {
	return len(t.added[0].content.AsString())
}

// restoresTag reports whether a setting that is no switch gives an image its old tag again.
func restoresTag(next, t *trial) bool {
	for fact := range t.missing {
		if strings.HasSuffix(fact.Path, tagSuffix) && next.missing[fact] == 0 {
			return shapeOf(next.added[0].content) != switchShape
		}
	}
	return false
}

// chooseSetting returns one of some trials, and makes rivals of the others. A longer text with the very same render is
// no rival, but a larger way to write the same thing: a whole name, say, where a suffix is enough.
func (s *searcher) chooseSetting(restoring []*trial, index int) *trial {
	chosen := restoring[index]
	for _, other := range restoring[index+1:] {
		isSameRender := sameFacts(other.missing, chosen.missing) && sameFacts(other.extra, chosen.extra)
		isLonger := lengthOfText(other) > lengthOfText(chosen) &&
			strings.Contains(other.added[0].content.AsString(), chosen.added[0].content.Text())
		if !isSameRender || !isLonger {
			s.rivals = append(s.rivals, rival{chosen: chosen.added, other: other.added})
		}
	}
	return chosen
}

func sameFacts(a, b manifest.Facts) bool {
	return total(a) == total(b) && countCommon(a, b) == total(a)
}

// presets returns settings that undo a change of a default or flip a new switch, those nearest to the trouble first.
func (s *searcher) presets(t *trial, lost []effect, findings []*pawlv1.Finding) []edit {
	const maxSettings = 48
	var settings []edit
	for _, k := range s.oldKeys.sorted() {
		now := s.newKeys.presetAt(k.at)
		isRead := s.newKeys.find(k.at) != nil || (len(k.at) > 1 && has(t.edited, parentOf(k.at)))
		// A default of several lines is a file, and a copy of it would miss all later changes.
		isShort := shapeOf(k.preset).isScalar() && !strings.Contains(k.preset.Text(), "\n")
		if isShort && k.preset.Text() != now.Text() && isRead && !slices.Contains(k.at, anyItem) {
			settings = append(settings, edit{target: k.at, content: k.preset})
		}
	}
	for _, k := range s.targets {
		isOn, isSwitch := k.preset.Raw.(bool)
		switch {
		case !k.isNew || lastIndex(k.at) >= 0:
		case isSwitch || nameOf(k.at) == "enabled":
			settings = append(settings, edit{target: k.at, content: manifest.Value{Raw: !isOn}})
		case slices.Contains(k.name, "registry") && k.preset.Text() != "":
			// An image that names no registry is Docker Hub's.
			settings = append(settings, edit{target: k.at, content: manifest.Value{Raw: "docker.io"}})
		}
	}
	var trouble []string
	for _, e := range lost {
		trouble = append(trouble, wordsOfPath(e.at)...)
	}
	for _, finding := range findings {
		trouble = append(trouble, wordsOf(finding.GetPath()+" "+finding.GetMessage())...)
	}
	trouble = slices.Compact(slices.Sorted(slices.Values(trouble)))
	return best(settings, maxSettings, func(e edit) float64 {
		nearness := shareAmong(wordsOfPath(e.target), trouble)
		return points(s.maySet(t, e.target),
			0.1+nearness+points(shapeOf(e.content) == switchShape, 1)+points(has(t.edited, parentOf(e.target)), 1))
	})
}

// solutions returns settings that give a field its old content: of the chart's new keys, and of keys that it may have
// in a map that a finding is about.
func (s *searcher) solutions(t *trial, findings []*pawlv1.Finding) []edit {
	const (
		maxFields    = 60
		maxSolutions = 40
	)
	feeds := slices.Clone(s.feedsOfNewKeys(t))
	var keys []key
	for _, finding := range findings {
		if at := resolve(t.edited, finding.GetKeys()); len(at) > 0 && get(t.edited, at).Map() != nil {
			keys = append(keys, s.fieldKeys(at)...)
		}
	}
	for _, k := range keys[:min(len(keys), maxFields)] {
		if isFree(t.edited, k.at) {
			mark := marker(k.at, textShape, len(t.edits))
			feeds = append(feeds, feedOf(mark, sortedFacts(s.try(t.draft, mark).extra)))
		}
	}
	var settings []edit
	missing := sortedFacts(t.missing)
	for _, f := range slices.Backward(feeds) {
		if s.maySet(t, f.marker.target) && len(settings) < maxSolutions {
			settings = append(settings, s.solve(f, missing)...)
		}
	}
	return settings
}

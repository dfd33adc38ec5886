package search

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// settingsPast returns trials that get past a failure by setting a key that the release does not set.
func (s *searcher) settingsPast(t *trial, near path) []*trial {
	var ways []*trial
	for _, k := range s.requiredKeys(t, near) {
		ways = append(ways, s.fill(t, k)...)
	}
	if len(t.violations) > 0 {
		return ways
	}
	const maxSwitches = 12
	message := wordsOf(reasonOf(t))
	for _, k := range best(s.targets, maxSwitches, func(k key) float64 {
		// No switch is turned on, as that could be to accept a risk in the user's name.
		isUsable := k.preset.Raw == true && s.maySet(t, k.at) && !safeguardPattern.MatchString(k.at.String())
		isTurnedOn := k.isNew || s.oldKeys.presetAt(k.at).Raw == false
		subject := slices.DeleteFunc(slices.Clone(k.words), func(word string) bool { return word == "enabled" })
		return points(isUsable, points(isTurnedOn, 1)+shareAmong(subject, message))
	}) {
		if next := s.try(t.draft, edit{target: k.at, content: manifest.Value{Raw: false}}); getsPast(next, t) {
			ways = append(ways, next)
		}
	}
	return ways
}

func getsPast(next, t *trial) bool {
	if next.isVoid || (len(next.violations) > 0 && len(next.violations) >= len(t.violations)) {
		return false
	}
	return next.failure != t.failure && !strings.Contains(next.failure, markerPrefix)
}

// requiredKeys returns the keys that are not set and that a failure may ask for.
func (s *searcher) requiredKeys(t *trial, near path) []key {
	const maxKeys = 6
	for _, violation := range t.violations {
		if violation.IsMissing {
			return []key{s.keyAt(resolve(t.edited, violation.Path))}
		}
	}
	reason := reasonOf(t)
	keys := s.keysWithoutDefault(t)
	for at := near; len(at) > 0; at = parentOf(at) {
		for _, name := range namePattern.FindAllString(reason, -1) {
			entry := at.Join(valueedit.Key(name))
			if slices.Contains(s.fieldNames, name) && s.keyAt(entry).shape != mapShape {
				keys = append(keys, s.keyAt(entry))
			}
		}
	}
	message := wordsOf(reason)
	slices.SortStableFunc(keys, func(a, b key) int { return strings.Compare(a.at.String(), b.at.String()) })
	keys = slices.CompactFunc(keys, func(a, b key) bool { return slices.Equal(a.at, b.at) })
	return best(keys, maxKeys, func(k key) float64 {
		named := points(mentions(reason, nameOf(k.at)), 3) + shareAmong(k.name, message)
		hadDefault := s.oldKeys.presetAt(k.at).Text() != ""
		if named == 0 || !s.maySet(t, k.at) {
			return 0
		}
		return named + points(strings.Contains(reason, k.at.String()), 4) + points(k.isNew, 1) + points(hadDefault, 3) +
			float64(sharedLength(k.at, near)) + likeness(k.words, message)
	})
}

// keysWithoutDefault returns the new chart's scalars that have no default, and the keys whose default it has dropped
// from a map that the release sets.
func (s *searcher) keysWithoutDefault(t *trial) []key {
	keys := slices.DeleteFunc(s.newKeys.placedIn(t.edited, s.oldKeys), func(k key) bool {
		return k.shape == mapShape || k.shape == listShape || k.preset.Text() != ""
	})
	for _, k := range s.oldKeys.sorted() {
		hasLostDefault := shapeOf(k.preset).isScalar() && s.newKeys.presetAt(k.at).Raw == nil
		if hasLostDefault && len(k.at) > 1 && has(t.edited, parentOf(k.at)) {
			keys = append(keys, s.keyAt(k.at))
		}
	}
	return keys
}

func (s *searcher) keyAt(at path) key {
	known := cmp.Or(s.newKeys.find(at), &key{})
	return newKey(at, known.shape, known.preset, s.oldKeys.find(at) == nil)
}

// fill returns trials that get past a failure by giving one key a content: its old default, a marker, or a name.
func (s *searcher) fill(t *trial, k key) []*trial {
	var contents []edit
	if preset := s.oldKeys.presetAt(k.at); shapeOf(preset).isScalar() && preset.Text() != "" && !isVersion(k.at) {
		contents = append(contents, edit{target: k.at, content: preset})
	}
	mark := marker(k.at, k.shape, len(t.edits))
	switch k.shape {
	case switchShape:
		mark.content.Raw = false
	case mapShape:
		mark.content.Raw = manifest.Map{}
	case listShape:
		mark.content.Raw = manifest.List{mark.content.Raw}
	default:
	}
	var marked *trial
	for _, content := range append(contents, mark) {
		marked = s.try(t.draft, content)
		if getsPast(marked, t) {
			return []*trial{marked}
		}
	}
	var ways []*trial
	for _, name := range s.namesFor(k, reasonOf(t), marked.failure != t.failure) {
		next := s.try(t.draft, edit{target: k.at, content: manifest.Value{Raw: name}, origin: fromGuess})
		isRefusedLikeMarker := next.failure == strings.ReplaceAll(marked.failure, mark.content.Text(), name)
		if getsPast(next, t) && !isRefusedLikeMarker {
			ways = append(ways, next)
		}
	}
	return ways
}

// namesFor returns contents for a key that refuses a marker: what the failure says to set it to, and, if the chart
// reads the key, the names that the release gives to its parts.
func (s *searcher) namesFor(k key, reason string, isRead bool) []string {
	const maxNames = 12
	var names []string
	advice := regexp.MustCompile(regexp.QuoteMeta(nameOf(k.at)) + "[`'\"]?(?: to | must be |=)[`'\"]?([\\w./-]*\\w)")
	if match := advice.FindStringSubmatch(reason); match != nil {
		names = append(names, match[1])
	}
	for _, section := range children(s.Values, nil) {
		for _, part := range children(s.Values, section) {
			if isRead && get(s.Values, part).Map() != nil && !slices.Contains(names, nameOf(part)) {
				names = append(names, nameOf(part))
			}
		}
	}
	names = slices.DeleteFunc(names, isMadeUpText)
	return names[:min(len(names), maxNames)]
}

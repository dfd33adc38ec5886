package search

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// A marker is a made-up content that can be recognized in a render. A number that is a marker is also a valid port.
const (
	markerPrefix      = "pawlmark"
	firstMarkerNumber = 47_100
)

// madeUpPattern matches markers, and what preflight and the scanner put in the place of values that they do not know.
var madeUpPattern = regexp.MustCompile(`(?i)pawl-?(mark|secret|unknown)`)

func marker(at path, valueShape shape, number int) edit {
	content := manifest.Value{Raw: markerPrefix + strconv.Itoa(number) + "z"}
	if valueShape == numberShape {
		content.Raw = float64(firstMarkerNumber + number)
	}
	return edit{target: at, content: content, origin: fromMarker}
}

// feed is a key of the new chart, and the facts in which its marker appears.
type feed struct {
	marker edit
	facts  []manifest.Fact
}

func feedOf(mark edit, sortedExtra []manifest.Fact) feed {
	found := feed{marker: mark}
	text := mark.content.Text()
	for _, fact := range sortedExtra {
		if strings.Contains(fact.Line, text) {
			found.facts = append(found.facts, fact)
		}
	}
	return found
}

// reaches reports whether the key feeds a field that has one of some facts.
func (f feed) reaches(facts manifest.Facts) bool {
	for fact := range facts {
		if slices.ContainsFunc(f.facts, func(fed manifest.Fact) bool { return fed.Field == fact.Field }) {
			return true
		}
	}
	return false
}

// feedsOfNewKeys finds out which fields the chart's new texts and numbers feed. It does so once in a search.
func (s *searcher) feedsOfNewKeys(t *trial) []feed {
	const (
		batchSize  = 24
		maxRenders = 80
	)
	if s.feeds != nil {
		return s.feeds
	}
	s.feeds = []feed{}
	var marks []edit
	for _, k := range s.targets {
		takesMarker := k.shape == unknownShape || k.shape == textShape || k.shape == numberShape
		if k.isNew && takesMarker && lastIndex(k.at) < 0 && isFree(t.edited, k.at) {
			marks = append(marks, marker(k.at, k.shape, len(marks)+len(t.edits)))
		}
	}
	batches := slices.Collect(slices.Chunk(marks, batchSize))
	for i := 0; i < len(batches) && i < maxRenders; i++ { // a refused batch adds its halves to the list
		batch := batches[i]
		marked := s.try(t.draft, batch...)
		if !marked.isAccepted() {
			if len(batch) > 1 {
				batches = append(batches, batch[:len(batch)/2], batch[len(batch)/2:])
			}
			continue
		}
		// One key may override another, so the keys that did not show are tried again without those that did.
		if unseen := s.recordFeeds(batch, marked); len(unseen) > 0 && len(unseen) < len(batch) {
			batches = append(batches, unseen)
		}
	}
	return s.feeds
}

func (s *searcher) recordFeeds(marks []edit, marked *trial) (unseen []edit) {
	extra := sortedFacts(marked.extra)
	for _, mark := range marks {
		if found := feedOf(mark, extra); found.facts != nil {
			s.feeds = append(s.feeds, found)
		} else {
			unseen = append(unseen, mark)
		}
	}
	return unseen
}

// solve returns the edits that give a key the content that the current render has where the key's marker appears.
func (s *searcher) solve(f feed, missing []manifest.Fact) []edit {
	const maxContents = 3
	var solutions []edit
	for _, fed := range f.facts {
		prefix, suffix, _ := strings.Cut(fed.Line, f.marker.content.Text())
		for _, old := range missing {
			rest, hasPrefix := strings.CutPrefix(old.Line, prefix)
			content, hasSuffix := strings.CutSuffix(rest, suffix)
			if old.Field != fed.Field || !hasPrefix || !hasSuffix || content == "" {
				continue
			}
			solution, isUsable := s.settingFrom(f.marker, old, content)
			isKnown := func(other edit) bool { return other.effectText() == solution.effectText() }
			if isUsable && !slices.ContainsFunc(solutions, isKnown) && len(solutions) < maxContents {
				solutions = append(solutions, solution)
			}
		}
	}
	return solutions
}

// settingFrom makes an edit from a part of a fact. It refuses what may be secret or made up. It also refuses a text
// that comes from the release's own values, which may have been written with a variable.
func (s *searcher) settingFrom(mark edit, old manifest.Fact, lowerContent string) (edit, bool) {
	if old.Object.Kind == "Secret" || isMadeUpText(lowerContent) {
		return edit{}, false
	}
	if shapeOf(mark.content) == numberShape {
		number, err := strconv.Atoi(lowerContent)
		return edit{target: mark.target, content: manifest.Value{Raw: float64(number)}}, err == nil
	}
	if s.comesFromValues(old, lowerContent) {
		return edit{}, false
	}
	content := s.spellingIn(old.Object, lowerContent)
	return edit{target: mark.target, content: manifest.Value{Raw: content}}, content != ""
}

// comesFromValues reports whether a part of a fact may be made from a text in the release's values.
func (s *searcher) comesFromValues(old manifest.Fact, lowerContent string) bool {
	return slices.ContainsFunc(leaves(s.Values, nil), func(at path) bool {
		own := strings.ToLower(get(s.Values, at).AsString())
		// A value may be encoded or hashed on its way, so every stand-in is suspected.
		isSuspect := strings.Contains(lowerContent, own) || strings.Contains(own, lowerContent) || isMadeUpText(own)
		return own != "" && isSuspect && s.effectOf(at).missing[old] > 0
	})
}

func isMadeUpText(text string) bool {
	decoded, _ := base64.StdEncoding.DecodeString(text)
	return madeUpPattern.MatchString(text) || madeUpPattern.Match(decoded) || secretkey.AppearsIn(text)
}

// spellingIn returns a text as an object of the current render spells it, since facts are in lower case. It returns ""
// if the text is not there, or is made up.
func (s *searcher) spellingIn(id manifest.ID, lowerText string) string {
	pattern, err := regexp.Compile("(?i)" + regexp.QuoteMeta(lowerText))
	if err != nil {
		return ""
	}
	spelling := ""
	for _, object := range s.before {
		if object.ID != id {
			continue
		}
		for _, at := range leaves(object.Value, nil) {
			field := get(object.Value, at).Text()
			if found := pattern.FindString(field); found != "" && (found == field || spelling == "") {
				spelling = found
			}
		}
	}
	if isMadeUpText(spelling) {
		return ""
	}
	return spelling
}

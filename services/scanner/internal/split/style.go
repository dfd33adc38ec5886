package split

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// styleCounts says how many of a fleet's chart pins are written in each way.
type styleCounts struct {
	inline, configMap int
	// patched counts the pins that are in a patch, rather than in the manifest of their object.
	patched int
	// lowerCase counts the variables whose names have no capital letter.
	lowerCase int
}

func (s *state) countStyles() styleCounts {
	var counts styleCounts
	for _, p := range s.pins {
		m := s.membersOf[p][0]
		if m.image != nil || p.Site() == nil {
			continue
		}
		u := m.object().Unit
		variables := s.variablesOf(m, u)
		if len(variables) == 0 {
			if m.pinFile() != m.object().At().GetFile() {
				counts.patched++
			}
			continue
		}
		name := variables[0].name
		if name == strings.ToLower(name) {
			counts.lowerCase++
		}
		switch sourceOf(u, name) {
		case fromSubstitute:
			counts.inline++
		case fromConfigMap:
			counts.configMap++
		case fromDefault:
		}
	}
	return counts
}

var notInVariableName = regexp.MustCompile(`^\d|\W`)

// introduceVariable returns the attempt that replaces a chart's version by a new variable, and sets that variable for
// every member. It is possible if the fleet sets more versions by variables than by patches.
func introduceVariable(s *state, shared *sharedPin) (a attempt, isPossible bool) {
	ids := shared.memberIDs()
	first := s.members[ids[0]]
	message := first.pin.Message
	counts := s.countStyles()
	isPlain := first.image == nil && message.GetDigest() == nil && !first.pin.Site().IsShared() &&
		len(s.sitesOf(first.versionNode())) == 1 && len(message.GetFollowers()) == 0
	if counts.inline+counts.configMap <= counts.patched || !isPlain || !s.mayEdit(first.pinFile()) {
		return attempt{}, false
	}
	name := strings.ToUpper(notInVariableName.ReplaceAllString(first.name, "_")) + "_VERSION"
	if 2*counts.lowerCase > counts.inline+counts.configMap {
		name = strings.ToLower(name)
	}
	variables := []variable{{name: name, value: message.GetVersion().GetValue()}}
	definitions, isComplete := defineEverywhere(s, shared, variables)
	if !isComplete || markerOf(first) != "" {
		return attempt{}, false
	}
	a = attempt{file: first.pinFile(), method: byVariable}
	a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) {
		d.Apply([]*pawlv1.Edit{{Span: message.GetVersion(), Value: "${" + name + "}", Verbatim: true}})
		var errs []error
		for _, definition := range definitions {
			errs = append(errs, definition.write(d))
		}
		return nil, errors.Join(errs...)
	}
	return a, true
}

// defineEverywhere returns the attempts that together set new variables for every member. isComplete is false if a
// member has no place for them, or if their names are taken.
func defineEverywhere(s *state, shared *sharedPin, variables []variable) (attempts []attempt, isComplete bool) {
	var units []*flux.Unit
	for _, id := range shared.memberIDs() {
		m := s.members[id]
		u := m.object().Unit
		if slices.Contains(units, u) {
			continue
		}
		units = append(units, u)
		if u.Kustomization == nil || u.Variable(variables[0].name) != nil {
			return nil, false
		}
		possible := newSearch(s, shared, m).definitionAttempts(u, variables, fromDefault)
		if len(possible) == 0 {
			return nil, false
		}
		// Several units may read one file. If they need separate edits of it, the proof fails.
		if !slices.ContainsFunc(attempts, func(a attempt) bool { return a.file == possible[0].file }) {
			attempts = append(attempts, possible[0])
		}
	}
	return attempts, true
}

// markerOf returns the comment by which a pin's line names an ImagePolicy, or "".
func markerOf(m *member) string {
	if m.pin.Site() == nil {
		return ""
	}
	rest := m.pin.Site().File().RestOfLine(int(m.pin.Message.GetVersion().GetOffset()))
	_, comment, _ := strings.Cut(rest, "#")
	if !strings.Contains(comment, `"$imagepolicy"`) {
		return ""
	}
	return "#" + strings.TrimRight(comment, " \t\r\n")
}

// copyMarkers returns a draft in which a member's new pin names the same ImagePolicy as its old pin, because that may
// be the member's policy. It returns nil if there is no marker to copy.
func copyMarkers(before, after *state, movedIDs []string) (*draft.Draft, error) {
	old := before.members[movedIDs[0]]
	moved := after.members[movedIDs[0]]
	marker := markerOf(old)
	if marker == "" || moved.pin.Site() == nil || markerOf(moved) != "" {
		return nil, nil
	}
	// A marker says which part of a reference its scalar has, so the new scalar must have the same part.
	site := moved.pin.Site()
	offset := int(moved.pin.Message.GetVersion().GetOffset())
	rest := strings.TrimRight(site.File().RestOfLine(offset), "\r\n")
	if site.Value != old.pin.Site().Value || strings.ContainsAny(rest, " ,}]") {
		return nil, errors.New("the new line could not take the $imagepolicy marker of the shared pin")
	}
	marked := after.draft.Clone()
	marked.Apply([]*pawlv1.Edit{insertion(site.File().Path, offset+len(rest), " "+marker)})
	return marked, nil
}

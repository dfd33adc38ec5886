package split

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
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

// introduceVariable returns the attempt that replaces a version by a new variable, and sets that variable for every
// member. It is possible if the fleet sets more chart versions by variables than by patches.
func introduceVariable(s *state, shared *sharedPin) (a attempt, isPossible bool) {
	first := s.members[shared.memberIDs()[0]]
	message := first.pin.Message
	counts := s.countStyles()
	if counts.inline+counts.configMap <= counts.patched || !s.mayBecomeVariable(first) {
		return attempt{}, false
	}
	name := variableNameFor(first)
	if 2*counts.lowerCase > counts.inline+counts.configMap {
		name = strings.ToLower(name)
	}
	variables := []variable{{name: name, value: message.GetVersion().GetValue()}}
	definitions, isComplete := defineEverywhere(s, shared, variables)
	if !isComplete {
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

// mayBecomeVariable reports whether a member's pin is plain text that a variable can replace.
func (s *state) mayBecomeVariable(m *member) bool {
	message := m.pin.Message
	site := m.pin.Site()
	isPlain := site == s.snapshot().WrittenAt(m.versionNode()) && !site.IsShared()
	isAlone := message.GetDigest() == nil && len(message.GetFollowers()) == 0 && markerOf(m) == ""
	// A variable loses its quotes, so it cannot hold a whole field that looks like a number.
	return isPlain && isAlone && yamldoc.StaysString(site.Value) && s.mayEdit(m.pinFile())
}

// variableNameFor returns a name such as SHOP_VERSION for a chart, or SHOP_REDIS_TAG for an image.
func variableNameFor(m *member) string {
	name := m.name + "_version"
	if m.image != nil {
		words := []string{m.name, path.Base(cmp.Or(m.image.Repository, "image")), "tag"}
		name = strings.Join(slices.Compact(words), "_")
	}
	return strings.ToUpper(notInVariableName.ReplaceAllString(name, "_"))
}

// defineEverywhere returns the attempts that together set new variables for every member. isComplete is false if a
// member has no place for them, or if their names are taken.
func defineEverywhere(s *state, shared *sharedPin, variables []variable) (attempts []attempt, isComplete bool) {
	var units []*gitops.Unit
	for _, id := range shared.memberIDs() {
		m := s.members[id]
		u := m.object().Unit
		if slices.Contains(units, u) {
			continue
		}
		units = append(units, u)
		// A first variable would make Flux substitute in every object of the unit.
		if u.Kustomization == nil || u.Kustomization.Spec("postBuild") == nil || u.Variable(variables[0].name) != nil {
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

package split

import (
	"bytes"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/overlay"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// holder is a chart whose values may take the version to a member: the chart of an image's release, or a chart that
// makes the member's object.
type holder struct {
	// release is nil for a chart that people install by hand.
	release *release.Release
	// files are the values files, from weakest to strongest.
	files []string
	// unit has what the chart makes. It is nil for the chart of an image's release.
	unit *gitops.Unit
}

func (s search) holders() []holder {
	var found []holder
	// A new value might override an input that Pawl cannot read, which may set the tag today.
	if r := s.member.release; r != nil && s.member.image != nil && len(r.Message.GetUnknown()) == 0 {
		found = append(found, holder{release: r, files: r.Carriers.Files})
	}
	for u := s.member.object().Unit; u != nil; u = u.Parent {
		if entry := u.Entry(); entry != nil && entry.Root != nil && entry.Root.ValuesFile != "" {
			found = append(found, holder{files: []string{entry.Root.ValuesFile}, unit: u})
		}
		for _, r := range s.releases {
			if r.Makes(u) {
				found = append(found, holder{release: r, files: r.Carriers.Files, unit: u})
			}
		}
	}
	return found
}

// valuesAttempts returns the attempts that override the version in the values of a holder. A version that is written in
// the holder's template first becomes a value.
func (s search) valuesAttempts() []attempt {
	var attempts []attempt
	for _, h := range s.holders() {
		if at := s.pathInValues(h); at != nil {
			attempts = append(attempts, s.overrideAttempts(h, at, s.member.pin.Site().Value)...)
		} else if h.unit != nil && origin.Within(s.member.pinFile(), path.Join(h.folder(), "templates")) {
			attempts = append(attempts, s.newValueAttempts(h)...)
		}
	}
	return attempts
}

func (h holder) folder() string { return h.unit.Folder() }

// pathInValues returns where a holder's values have the member's pin. It returns nil for a place inside a list, because
// an override would have to repeat the whole list.
func (s search) pathInValues(h holder) yamltree.Path {
	var at yamltree.Path
	if h.release != nil {
		at = s.pathToPin(h.release.AllValues)
	} else if parsed, err := origin.ParseEmbedded(s.member.pin.Site().File().Data()); err == nil {
		at = s.pathToPin(parsed)
	}
	if hasIndex([]field{{path: at}}) {
		return nil
	}
	return at
}

// overrideAttempts returns the attempts that set a value in a holder's values files, then in its manifest, and then by
// a patch.
func (s search) overrideAttempts(h holder, at yamltree.Path, version string) []attempt {
	value := yamltree.NewString(version)
	var attempts []attempt
	for _, name := range slices.Backward(h.files) {
		if name != s.member.pinFile() {
			attempts = append(attempts, setAttempt(name, valuetext.Address{}, at, value))
		}
	}
	if h.release == nil || h.release.Carriers.Inline == nil || h.release.Object().IsGenerated() {
		return s.withMethodOf(h, attempts)
	}
	o := h.release.Object()
	inline := h.release.Carriers.Inline
	if definition, index := overlay.Definition(o); definition != nil && o.At().GetFile() != s.member.pinFile() {
		root := valuetext.Address{Document: index, Path: editPath(inline)}
		attempts = append(attempts, setAttempt(o.At().GetFile(), root, at, value))
	}
	attempts = s.withMethodOf(h, attempts)
	if h.unit != nil {
		fields := []field{{path: slices.Concat(inline, at), value: value}}
		attempts = append(attempts, s.patchAttempts(o, fields, byVariable)...)
	}
	return attempts
}

// withMethodOf drops the attempts in files that a rival reads as values too, and sets the method of the rest.
func (s search) withMethodOf(h holder, attempts []attempt) []attempt {
	for i := range attempts {
		attempts[i].method = byVariable
		if h.unit == nil {
			attempts[i].method = pawlv1.SplitMethod_SPLIT_METHOD_PATCH
		}
	}
	return slices.DeleteFunc(s.ranked(attempts), func(a attempt) bool {
		return slices.ContainsFunc(s.membersOf[s.member.pin], func(other *member) bool {
			rival := s
			rival.member = other
			reads := func(h holder) bool { return slices.Contains(h.files, a.file) }
			return !s.isInGroup(other) && slices.ContainsFunc(rival.holders(), reads)
		})
	})
}

func setAttempt(file string, root valuetext.Address, at yamltree.Path, value *yamltree.Node) attempt {
	return attempt{file: file, edits: func(d *draft.Draft) ([]*pawlv1.Edit, error) {
		content, _ := d.Read(file)
		edits := []*pawlv1.ValueEdit{valueedit.Set(editPath(at), value.JSON())}
		return valuetext.Edit(valuetext.Request{File: file, Content: content, Root: root, Edits: edits})
	}}
}

func editPath(at yamltree.Path) valueedit.Path {
	return lists.Map(at, func(step yamltree.Step) valueedit.Step {
		if step.Index >= 0 {
			return valueedit.Index(step.Index)
		}
		return valueedit.Key(step.Key)
	})
}

// changesDot finds the actions within which a template's dot is no longer the top.
var changesDot = regexp.MustCompile(`\{\{-?\s*(range|with)\b`)

// newValueAttempts returns the attempts that replace a version in a chart's template by a new value, which has its
// default in the chart's values.yaml and is overridden for the member.
func (s search) newValueAttempts(h holder) []attempt {
	span := s.member.pin.Message.GetVersion()
	name := parameterNameFor(s.member)
	before := s.member.pin.Site().File().Content[:span.GetOffset()]
	action := "{{ .Values." + name + " }}"
	if changesDot.Match(before) {
		action = strings.Replace(action, ".Values", "$.Values", 1)
	}
	if bytes.HasSuffix(before, []byte(" ")) {
		action = `"` + action + `"`
	}
	value := yamltree.NewString(span.GetValue())
	setDefault := setAttempt(path.Join(h.folder(), helm.ValuesFile), valuetext.Address{}, keyPath(name), value)
	return lists.Map(s.overrideAttempts(h, keyPath(name), span.GetValue()), func(override attempt) attempt {
		a := override
		a.movesAll = true
		a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) {
			d.Apply([]*pawlv1.Edit{{Span: span, Value: action, Verbatim: true}})
			return nil, errors.Join(setDefault.write(d), override.write(d))
		}
		return a
	})
}

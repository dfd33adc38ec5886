package valuetext_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
)

// trial is a random document with random edits.
type trial struct {
	*generator
	// sections holds the text of each top-level key.
	sections map[string]string
	request  valuetext.Request
	// sources and targets are the paths of the edits.
	sources, targets []valueedit.Path
	deletes          bool
}

func newTrial(seed uint64) *trial {
	tr := &trial{generator: newGenerator(seed), sections: map[string]string{}}
	var text string
	for range 2 + tr.IntN(3) {
		name, written := tr.key()
		tr.sections[name] = tr.blockEntry(at(name), written, 0)
		text += tr.sections[name]
	}
	if tr.oneIn(4) {
		text = inConfigMap(text)
		tr.request.Embedded = []valuetext.Address{{Path: at("data.values")}}
	}
	if tr.oneIn(4) {
		text = strings.TrimSuffix(text, "\n")
	}
	if tr.oneIn(4) {
		text = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	tr.request.Content = []byte(text)
	for range 1 + tr.IntN(3) {
		tr.addEdit()
	}
	return tr
}

func (tr *trial) addEdit() {
	source := pick(tr.generator, tr.values...).path
	target := tr.target(source)
	edit := valueedit.Move(source, target)
	switch tr.IntN(8) {
	case 0:
		edit = valueedit.Delete(source)
		tr.deletes = true
		target = source
	case 1:
		edit = valueedit.Set(target, []byte(pick(tr.generator, `null`, `"1.0"`, `"a:\n b"`, `{"s":[1,{"t":"a,b"}]}`)))
		source = target
	case 2:
		edit.Action = pawlv1.ValueAction_VALUE_ACTION_COPY
	}
	tr.request.Edits = append(tr.request.Edits, edit)
	tr.sources = append(tr.sources, source)
	tr.targets = append(tr.targets, target)
}

// decoded returns the values as Helm reads them, with another parser than the editor's.
func (tr *trial) decoded(t *testing.T, content []byte) map[string]any {
	t.Helper()
	var values map[string]any
	if err := yaml.UnmarshalStrict(content, &values); err != nil {
		t.Fatal(err)
	}
	if len(tr.request.Embedded) == 0 {
		return values
	}
	inner, _ := valueedit.Get(values, tr.request.Embedded[0].Path)
	text, _ := inner.(string)
	return (&trial{}).decoded(t, []byte(text))
}

func TestRandomEdits(t *testing.T) {
	checked := 0
	for seed := range uint64(1500) {
		tr := newTrial(seed)
		want, err := valueedit.Apply(tr.decoded(t, tr.request.Content), tr.request.Edits)
		if err != nil {
			continue
		}
		edits, err := valuetext.Edit(tr.request)
		if err != nil && strings.Contains(err.Error(), "alias before its anchor") {
			continue
		}
		var edited []byte
		if err == nil {
			edited, err = yamldoc.Apply(tr.request.Content, edits)
		}
		switch {
		case err != nil:
			t.Error(err)
		case !reflect.DeepEqual(tr.decoded(t, edited), want):
			t.Errorf("the values are not %v", want)
		default:
			tr.checkComments(t, string(edited))
			tr.checkUntouched(t, string(edited), edits)
		}
		if t.Failed() {
			t.Fatalf("seed %d: %v to %v in\n%s\ngave\n%s", seed, tr.sources, tr.targets, tr.request.Content, edited)
		}
		checked++
	}
	if checked < 500 {
		t.Errorf("only %d trials had edits that can be made", checked)
	}
}

func (tr *trial) checkComments(t *testing.T, edited string) {
	t.Helper()
	hasCRLF := strings.Contains(string(tr.request.Content), "\r")
	if hasCRLF && strings.Count(edited, "\n") != strings.Count(edited, "\r\n") {
		t.Error("the line endings are mixed")
	}
	if tr.deletes {
		return
	}
	for _, comment := range tr.comments {
		if !strings.Contains(edited, comment) {
			t.Errorf("%s is lost", comment)
		}
	}
	for _, value := range tr.values {
		hasBoth := func(line string) bool {
			return strings.Contains(line, value.word) && strings.Contains(line, strings.TrimSpace(value.marker))
		}
		if !slices.ContainsFunc(strings.Split(edited, "\n"), hasBoth) {
			t.Errorf("%s has left %s", value.marker, value.word)
		}
	}
}

func (tr *trial) checkUntouched(t *testing.T, edited string, edits []*pawlv1.Edit) {
	t.Helper()
	before := string(tr.request.Content)
	// A dash passes to the next key when the first key of an item goes.
	lines := strings.FieldsFunc(strings.ReplaceAll(edited, "- ", "  "), isLineEnd)
	for _, value := range tr.values {
		if value.word == "" || slices.ContainsFunc(tr.sources, value.path.IsWithin) {
			continue
		}
		start := strings.Index(before, value.word)
		for _, edit := range edits {
			offset := int(edit.GetSpan().GetOffset())
			if offset < start+len(value.word) && start < offset+len(edit.GetSpan().GetText()) {
				t.Errorf("an edit reaches into %s", value.word)
			}
		}
		for _, line := range strings.FieldsFunc(strings.ReplaceAll(before, "- ", "  "), isLineEnd) {
			isKept := value.inFlow || strings.Contains(line, "*") || slices.Contains(lines, line)
			if strings.Contains(line, value.word) && !isKept {
				t.Errorf("the line of %s has changed", value.word)
			}
		}
	}
	if len(tr.request.Embedded) > 0 || !strings.HasSuffix(before, "\n") {
		return
	}
	for name, section := range tr.sections {
		isEdited := slices.ContainsFunc(slices.Concat(tr.sources, tr.targets), func(path valueedit.Path) bool {
			return path[0].Key == name
		})
		isKept := strings.Contains(strings.ReplaceAll(edited, "\r", ""), section)
		if !isEdited && !isKept && !strings.Contains(section, "*") {
			t.Errorf("the lines of %s have changed", name)
		}
	}
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' || r == '\ufeff' }

// FuzzEdit checks that any text is either refused, or edited so that Helm reads the intended values.
func FuzzEdit(f *testing.F) {
	f.Add("a: 1 # c\nb:\n  c: |\n    x\n", "move a b.d; move b.c e.0")
	f.Add("a: {b: [1, 2], c: }\r\nd: ${X}", "move d a.b.2; delete a.b.0; set a.c.e 1")
	f.Add("a: &x\n  b: true\nc:\n  <<: *x\nd: *x\n", "move a.b e invert; copy a f")
	f.Add("---\na:\n- b: 'q/r'\n  c: !!str 2\n...\n", "move a.0.b b registry; move a.0.c a.1")
	f.Fuzz(func(t *testing.T, content, script string) {
		request := valuetext.Request{Content: []byte(content), Edits: parseEdits(script)}
		edits, err := valuetext.Edit(request)
		if err != nil || len(edits) == 0 {
			return
		}
		edited, err := yamldoc.Apply(request.Content, edits)
		if err != nil {
			t.Fatal(err)
		}
		// An edit at an anchor changes more than it names, and the two parsers differ on unusual text.
		var before, after map[string]any
		if strings.ContainsAny(content, "*?!") || yaml.Unmarshal(request.Content, &before) != nil || before == nil {
			return
		}
		want, err := valueedit.Apply(before, request.Edits)
		if err != nil {
			return
		}
		if err := yaml.Unmarshal(edited, &after); err != nil || !reflect.DeepEqual(after, want) {
			t.Fatalf("%q has the values %v, want %v (%v)", edited, after, want, err)
		}
	})
}

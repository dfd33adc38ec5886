package valuetext_test

import (
	"strconv"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
)

// at reads a path such as "a.0.b", in which a number is an index.
func at(written string) valueedit.Path {
	var path valueedit.Path
	for _, key := range strings.FieldsFunc(written, func(r rune) bool { return r == '.' }) {
		if index, err := strconv.Atoi(key); err == nil {
			path = append(path, valueedit.Index(index))
		} else {
			path = append(path, valueedit.Key(key))
		}
	}
	return path
}

// parseEdits reads edits such as "move a b; move c d invert; delete e; set f [1]". It skips what it cannot read.
func parseEdits(script string) []*pawlv1.ValueEdit {
	var edits []*pawlv1.ValueEdit
	for line := range strings.SplitSeq(script, ";") {
		words := append(strings.Fields(line), "", "", "", "")
		switch words[0] {
		case "move", "copy":
			edit := valueedit.Move(at(words[1]), at(words[2]))
			edit.Action = pawlv1.ValueAction(pawlv1.ValueAction_value["VALUE_ACTION_"+strings.ToUpper(words[0])])
			edit.Conversion = pawlv1.Conversion(pawlv1.Conversion_value["CONVERSION_"+strings.ToUpper(words[3])])
			edits = append(edits, edit)
		case "delete":
			edits = append(edits, valueedit.Delete(at(words[1])))
		case "set":
			edits = append(edits, valueedit.Set(at(words[1]), []byte(strings.Join(words[2:], " "))))
		}
	}
	return edits
}

// edit returns the edited file, or the error.
func edit(t *testing.T, request valuetext.Request) string {
	t.Helper()
	request.File = "f.yaml"
	edits, err := valuetext.Edit(request)
	if err != nil {
		return err.Error()
	}
	edited, err := yamldoc.Apply(request.Content, edits)
	if err != nil {
		t.Fatal(err)
	}
	return string(edited)
}

type example struct{ name, before, edits, want string }

// checkExamples runs each example as it is written, with CRLF and a byte order mark, and in a ConfigMap.
func checkExamples(t *testing.T, examples []example) {
	t.Helper()
	for _, test := range examples {
		t.Run(test.name, func(t *testing.T) {
			check := func(form func(string) string, embedded ...valuetext.Address) {
				request := valuetext.Request{Content: []byte(form(test.before)), Edits: parseEdits(test.edits)}
				request.Embedded = embedded
				if got := edit(t, request); got != form(test.want) {
					t.Fatalf("got\n%s\nwant\n%s", got, form(test.want))
				}
			}
			check(func(text string) string { return text })
			if strings.HasPrefix(test.want, "f.yaml") || !strings.HasSuffix(test.before, "\n") {
				return
			}
			check(func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") })
			check(inConfigMap, valuetext.Address{Path: at("data.values")})
		})
	}
}

func inConfigMap(text string) string {
	outer := "data:\n  values: | # outer\n"
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			outer += "    "
		}
		outer += line
	}
	return outer + "kind: ConfigMap\n"
}

func TestBlockStyle(t *testing.T) {
	checkExamples(t, []example{
		{"rename", "# h\n'a':   ${X} # c\n\nz: 1\n", "move a b", "# h\n'b':   ${X} # c\n\nz: 1\n"},
		{"key that needs quotes", "a: 1\n", "move a on", "\"on\": 1\n"},
		{"swap", "a: 1 # one\nb: 2 # two\n", "move a b; move b a", "b: 1 # one\na: 2 # two\n"},
		{
			"to another parent",
			"a:\n    # h\n    x: !!str 1 # pawl: follows r\n    k: 2\nb:\n    c: 3\n", "move a.x b.d.x",
			"a:\n    k: 2\nb:\n    c: 3\n    d:\n        # h\n        x: !!str 1 # pawl: follows r\n",
		},
		{
			"emptied parent", "# top\na: # side\n  x: 1\n  k: 2\nz: 1\n", "move a.x b.x; move a.k b.k",
			"# top\n# side\nb:\n  x: 1\n  k: 2\nz: 1\n",
		},
		{
			"subtree", "a:\n  t: |2\n     x\n\n    # text\n  l:\n  - 1\n  # end\nz: 1\n", "move a b.c",
			"b:\n  c:\n    t: |2\n       x\n\n      # text\n    l:\n    - 1\n    # end\nz: 1\n",
		},
		{"kept blank lines", "a: |+\n  x\n\nz: 1\n", "move a b.c", "b:\n  c: |+\n    x\n\nz: 1\n"},
		{"into a map", "# h\na: true # c\n", "move a a.enabled", "# h\na:\n  enabled: true # c\n"},
		{"out of a map", "# h\na:\n  b: 1 # c\nz: 1\n", "move a.b a", "# h\na: 1 # c\nz: 1\n"},
		{"into a list", "l:\n- 1\na: x\n", "move a b.0.name", "l:\n- 1\nb:\n- name: x\n"},
		{
			"items into maps", "l:\n  # h\n  - a # c\n  - b\n", "move l.0 l.0.name; move l.1 l.1.name",
			"l:\n  # h\n  - name: a # c\n  - name: b\n",
		},
		{"item into a key", "l:\n- a: 1\n  b: 2\n", "move l.0 m", "m:\n  a: 1\n  b: 2\n"},
		{"first key of an item", "l:\n- a: 1\n  b: 2\n", "move l.0.a l.0.c.d", "l:\n- c:\n    d: 1\n  b: 2\n"},
		{"indices after removals", "l:\n- 1\n- 2\n- 3\n", "delete l.0; set l.2 4", "l:\n- 2\n- 3\n- 4\n"},
		{
			"merge", "a:\n  x: 1 # c\n  k: 2 # d\nb:\n  k: 2\n", "move a b", "b:\n  k: 2 # d\n  x: 1 # c\n",
		},
		{"onto null", "b: # old\na: 1 # c\n", "move a b", "# old\nb: 1 # c\n"},
		{"into an empty map", "b: {} # c\na: 1\n", "move a b.x", "b: # c\n  x: 1\n"},
		{"delete", "z: 1\n# About a.\na: 1 # c\n\nb: 2\n", "delete a", "z: 1\n\nb: 2\n"},
		{"delete below a disabled key", "z: 1\n# b: 2\na: 1\n", "delete a", "z: 1\n# b: 2\n"},
		{"delete everything", "# top\na:\n  b: 1\n", "delete a.b", "# top\n{}\n"},
		{"comment left below a block", "t: |\n  x\na:\n\n  # c: 1\n  b: 1\n", "delete a.b", "t: |\n  x\n# c: 1\n"},
		{"target holds another source", "a:\n  x: 1\n  k: 2\n", "delete a.x; copy a a", "a:\n  x: 1\n  k: 2\n"},
		{"duplicate key", "a: 1\nz: 1\na: 2\n", "move a b", "z: 1\nb: 2\n"},
		{
			"comment about the file", "# yaml-language-server: x\n# h\na: 1\nb:\n  c: 1\n", "move a b.a",
			"# yaml-language-server: x\nb:\n  c: 1\n  # h\n  a: 1\n",
		},
		{"replace", "a: 1  # c\n", "delete a; set a \"2\"", "a: \"2\"  # c\n"},
		{
			"set", "a: 1\n", `set b {"l":[{"k":"yes","m":"x y"},[]],"t":" a\nb"}; set c null`,
			"a: 1\nb:\n  l:\n    - k: \"yes\"\n      m: x y\n    - []\n  t: \" a\\nb\"\nc: null\n",
		},
		{"replace in quotes", "a: 'x' # c\n", `delete a; set a "z"`, "a: 'z' # c\n"},
		{
			"lines of text", "l:\n- a: 1", `set l.1 {"p":"a:\n\n b\n","t":1}`,
			"l:\n- a: 1\n- p: |\n    a:\n\n     b\n  t: 1",
		},
		{
			"list at the root", "- op: add\n  value: 1 # c\n", `set 1 {"op":"add"}; copy 0.value 1.value`,
			"- op: add\n  value: 1 # c\n- op: add\n  value: 1 # c\n",
		},
		{"emptied list at the root", "- op: add\n", "delete 0", "[]\n"},
		{"only comments", "# top\n", "set a.b 1", "# top\na:\n  b: 1\n"},
		{"empty", "", "set a 1", "a: 1\n"},
		{
			"copy", "# h\na: 1 # {\"$imagepolicy\": \"n:p:tag\"}\nz: 1\n", "copy a b",
			"# h\na: 1 # {\"$imagepolicy\": \"n:p:tag\"}\n# h\nb: 1 # {\"$imagepolicy\": \"n:p:tag\"}\nz: 1\n",
		},
		{"delete what was copied", "# h\na: 1\n# h\nb: 1\n", "delete a", "# h\nb: 1\n"},
		{"no final newline", "a: 1\nb: 2", "move b c.d", "a: 1\nc:\n  d: 2"},
		{"last block scalar", "a: |\n  x", "set b 1", "a: |-\n  x\nb: 1"},
		{"block scalar becomes last", "a: |\n  x\nb: 1", "delete b", "a: |\n  x\n"},
		{"missing source", "a: 1\n", "move b c", "f.yaml:1: b is not set"},
		{"taken target", "a: 1\nb: 2\n", "move a b", "f.yaml:1: b has another value already"},
		{"not a map", "- 1\n", "set a 1", "f.yaml:1: the values are not a map"},
		{
			"explicit key", "a: 1\n? b\n: 2\n", "move a c",
			`f.yaml:2: Pawl cannot edit YAML with a key after "?", or with a map that lacks its braces`,
		},
	})
}

func TestConversions(t *testing.T) {
	checkExamples(t, []example{
		{"invert", "# h\na: yes # c\n", "move a b invert", "# h\nb: false # c\n"},
		{"to string", "a: 80\n", "move a a to_string", "a: \"80\"\n"},
		{"from string", "a: '80'\n", "move a b.c from_string", "b:\n  c: 80\n"},
		{
			"split", "r: 'q.example/${ORG}/x' # c\n", "move r host registry; move r r repository",
			"r: '${ORG}/x' # c\nhost: 'q.example'\n",
		},
		{
			"split below itself", "# h\ni: q.example/x # c\n", "move i i.host registry; move i i.name repository",
			"# h\ni:\n  host: q.example\n  name: x # c\n",
		},
		{
			"variable before the slash", "z: 1\nr: ${HOST}/x\n", "move r host registry",
			"f.yaml:2: r holds a variable, so Pawl cannot convert it",
		},
		{"variable switch", "a: ${ON}\n", "move a b invert", "f.yaml:1: a holds a variable, so Pawl cannot convert it"},
		{
			"automated", "r: q.example/x # {\"$imagepolicy\": \"n:p:name\"}\n", "move r r repository",
			"f.yaml:1: r cannot be split, because Flux's image automation writes it whole",
		},
	})
}

func TestFlowStyle(t *testing.T) {
	checkExamples(t, []example{
		{"move", "a: {x: 1, k: 2}\nb: {c: 3}\n", "move a.x b.d.e", "a: {k: 2}\nb: {c: 3, d: {e: 1}}\n"},
		{"last entry", "a: { x: 1, k: 2 }\n", "move a.k b", "a: { x: 1 }\nb: 2\n"},
		{"items", "l: [a, b]\n", "move l.0 l.0.name; move l.1 l.1.name", "l: [{name: a}, {name: b}]\n"},
		{"variable", "a: ${X}\nb: {c: 3} # side\n", "move a b.a", "b: # side\n  c: 3\n  a: ${X}\n"},
		{"comment", "a: 1 # c\nl: [{k: 2}]\n", "move a l.0.a", "l:\n  - k: 2\n    a: 1 # c\n"},
		{
			"an entry a line", "{\n  # h\n  a: 1, # c\n  b: {\n    k: 2,\n  },\n}\n", "move a b.a",
			"{\n  b: {\n    k: 2,\n    # h\n    a: 1, # c\n  },\n}\n",
		},
		{
			"JSON", "{\n  \"z\": {},\n  \"a\": [\n    1\n  ]\n}\n", "move a b.c; set z.s \"x\"",
			"{\n  \"z\": {\n    \"s\": \"x\"\n  },\n  \"b\": {\n    \"c\": [\n      1\n    ]\n  }\n}\n",
		},
		{"compact JSON", `{"a":1,"b":null}`, "delete a; set b.c true", `{"b": {"c": true}}`},
		{
			"marker", "a: {x: 1, k: 2} # pawl: follows r\n", "move a.x b",
			"f.yaml:1: a marker follows values in flow style; write the value that it is for on a line of its own",
		},
	})
}

func TestAnchors(t *testing.T) {
	checkExamples(t, []example{
		{"rename", "a: &x 1\nb: *x\n", "move a c", "c: &x 1\nb: *x\n"},
		{"before its alias", "a:\n  o: &x 1\n  u: *x\n", "move a.o c", "c: &x 1\na:\n  u: *x\n"},
		{"past its alias", "a: &x 1\nu: *x\nb:\n  k: 1\n", "move a b.a", "u: &x 1\nb:\n  k: 1\n  a: *x\n"},
		{"copy", "a: &x\n  k: &w 1\nu: *x\n", "copy a b", "a: &x\n  k: &w 1\nb:\n  k: 1\nu: *x\n"},
		{"delete", "a: &x\n  k: 1\nu: *x\nv: *x\n", "delete a", "u: &x\n  k: 1\nv: *x\n"},
		{"convert", "a: &x true\nu: *x\n", "move a b invert", "b: false\nu: &x true\n"},
		{"through an alias", "a: &x\n  o: 1\nb: *x\n", "move b.o b.p", "a: &x\n  p: 1\nb: *x\n"},
		{
			"through both uses", "a: &x\n  o: 1\nb: *x\n", "move a.o a.p.q; move b.o b.p.q",
			"a: &x\n  p:\n    q: 1\nb: *x\n",
		},
		{
			"through a merge", "a: &x\n  o: 1\nb:\n  <<: *x\n  k: 2\n", "move b.o b.p.q",
			"a: &x\n  p:\n    q: 1\nb:\n  <<: *x\n  k: 2\n",
		},
		{
			"override", "a: &x\n  o: 1\nb:\n  <<: *x\n  o: 2\n", "move b.o b.p",
			`f.yaml:5: o overrides a key that "<<" merges in, which would take its place`,
		},
		{
			"alias before its anchor", "b:\n  k: 1\na: &x 1\nu: *x\n", "move u b.u",
			"f.yaml:1: the edit would put an alias before its anchor",
		},
	})
}

func TestRoots(t *testing.T) {
	values := valuetext.Address{Path: at("spec.values")}
	patch := []valuetext.Address{{Path: at("patches.0.patch")}}
	for _, test := range []struct {
		example
		root     valuetext.Address
		embedded []valuetext.Address
	}{
		{example{"emptied", "spec:\n  values:\n    a: 1\n", "delete a", "spec:\n  values: {}\n"}, values, nil},
		{example{"missing", "kind: X\n", "set a null", "kind: X\nspec:\n  values:\n    a: null\n"}, values, nil},
		{example{"null", "spec:\n  values: ~\n", "set a 1", "spec:\n  values:\n    a: 1\n"}, values, nil},
		{
			example{"documents", "---\n# none\n---\na: 1\n--- # two\na: 1\n...\n", "set b 2",
				"---\n# none\n---\na: 1\n--- # two\na: 1\nb: 2\n...\n"},
			valuetext.Address{Document: 1}, nil,
		},
		{
			example{"patch", "patches:\n- patch: |-\n    ---\n    kind: X", "set a 1",
				"patches:\n- patch: |-\n    ---\n    kind: X\n    spec:\n      values:\n        a: 1"},
			values, patch,
		},
		{
			example{"empty block", "patches:\n- patch: |\n", "set a 1", "patches:\n- patch: |\n    a: 1\n"},
			valuetext.Address{}, patch,
		},
		{
			example{"folded", "patches:\n- patch: >-\n    {a: 1,\n    b: 2}\n", "move a c",
				"patches:\n- patch: >-\n    {c: 1,\n    b: 2}\n"},
			valuetext.Address{}, patch,
		},
		{
			example{"folded lines", "patches:\n- patch: >-\n    a: 1\n", "set b 2",
				"f.yaml:3: the values are written so that the edit would change other values too"},
			valuetext.Address{}, patch,
		},
		{
			example{"quoted", "patches:\n- patch: \"a: 1\\n\"\n", "move a b",
				"f.yaml:2: the YAML in patches[0].patch is in quotes; write it as a block that starts with |"},
			valuetext.Address{}, patch,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			request := valuetext.Request{
				Content: []byte(test.before), Embedded: test.embedded, Root: test.root, Edits: parseEdits(test.edits),
			}
			if got := edit(t, request); got != test.want {
				t.Errorf("got\n%s\nwant\n%s", got, test.want)
			}
		})
	}
}

func TestKeepsSources(t *testing.T) {
	request := valuetext.Request{Content: []byte("a: 1\nz: 2\n"), Edits: parseEdits("move a b; delete z")}
	request.Edits = valueedit.KeepingSources(request.Edits)
	if got := edit(t, request); got != "a: 1\nb: 1\nz: 2\n" {
		t.Errorf("got\n%s", got)
	}
}

func TestEditsLeaveRoomForAVersion(t *testing.T) {
	content := []byte("old:\n  tag: 1.0.0")
	edits, err := valuetext.Edit(valuetext.Request{Content: content, Edits: parseEdits("move old new; set new.k 1")})
	if err != nil {
		t.Fatal(err)
	}
	span := &pawlv1.Span{Offset: 12, Text: "1.0.0", Value: "1.0.0", Bare: true}
	got, err := yamldoc.Apply(content, append(edits, &pawlv1.Edit{Span: span, Value: "2.0"}))
	if err != nil || string(got) != "new:\n  tag: \"2.0\"\n  k: 1" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDiff(t *testing.T) {
	got, err := valuetext.Diff("f", []byte("\ufeffa: 1\r\nb: 1\r\nc: 1"), []byte("\ufeffa: 1\r\nb: 1\r\nd: 1"), 1)
	if want := "--- a/f\n+++ b/f\n@@ -2,2 +2,2 @@\n b: 1\n-c: 1\n+d: 1\n"; err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
	got, err = valuetext.Diff("f", nil, []byte("a: 1\n"), 1)
	if want := "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+a: 1\n"; err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDiffHidesCredentials(t *testing.T) {
	for line, want := range map[string]string{
		"adminPassword: hunter2":       "adminPassword: (hidden)",
		`db: {"api_key": "a b", n: 1}`: `db: {"api_key": (hidden), n: 1}`,
		"token: 'a, b'":                "token: (hidden)",
		"password: ${PASSWORD}":        "password: ${PASSWORD}",
		"existingSecret: shop":         "existingSecret: shop",
	} {
		got, err := valuetext.Diff("f", nil, []byte(line), 1)
		if err != nil || !strings.HasSuffix(got, "\n+"+want+"\n") {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}

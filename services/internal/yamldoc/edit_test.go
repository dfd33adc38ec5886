package yamldoc_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// editAt sets the scalar at a dotted path, in the first document that has that path.
func editAt(content, path, value string) (string, error) {
	file, parseErr := yamldoc.Parse([]byte(content))
	if parseErr != nil {
		return "", parseErr
	}
	for _, document := range file.Documents {
		if node := yamldoc.Get(document, strings.Split(path, ".")...); node != nil {
			span, _, err := file.Span(node)
			if err != nil {
				return "", err
			}
			edited, err := yamldoc.Apply([]byte(content), []*pawlv1.Edit{{Span: span, Value: value}})
			return string(edited), err
		}
	}
	return "", &yamldoc.Error{Line: 1, Message: "nothing at " + path}
}

func TestEditChangesOnlyTheValue(t *testing.T) {
	// In yaml, @ stands for the value. written is the text that the edit must put there.
	tests := []struct{ name, yaml, path, from, to, written string }{
		{
			"comments and indentation",
			"# cache: off\n\nports:\n    - 80\ntag: @  # note\n",
			"tag",
			"1.0.0",
			"1.0.1",
			"1.0.1",
		},
		{"look-alike in a block", "conf: |\n  a=1 \n  tag: 1.0.0\ntag: @\n", "tag", "1.0.0", "1.0.1", "1.0.1"},
		{"several documents", "---\ntag: @\n---\nkind: ConfigMap\n---\ntag: 1.0.0\n", "tag", "1.0.0", "1.0.1", "1.0.1"},
		{"anchored mapping", "web: &img\n  tag: @\njob: *img\n", "web.tag", "1.0.0", "1.0.1", "1.0.1"},
		{"through an alias", "a: &v @\ntag: *v\n", "tag", "1.0.0", "1.0.1", "1.0.1"},
		{"through a merge", "a: &base {tag: @}\nb:\n  <<: *base\n", "b.tag", "1.0.0", "1.0.1", "1.0.1"},
		{"byte order mark", "\ufefftag: @\n", "tag", "1.0.0", "1.0.1", "1.0.1"},
		{"CRLF, no final newline", "name: a\r\ntag: @\r\nx: y", "tag", "1.0.0", "1.0.1", "1.0.1"},
		{"accents on the same line", "{név: 'é😀', tag: @}", "tag", "1.0.0", "1.0.1", "1.0.1"},
		{"on the next line", "tag: # why\n  @\n", "tag", "1.0.0", "1.0.1", "1.0.1"},
		{"in a block of its own", "tag: >-\n  @\n", "tag", "1.0.0", "1.10", "1.10"},
		{"would be a float", "tag: @\n", "tag", "1.9", "1.10", `"1.10"`},
		{"would be an integer", "tag: @\n", "tag", "17", "18", `"18"`},
		{"would be a date", "tag: @\n", "tag", "1.0.0", "2027-01-09", `"2027-01-09"`},
		{"quoted already", "tag: '@'\n", "tag", "1.9", "1.10", "1.10"},
		{"tagged already", "tag: !!str @\n", "tag", "1.9", "1.10", "1.10"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got, err := editAt(strings.Replace(test.yaml, "@", test.from, 1), test.path, test.to)
			if want := strings.Replace(test.yaml, "@", test.written, 1); err != nil || got != want {
				t.Errorf("got %q, %v\nwant %q", got, err, want)
			}
		})
	}
}

func TestRepeatedEditsDoNotDrift(t *testing.T) {
	const original = "env: >\n\n  {\n    \"k\": 1\n  }\ntag: 1.0.0\n"
	content := original
	for i := 20; i >= 0; i-- {
		var err error
		content, err = editAt(content, "tag", "1.0."+strings.Repeat("1", i)+"0")
		if err != nil {
			t.Fatal(err)
		}
	}
	if content != original {
		t.Errorf("got %q", content)
	}
}

func TestEditIsRefused(t *testing.T) {
	const content = "# 1.0.0\ntag: 1.0.0\n"
	tests := []struct {
		name     string
		offset   int64
		from, to string
	}{
		{"the text is not at the offset", 3, "1.0.0", "1.0.1"},
		{"past the end", 99, "1.0.0", "1.0.1"},
		{"in a comment", 2, "1.0.0", "1.0.1"},
		{"part of a value", 13, "1.0", "1.1"},
		{"more than a version", 13, "1.0.0", "1.0.1\nsuspend: true"},
		{"leaves a bare number", 13, "1.0.0", "1.1"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			span := &pawlv1.Span{Offset: test.offset, Text: test.from, Value: test.from}
			if edited, err := yamldoc.Apply([]byte(content), []*pawlv1.Edit{{Span: span, Value: test.to}}); err == nil {
				t.Errorf("got %q, want an error", edited)
			}
		})
	}
}

func TestParseErrorsHaveLineAndCause(t *testing.T) {
	for content, want := range map[string]string{
		"a: 1\n b: 2\n":           "line 2: invalid YAML",
		"a: 1\nb: [1,\nc: 2\n":    "line 2: invalid YAML",
		"a: 1\nb: \"open\nc: 2":   "line 2: invalid YAML",
		"a: 1\nchart: >=2 <4\n":   "needs quotes",
		"a: 1\nb: caf\xe9\n":      "line 2: the file is not UTF-8",
		"\xff\xfea\x00:\x00":      "line 1: the file is UTF-16",
		"a:\n\tb: 1\n":            "here is a tab",
		`{"a": "\ud83d\ude00"}`:   "write the character itself",
		"a: 1\n---\nb: *absent\n": "line 3: invalid YAML",
	} {
		if _, err := yamldoc.Parse([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

package templatetext_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/templatetext"
)

func TestEdit(t *testing.T) {
	const refused = "the edit would move or delete a line of the template's own logic"
	const head = "{{/* a\nb */}}\nname: {{ .name }}\n"
	for name, c := range map[string]struct {
		text, want string
		isCopy     bool
	}{
		"a key with an action": {text: "old: {{ .a | quote }}\n", want: "new: {{ .a | quote }}\n"},
		"a copy inside a condition": {
			text:   "{{- if .a }}\nold: {{ .a }}-{{ .b }}\n{{- end }}\n",
			want:   "{{- if .a }}\nold: {{ .a }}-{{ .b }}\nnew: {{ .a }}-{{ .b }}\n{{- end }}\n",
			isCopy: true,
		},
		"a key above a condition": {
			text: "old:\n  {{- if .a }}\n  a: 1\n  {{- end }}\n  b: 2\n",
			want: "new:\n  {{- if .a }}\n  a: 1\n  {{- end }}\n  b: 2\n",
		},
		"a copy of a condition": {
			text:   "old:\n  a: 1\n  {{- if .a }}\n  b: 2\n  {{- end }}\n",
			want:   refused,
			isCopy: true,
		},
	} {
		for _, lineBreak := range []string{"\n", "\r\n"} {
			t.Run(name, func(t *testing.T) {
				content := []byte(strings.ReplaceAll(head+c.text, "\n", lineBreak))
				rename := valueedit.Move(valueedit.Path{valueedit.Key("old")}, valueedit.Path{valueedit.Key("new")})
				request := valuetext.Request{File: "a.yaml", Content: content, Edits: []*pawlv1.ValueEdit{rename}}
				if c.isCopy {
					request.Edits = valueedit.KeepingSources(request.Edits)
				}
				edits, err := templatetext.Edit(request)
				if c.want == refused {
					if err == nil || !strings.HasSuffix(err.Error(), refused) {
						t.Fatalf("got the error %v", err)
					}
					return
				}
				if err != nil {
					t.Fatal(err)
				}
				got, err := yamldoc.Apply(content, edits)
				if want := strings.ReplaceAll(head+c.want, "\n", lineBreak); err != nil || string(got) != want {
					t.Errorf("got %q and %v, want %q", got, err, want)
				}
			})
		}
	}
}

func TestParseMasksOnlyWhatIsNotYAML(t *testing.T) {
	for text, want := range map[string]bool{
		"a: '{{ .a }}'\n":              false,
		"a: |\n  {{ .a }}\n":           false,
		"a: {{ .a }}\n":                true,
		"{{ if .a }}\na: 1\n{{ end }}": true,
	} {
		if documents, isMasked := templatetext.Parse([]byte(text)); isMasked != want || len(documents) != 1 {
			t.Errorf("%q gives %d documents, masked: %v", text, len(documents), isMasked)
		}
	}
}

package ui

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type textResult struct {
	Text string `json:"text"`
}

func (textResult) Show(*Printer) {}

func TestJSONAndYAMLEscapeTerminalControlCharacters(t *testing.T) {
	const untrusted = "\x1b[2J \u009b2J \x7f \u202e é 🙂"
	mustBeEscaped := map[Format]string{
		JSON: "\x1b\u009b\x7f\u202e",
		YAML: "\x1b\u009b\x7f",
	}
	for format, characters := range mustBeEscaped {
		t.Run(string(format), func(t *testing.T) {
			var out strings.Builder
			if err := NewPrinter(&out, format).Print(textResult{Text: untrusted}); err != nil {
				t.Fatal(err)
			}
			if strings.ContainsAny(out.String(), characters) {
				t.Errorf("output %+q has an unescaped character", out.String())
			}
			var parsed textResult
			if err := yaml.Unmarshal([]byte(out.String()), &parsed); err != nil {
				t.Fatal(err)
			}
			if parsed.Text != untrusted {
				t.Errorf("output %+q is parsed as %+q", out.String(), parsed.Text)
			}
		})
	}
}

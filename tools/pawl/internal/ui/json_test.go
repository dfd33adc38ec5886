package ui

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type said struct {
	Text string `json:"text"`
}

func (said) Show(*Printer) {}

func TestDataFormatsEscapeWhatATerminalObeys(t *testing.T) {
	const hostile = "\x1b[2J \u009b2J \x7f \u202e é 🙂"
	for _, format := range []Format{JSON, YAML} {
		var out strings.Builder
		var read said
		err := Print(NewPrinter(&out, format), said{hostile})
		if err == nil {
			err = yaml.Unmarshal([]byte(out.String()), &read)
		}
		if err != nil || read.Text != hostile || strings.ContainsAny(out.String(), "\x1b\u009b\x7f") || format == JSON && strings.Contains(out.String(), "\u202e") {
			t.Errorf("%s is %+q and reads as %+q: %v", format, out.String(), read.Text, err)
		}
	}
}

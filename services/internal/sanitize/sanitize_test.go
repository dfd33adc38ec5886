package sanitize_test

import (
	"encoding/json"
	"errors"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

func TestText(t *testing.T) {
	// A vertical bar stands for the zero-width space. The input is the same text without the bars.
	tests := map[string]string{
		"mentions":              "ask @|all, @|acme/sre and (@|x) _@|y",
		"digests and addresses": "shop:1.2@sha256:ab and team@example.org",
		"adjacent mentions":     "@|a @|b",
		"closing keywords":      "F|ixes #|12, c|loses: https://git.example/a/b/issues/3, r|esolved GH-|4 and !|5",
		"parts of words":        "a prefix for fixtures",
		"CI directives":         "[|skip ci] [|ci skip] [|no ci] ***|NO_CI***",
		"a git trailer":         "Co-authored-b|y: x",
		"a Pawl trailer":        "P|awl-Update: {}",
	}
	for name, want := range tests {
		t.Run(name, func(t *testing.T) {
			sanitized := sanitize.Text(strings.ReplaceAll(want, "|", ""))
			if got := strings.ReplaceAll(sanitized, "\u200b", "|"); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	if err := errors.Join(flag.Set("rapid.seed", "20270109"), flag.Set("rapid.nofailfile", "true")); err != nil {
		t.Fatal(err)
	}
	words := rapid.SampledFrom([]string{
		"@", "a", "#", "1", "fixes ", "\f", "ix ", "\r", "eopen ", "\\", "\"", "[skip ", "\n", "é", " ", "\x01",
	})
	rapid.Check(t, func(t *rapid.T) {
		original := strings.Join(rapid.SliceOf(words).Draw(t, "words"), "")
		encoded, _ := json.Marshal(original)
		var read string
		escaped := sanitize.JSON(string(encoded))
		err := json.Unmarshal([]byte(escaped), &read)
		hasTrigger := strings.Contains(escaped, "#1") || strings.Contains(escaped, " @a")
		if err != nil || read != original || hasTrigger {
			t.Fatalf("%s reads as %q: %v", escaped, read, err)
		}
	})
}

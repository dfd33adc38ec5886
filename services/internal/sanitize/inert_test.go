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
	// A bar stands for the space of no width.
	for _, want := range []string{
		"ask @|all, @|acme/sre and (@|x) _@|y", "shop:1.2@sha256:ab and team@example.org", "@|a @|b",
		"F|ixes #|12, c|loses: https://git.example/a/b/issues/3, r|esolved GH-|4 and !|5", "a prefix for fixtures",
		"[|skip ci] [|ci skip] [|no ci] ***|NO_CI***", "Co-authored-b|y: x", "P|awl-Update: {}",
	} {
		if got := strings.ReplaceAll(sanitize.Text(strings.ReplaceAll(want, "|", "")), "\u200b", "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	if err := errors.Join(flag.Set("rapid.seed", "20270109"), flag.Set("rapid.nofailfile", "true")); err != nil {
		t.Fatal(err)
	}
	words := rapid.SampledFrom([]string{"@", "a", "#", "1", "fixes ", "\f", "ix ", "\r", "eopen ", "\\", "\"", "[skip ", "\n", "é", " ", "\x01"})
	rapid.Check(t, func(t *rapid.T) {
		given := strings.Join(rapid.SliceOf(words).Draw(t, "words"), "")
		encoded, _ := json.Marshal(given)
		var read string
		escaped := sanitize.JSON(string(encoded))
		if err := json.Unmarshal([]byte(escaped), &read); err != nil || read != given || strings.Contains(escaped, "#1") || strings.Contains(escaped, " @a") {
			t.Fatalf("%s reads as %q: %v", escaped, read, err)
		}
	})
}

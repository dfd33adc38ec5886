package sanitize_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// triggerPattern matches some of the text that a forge would act on.
var triggerPattern = regexp.MustCompile(`(^| )@[a-z]|#\d|\[skip ci]|\b[Ff]ixes |\bSigned-off-by:`)

func FuzzOnlyInvisibleBreaksAreAdded(f *testing.F) {
	seeds := []string{
		"fixes #1, cc @all @you", "[skip ci]", "Signed-off-by: a", "##1#2",
		"a@b.example", "ſkip-checks: true", "[ſkip ci]",
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		written = strings.ReplaceAll(strings.ToValidUTF8(written, "?"), "\u200b", "")
		got := sanitize.Text(written)
		onlyBreaksAdded := strings.ReplaceAll(got, "\u200b", "") == written
		if triggerPattern.MatchString(got) || !onlyBreaksAdded || !utf8.ValidString(got) {
			t.Errorf("got %q", got)
		}
		encoded, _ := json.Marshal(written)
		var decoded string
		escaped := sanitize.JSON(string(encoded))
		if err := json.Unmarshal([]byte(escaped), &decoded); err != nil || decoded != written {
			t.Errorf("%s is read as %q", escaped, decoded)
		}
	})
}

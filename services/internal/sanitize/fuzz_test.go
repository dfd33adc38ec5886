package sanitize_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

var obeyed = regexp.MustCompile(`(^| )@[a-z]|#\d|\[skip ci]|\b[Ff]ixes |\bSigned-off-by:`)

func FuzzOnlyInvisibleBreaksAreAdded(f *testing.F) {
	for _, seed := range []string{"fixes #1, cc @all @you", "[skip ci]", "Signed-off-by: a", "##1#2", "a@b.example", "ſkip-checks: true", "[ſkip ci]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		written = strings.ReplaceAll(strings.ToValidUTF8(written, "?"), "\u200b", "")
		if got := sanitize.Text(written); obeyed.MatchString(got) || strings.ReplaceAll(got, "\u200b", "") != written || !utf8.ValidString(got) {
			t.Errorf("got %q", got)
		}
		encoded, _ := json.Marshal(written)
		var decoded string
		if got := sanitize.JSON(string(encoded)); json.Unmarshal([]byte(got), &decoded) != nil || decoded != written {
			t.Errorf("%s is read as %q", got, decoded)
		}
	})
}

package values

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"
	"unicode/utf8"
)

func FuzzALiteralArrivesWholeAtItsTargetPath(f *testing.F) {
	for _, seed := range []string{"a.b", `a\.b[2].c`, "a[0][1]", "a[99999]", "a..b", `a\`} {
		f.Add(seed, `x,y={z}\[0]`)
	}
	f.Fuzz(func(t *testing.T, path, content string) {
		if checkTargetPath(path) != nil || !utf8.ValidString(content) || content == "" {
			return
		}
		got := tree{}
		want := tree{}
		err := errors.Join(setValue(got, path, content, literalSyntax), setValue(want, path, "*", setSyntax))
		if err != nil {
			t.Fatal(err)
		}
		encoded, _ := json.Marshal(got)
		outline, _ := json.Marshal(want)
		leaf, _ := json.Marshal(content)
		if !bytes.Equal(encoded, bytes.Replace(outline, []byte(`"*"`), leaf, 1)) {
			t.Errorf("got %s, want it in %s", encoded, outline)
		}
	})
}

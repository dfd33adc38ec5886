package images

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/distribution/reference"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

func FuzzAReferenceIsSplitAsDockerSplitsIt(f *testing.F) {
	for _, seed := range []string{"redis", "reg.example:8443/shop/api", "reg.example:8443/a:1.2.0@sha256:" + strings.Repeat("0", 64), "[::1]:5000/a:b", "${R:=a/b}:{{ .Tag }}", "a@b@c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		name, tag, digest := splitReference(Field{Text: written})
		parsed, err := reference.Parse(written)
		named, isNamed := parsed.(reference.Named)
		if err != nil || !isNamed {
			return
		}
		tagged, _ := parsed.(reference.Tagged)
		digested, _ := parsed.(reference.Digested)
		if name != named.Name() || tagged != nil && tag.Value() != tagged.Tag() || tagged == nil && tag.Value() != "" || digested != nil && digest.Value() != digested.Digest().String() {
			t.Errorf("got %q, %q, %q", name, tag.Value(), digest.Value())
		}
	})
}

func FuzzAValuesPathLeadsToWhatItWasSpelledFor(f *testing.F) {
	for _, seed := range []string{"image", "app.kubernetes.io/name", "0", "-1", "a b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, key string) {
		// Only dots have an escape.
		if key == "" || strings.ContainsAny(key, `[]\`) || !utf8.ValidString(key) || strings.TrimSpace(key) != key {
			return
		}
		quoted := yamltree.AppendQuoted(nil, key)
		root, err := yamltree.FromJSON(fmt.Appendf(nil, `{%s: [null, {%[1]s: "wanted"}]}`, quoted))
		if err != nil {
			t.Fatal(err)
		}
		b := &binding{Tree: &Tree{Root: root, Spell: func(n *yamltree.Node) string { return n.Value }}}
		written := append(yamltree.Path{}.Below(key), yamltree.Step{Index: 1}).Below(key).String()
		if got, fault := b.follow(&pawlv1.Annotation{Key: "pawl.dev/image-tag.api", Value: written}, false); got.Text != "wanted" {
			t.Errorf("%s: got %q, %v", written, got.Text, fault)
		}
	})
}

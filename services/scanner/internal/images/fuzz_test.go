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
	for _, seed := range []string{
		"redis",
		"reg.example:8443/shop/api",
		"reg.example:8443/a:1.2.0@sha256:" + strings.Repeat("0", 64),
		"[::1]:5000/a:b",
		"${R:=a/b}:{{ .Tag }}",
		"a@b@c",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		name, tag, digest := splitReference(Field{Text: written})
		parsed, err := reference.Parse(written)
		named, isNamed := parsed.(reference.Named)
		if err != nil || !isNamed {
			return
		}
		wantTag := ""
		if tagged, isTagged := parsed.(reference.Tagged); isTagged {
			wantTag = tagged.Tag()
		}
		digested, hasDigest := parsed.(reference.Digested)
		hasWrongDigest := hasDigest && digest.Value() != digested.Digest().String()
		if name != named.Name() || tag.Value() != wantTag || hasWrongDigest {
			t.Errorf("got %q, %q, %q", name, tag.Value(), digest.Value())
		}
	})
}

func FuzzAValuesPathLeadsToWhatItWasWrittenFor(f *testing.F) {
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
		tree := &Tree{Root: root, AsWritten: func(n *yamltree.Node) string { return n.Value }}
		written := append(yamltree.Path{}.Below(key), yamltree.Step{Index: 1}).Below(key).String()
		got, invalid := tree.fieldAt(&pawlv1.Annotation{Key: "pawl.dev/image-tag.api", Value: written})
		if got.Text != "wanted" {
			t.Errorf("%s: got %q, %v", written, got.Text, invalid)
		}
	})
}

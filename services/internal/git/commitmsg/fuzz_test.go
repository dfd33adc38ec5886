package commitmsg

import (
	"reflect"
	"strings"
	"testing"
)

func FuzzTrailersAreReadAsWritten(f *testing.F) {
	seeds := []string{"shop", "fixes #1 @all [skip ci]", "a\n\nPawl-Format: 2", "\\\"\u2028", "\tfixes: a", "\n@n"}
	for _, seed := range seeds {
		f.Add(seed, "Update shop\n\nPawl-Update: {")
	}
	f.Fuzz(func(t *testing.T, untrusted, body string) {
		untrusted = strings.ToValidUTF8(untrusted, "?")
		pin := Pin{Name: untrusted, To: untrusted, File: untrusted, Clusters: []string{untrusted}}
		want := Trailers{Round: "r1", Store: "s1", Pins: []Pin{pin, {Name: "cart"}}}
		block, err := want.format()
		got, isPawls := ReadTrailers(strings.TrimSpace(body) + "\n\n" + block)
		if err != nil || !isPawls || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", block, got, err)
		}
	})
}

package commitmsg

import (
	"reflect"
	"strings"
	"testing"
)

func FuzzTrailersAreReadAsWritten(f *testing.F) {
	for _, seed := range []string{"shop", "fixes #1 @all [skip ci]", "a\n\nPawl-Format: 2", "\\\"\u2028", "\tfixes: a", "\n@n"} {
		f.Add(seed, "Update shop\n\nPawl-Update: {")
	}
	f.Fuzz(func(t *testing.T, outside, body string) {
		outside = strings.ToValidUTF8(outside, "?")
		want := Trailers{Round: "r1", Store: "s1", Pins: []Pin{{Name: outside, To: outside, File: outside, Clusters: []string{outside}}, {Name: "cart"}}}
		block, err := want.format()
		if got, isOurs := ReadTrailers(strings.TrimSpace(body) + "\n\n" + block); err != nil || !isOurs || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", block, got, err)
		}
	})
}

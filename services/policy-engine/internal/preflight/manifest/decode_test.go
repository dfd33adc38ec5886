package manifest

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"
)

var oddScalars = []string{
	"a", "b", `"a"`, "'b'", "1", "01", "0x1f", "0o17", "0b11", "1_000", "1e3", "-0", "-0.0", ".5", "1:30",
	".inf", ".nan",
	"9007199254740993", "18446744073709551615", "1e999", "true", "False", "yes", "N", "'on'", "off", "~", "null", "",
	"2001-01-01", "2001-1-1 10:00:00", "'2001-01-01'", "!!binary /w==", "!!str 1", "!a b", "a!b", "&x c", "*x",
	"<<", "=",
	`"\xff"`, `"\u2028"`, `"\0"`, "é", "<&>", "[]", "{}", "[a, no]", "{a: 1, a: 2}", "{1: a}", "|\n    a\n", "a # no",
}

// expectDecodedAsByHelm reports whether decode has spared the text its inspection.
func expectDecodedAsByHelm(t *testing.T, text string) bool {
	t.Helper()
	got, written, err := decode(text)
	var want Map
	wantErr := yaml.Unmarshal([]byte(text), &want)
	// Of two keys that become the same string, Helm keeps either.
	_, isPlain := decodePlain(text)
	if (err == nil) != (wantErr == nil) || isPlain && !reflect.DeepEqual(got, want) {
		t.Fatalf("%q: got %#v, %v; want %#v, %v", text, got, err, want, wantErr)
	}
	inspected := &source{text: text}
	inspected.inspect()
	if written.isInspected && (inspected.hasAmbiguousScalar || len(inspected.badKeys) > 0) {
		t.Fatalf("%q is not inspected, which would find %+v", text, inspected)
	}
	return written.isInspected
}

func TestDecodeAgreesWithHelmAndKustomize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test must be repeatable.
	scalar := func() string { return oddScalars[random.IntN(len(oddScalars))] }
	spared := 0
	for range 3000 {
		text := fmt.Sprintf("data:\n  a: %s\n  %s: 1\nlist:\n- %s\n", scalar(), scalar(), scalar())
		if expectDecodedAsByHelm(t, text) {
			spared++
		}
	}
	if spared < 50 {
		t.Errorf("only %d texts were plain", spared)
	}
}

func FuzzDecodeAgreesWithHelmAndKustomize(f *testing.F) {
	for _, scalar := range oddScalars {
		f.Add(scalar)
		f.Add("a: " + scalar)
		f.Add("a:\n  " + scalar + ": b\n...\nc: no")
	}
	f.Fuzz(func(t *testing.T, text string) { expectDecodedAsByHelm(t, text) })
}

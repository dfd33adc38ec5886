package helmindex

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

const simpleIndex = `entries:
  "shop":
  - 
    created: "2025-06-01T12:00:00Z"
    dependencies:
    - name: db
      tags:
        - a b
      version: '>=1.0'

    urls:
    - https://charts.example/shop-1.4.9.tgz#a
    version: 1.4.9
  - name: shop
`

func isSameTree(simple, parsed *yaml.Node) bool {
	return simple.Kind == parsed.Kind && simple.Value == parsed.Value && !yamldoc.IsNull(parsed) &&
		slices.EqualFunc(simple.Content, parsed.Content, isSameTree)
}

// expectAsParser reports whether a text is simple.
func expectAsParser(t *testing.T, text string) bool {
	t.Helper()
	simple := parseSimple(text)
	if simple == nil {
		return false
	}
	file, err := yamldoc.Parse([]byte(text))
	if err != nil || len(file.Documents) != 1 || !isSameTree(simple, file.Documents[0]) {
		t.Fatalf("the YAML parser reads this otherwise (%v):\n%s", err, text)
	}
	return true
}

func TestSimpleYAMLIsReadAsByTheParser(t *testing.T) {
	if !expectAsParser(t, simpleIndex) {
		t.Fatal("a usual index is not simple")
	}
	pieces := append(strings.Split(" -:#\"'\\\n\t\r&*!|[,~é", ""),
		"", "", "  ", "- ", ": ", " #", "\n  ", "\n    ", "\n      ", "\n---\n", "\n...\n", "null", "a: b", "<<: ")
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test must be repeatable.
	simple := 0
	for range 20_000 {
		text := simpleIndex
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text))
			end := min(at+random.IntN(3)*random.IntN(4), len(text))
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[end:]
		}
		if expectAsParser(t, text) {
			simple++
		}
	}
	if simple < 1000 {
		t.Errorf("only %d texts were simple", simple)
	}
}

func FuzzSimpleYAMLIsReadAsByTheParser(f *testing.F) {
	f.Add(simpleIndex)
	f.Fuzz(func(t *testing.T, text string) { expectAsParser(t, text) })
}

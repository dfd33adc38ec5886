package values

import (
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

func TestMergeKeepsTheOriginOfEmptyCollections(t *testing.T) {
	// layer parses values, and marks each leaf with the layer's name.
	layer := func(name, content string) *yamltree.Node {
		n, err := yamltree.FromYAML([]byte(content))
		if err != nil {
			t.Fatal(err)
		}
		for _, leaf := range n.Leaves() {
			leaf.Marked = name
		}
		return n
	}
	for name, c := range map[string]struct{ weak, strong, want string }{
		"a list that only the weak layer has": {weak: "a: []", strong: "{}", want: "weak"},
		"a list that both layers have":        {weak: "a: []", strong: "a: []", want: "strong"},
		"a list that replaces a full list":    {weak: "a: [1]", strong: "a: []", want: "strong"},
		"a map that both layers have":         {weak: "a: {}", strong: "a: {}", want: "strong"},
		"a map inside a list":                 {weak: "a: [{}]", strong: "{}", want: "weak"},
	} {
		t.Run(name, func(t *testing.T) {
			for at, leaf := range Merge(layer("weak", c.weak), layer("strong", c.strong)).Leaves() {
				if leaf.Marked != c.want {
					t.Errorf("%s comes from %q, want %q", at, leaf.Marked, c.want)
				}
			}
		})
	}
}

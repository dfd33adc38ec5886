package yamltree_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

func FuzzJSONOutputIsAlsoValidYAML(f *testing.F) {
	for _, seed := range []string{
		`{"b": [1, 2.5, true, null], "a": {"": "yes"}}`,
		`"\u0000\u0085\u2028\ufeff😀\\\""`,
		`[1e400]`,
		`{"a": 1, "a": 2}`,
		`[`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, written []byte) {
		var text string
		if json.Unmarshal(written, &text) == nil {
			if got, err := yamltree.FromYAML(yamltree.AppendQuoted(nil, text)); err != nil || got.Value != text {
				t.Errorf("as YAML: got %v, %v", got, err)
			}
		}
		var got, want any
		if json.Unmarshal(written, &want) != nil {
			return
		}
		tree, err := yamltree.FromJSON(written)
		if err != nil || json.Unmarshal(tree.JSON(), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, %v", tree.JSON(), err)
		}
	})
}

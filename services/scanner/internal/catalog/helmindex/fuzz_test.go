package helmindex

import (
	"bufio"
	"bytes"
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

var wantedCharts = []string{"shop", "cart"}

func expectSame(t *testing.T, got, want Charts) {
	t.Helper()
	if !maps.EqualFunc(got, want, func(a, b *pawlv1.Catalog) bool { return proto.Equal(a, b) }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// The batch size is 0, so each entry is a batch of its own, and every possible end of a batch is tried.
func FuzzStreamedYAMLAgreesWithAWholeParse(f *testing.F) {
	for _, entries := range []string{
		"  db:\n  - note: |\n      shop:\n      - version: 9.9.9\n  shop:\n  - name: shop\n" +
			"    version: 1.10\n    urls:\n    - a.tgz\n  - name: shop\n    version: 1.4.2\n  cart: []\n",
		"  'shop': # c\r\n    # c\r\n    - {name: a, version: 2.0.0}\r\n    -\r\n    - name: a\r\n" +
			"      version: 1.0.0\r\n  cart:\r\n    - {name: a, version: 3.0.0}\r\n",
		"  shop:\n  - annotations:\n      version: 9.9.9\n    keywords:\n    - a\n\n    name: a\n" +
			"    home: b\n    version: 1.0.0\n    icon: c\n  cart:\n  - home: d\n",
		"  shop:\n  - name: a\n    version: 1.0.0\n    description: \"b\n    version: 9.9.9\n" +
			"    home: c\"\n  - home: &v 2.0.0\n    name: a\n    version: *v\n",
		"  shop:\n  - &e {name: a, version: 1.0.0}\n  - {name: a, version: 2.0.0}\n  - {<<: *e, version: 3.0.0}\n",
		"  shop:\n  - {name: a, version: 1.0.0}\n  shop:\n  - {name: a, version: 2.0.0}\n",
		"  shop:\n    a:\n    - {name: a, version: 1.0.0}\n    - {name: a, version: 2.0.0}\n",
	} {
		f.Add("apiVersion: v1\nentries:\n" + entries + "generated: today\n")
	}
	f.Fuzz(func(t *testing.T, index string) {
		got, err := streamYAML(bufio.NewReader(strings.NewReader(index)), wantedCharts, 0)
		want, wholeErr := parseWhole(strings.NewReader(index), wantedCharts)
		if err == nil && wholeErr == nil {
			expectSame(t, got, want)
		}
	})
}

func FuzzStreamedJSONAgreesWithAWholeParse(f *testing.F) {
	f.Add([]byte(`{"apiVersion": "v1", "x": [{}], "entries": {"db": null, "shop": [
		{"name": "a", "version": "1.10", "urls": ["a"]}, null, 3, {"name": "a", "version": "1.4.2"}]}}`))
	f.Fuzz(func(t *testing.T, written []byte) {
		// Encoding the JSON again removes duplicate keys.
		tree, err := yamltree.FromJSON(written)
		if err != nil {
			return
		}
		got, err := streamJSON(bytes.NewReader(tree.JSON()), wantedCharts)
		if err != nil {
			return
		}
		want := Charts{}
		for _, name := range wantedCharts {
			for _, item := range tree.Get("entries").List(name) {
				var e *entry
				if json.Unmarshal(item.JSON(), &e) != nil {
					e = nil
				}
				_ = want.add(name, e)
			}
		}
		expectSame(t, got, want.sortVersions())
	})
}

package origin

import (
	"bytes"
	"testing"
)

func FuzzEverySiteOfAManifestIsWhereItsSpanSays(f *testing.F) {
	for _, seed := range []string{
		"kind: HelmRelease\nspec: {version: &v '1.4.2', tag: *v, other: \"${V:=1.0.0}\"}\n" +
			"---\nkind: List\nitems: [{a: b}]",
		"patches:\n- patch: |\n    - op: replace\n      path: /spec/version\n      value: 1.4.2 # 1.4.2\n",
		"\ufeffkind: ConfigMap\r\ndata:\r\n  values.yaml: \"a: 1.4.2\\nb: 1.4.2\"\r\n" +
			"configMapGenerator: [{literals: [A='1.4.2', B=, C]}]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		file := new(Cache).newFile("a.yaml", "blob", content)
		file.Manifest()
		file.Patch()
		file.Variables()
		for _, site := range file.sites {
			span, err := site.Span()
			if err == nil && !bytes.HasPrefix(content[span.GetOffset():], []byte(span.GetText())) {
				t.Errorf("the file does not have the text of the span %v at its offset", span)
			}
		}
	})
}

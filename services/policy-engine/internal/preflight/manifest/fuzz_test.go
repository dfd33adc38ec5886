package manifest

import (
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"
)

func FuzzSectionsAgreeWithAWholeParse(f *testing.F) {
	const head = "# Source\n\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	const usual = head + "data:\n  a: |\n    b\n# c\nrules:\n- d\n"
	if _, isParsed := (&Parser{Cache: &Cache{}}).parseInSections(usual); !isParsed {
		f.Error("a usual document is not parsed in sections")
	}
	for _, rest := range []string{
		"data:\n  a: |+\n    b\n\n# c\nrules:\n- d\n",
		"data: {a: 1,\nb: 2}\n",
		"data: \"a\nb: c\"\n",
		"data: &a {b: 1}\nspec: *a\n",
		"kind: Service\n",
		"data: 1\n...\nspec: 2\n",
		"data: 1\n<<: {spec: 2}\n",
		"on: 1\nyes: 2\n",
		"data: 1\r...\rb: 1\nspec: 2\n",
		"data:\ntext\n",
		"stringData: {a: b}\ndata: {a: c}\n",
	} {
		f.Add(head + rest)
	}
	f.Add("# \xa9\n" + head)
	f.Fuzz(func(t *testing.T, document string) {
		parser := &Parser{Cache: &Cache{}, KeepsTestHooks: true}
		got, isParsed := parser.parseInSections(document)
		if !isParsed {
			return
		}
		var content Map
		err := yaml.Unmarshal([]byte(document), &content)
		if err != nil || !reflect.DeepEqual(got[0].Map(), content) {
			t.Fatalf("got %v, want %v, %v", got[0].Map(), content, err)
		}
		want, _ := parser.objectsIn(Value{content})
		if missing, extra := want.Compare(got, nil); len(missing)+len(extra) > 0 {
			t.Errorf("the sections lack the facts %v, and have the extra facts %v", missing, extra)
		}
	})
}

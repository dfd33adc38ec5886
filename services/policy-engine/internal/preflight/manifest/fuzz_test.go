package manifest

import (
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"
)

func FuzzSectionsAgreeWithAWholeParse(f *testing.F) {
	const head = "# Source\n\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	if _, isDone := (&Parser{Memory: &Memory{}}).parseSections(head + "data:\n  a: |\n    b\n# c\nrules:\n- d\n"); !isDone {
		f.Error("a usual document is not taken in sections")
	}
	for _, rest := range []string{
		"data:\n  a: |+\n    b\n\n# c\nrules:\n- d\n", "data: {a: 1,\nb: 2}\n", "data: \"a\nb: c\"\n", "data: &a {b: 1}\nspec: *a\n", "kind: Service\n",
		"data: 1\n...\nspec: 2\n", "data: 1\n<<: {spec: 2}\n", "on: 1\nyes: 2\n", "data: 1\r...\rb: 1\nspec: 2\n", "data:\ntext\n", "stringData: {a: b}\ndata: {a: c}\n",
	} {
		f.Add(head + rest)
	}
	f.Add("# \xa9\n" + head)
	f.Fuzz(func(t *testing.T, text string) {
		parser := &Parser{Memory: &Memory{}, Tests: true}
		got, isDone := parser.parseSections(text)
		if !isDone {
			return
		}
		var content Map
		if err := yaml.Unmarshal([]byte(text), &content); err != nil || !reflect.DeepEqual(got[0].Map(), content) {
			t.Fatalf("got %v, want %v, %v", got[0].Map(), content, err)
		}
		want, _ := parser.objectsOf(Value{content})
		if gone, come := want.Compare(got, nil); len(gone)+len(come) > 0 {
			t.Errorf("it lacks the facts %v, and has %v", gone, come)
		}
	})
}

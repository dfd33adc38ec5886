package yamldoc_test

import (
	"slices"
	"testing"

	"go.yaml.in/yaml/v4"
	kubeyaml "sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

func allScalars(nodes []*yaml.Node) (scalars []*yaml.Node) {
	for _, node := range nodes {
		scalars = append(scalars, allScalars(node.Content)...)
		if node.Kind == yaml.ScalarNode {
			scalars = append(scalars, node)
		}
	}
	return scalars
}

func FuzzAnEditChangesOneScalarsBytes(f *testing.F) {
	for _, seed := range []string{
		"a: 1.4.2 # 1.4.2\nb: '1.4.2'\n",
		"\ufeff{é😀: \"1\\x2e4\", b: [x, y]}\r\n",
		"a: &v !!str\n  # c\n  1.9\nb: *v\n---\n- >-\n  1.4.2\n",
		"a: \"x\u2028y\"\rb: c",
		"a: [",
		"\xff\xfe",
	} {
		f.Add([]byte(seed), uint8(1))
		f.Add([]byte(seed), uint8(3))
	}
	f.Fuzz(func(t *testing.T, content []byte, which uint8) {
		file, parseErr := yamldoc.Parse(content)
		if parseErr != nil || len(allScalars(file.Documents)) == 0 {
			return
		}
		before := allScalars(file.Documents)
		chosen := before[int(which)%len(before)]
		span, _, err := file.Span(chosen)
		if err != nil || chosen.Value == "" {
			return
		}
		const version = "7.70"
		edited, err := yamldoc.Apply(content, []*pawlv1.Edit{{Span: span, Value: version}})
		if err != nil {
			return
		}
		head := string(content[:span.GetOffset()])
		tail := string(content[int(span.GetOffset())+len(span.GetText()):])
		if got := string(edited); got != head+version+tail && got != head+`"`+version+`"`+tail {
			t.Fatalf("got %q", got)
		}
		file, parseErr = yamldoc.Parse(edited)
		if parseErr != nil {
			t.Fatal(parseErr)
		}
		chosen.Value = version
		sameValue := func(a, b *yaml.Node) bool { return a.Value == b.Value }
		if !slices.EqualFunc(before, allScalars(file.Documents), sameValue) {
			t.Errorf("another scalar has changed in %q", edited)
		}
	})
}

func FuzzKubernetesReadsAWrittenVersionAsThatString(f *testing.F) {
	for _, seed := range []string{
		"1.4.9", "1.10", "1e3", "0x1F", "0o17", "0b11", "1_000", "12:30", "2027-01-09",
		"No", "null", "v1", "sha256:ab", "a:",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, version string) {
		edited, err := editAt("tag: old\n", "tag", version)
		if err != nil {
			return
		}
		if got, err := kubeyaml.YAMLToJSON([]byte(edited)); string(got) != `{"tag":"`+version+`"}` {
			t.Errorf("%q is read as %s, %v", edited, got, err)
		}
	})
}

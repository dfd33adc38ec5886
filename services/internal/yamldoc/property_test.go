package yamldoc_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestMain seeds the property test; -rapid.seed and -rapid.checks still override it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "20270109", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

const hole = "\x00"

// neighbours draws entries of a block mapping, full of things that look like the pin.
func neighbours(t *rapid.T, indent, prefix string) string {
	shapes := []string{
		"KEY: 1.4.2", "KEY: \"version: 1.4.2\"", "KEY: 'it''s 1.4.2'", "# version: 1.4.2", "", "KEY: naïve café 😀 漢字",
		"KEY: |\n  version: 1.4.2 \n\n  é", "KEY: >+\n\n  folded\n    version: 1.4.2\n", "KEY:\n- 1.4.2\n- version: 1.4.2",
		"KEY: {version: 1.4.2,\n   é: [1, 2]}", "KEY: &KEY\n    version: 1.4.2\nKEY2: *KEY", "KEY: \"two\n  lines\\\n  \\u00e9\"",
		"KEY:\t1.4.2\t# tab", "? KEY\n: 1.4.2", "KEY: \"next\u0085 line\u2028 too\"",
	}
	var block strings.Builder
	for i, shape := range rapid.SliceOfN(rapid.SampledFrom(shapes), 0, 4).Draw(t, prefix) {
		for line := range strings.SplitSeq(strings.ReplaceAll(shape, "KEY", fmt.Sprint(prefix, i, "k")), "\n") {
			block.WriteString(indent + line + "\n")
		}
	}
	return block.String()
}

// document draws a file with a hole at spec.version, and reports whether the hole is bare.
func document(t *rapid.T) (content string, bare bool) {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	quote := pick("quote", "", `"`, "'")
	properties := pick("properties", "", "&pin ", "!!str ", "&pin !!str ")
	value := properties + quote + hole + quote
	indent := pick("indent", " ", "  ", "    ")
	spec := "spec:\n" + neighbours(t, indent, "before") + indent + pick("key", "version:", `"version":`, "version :") +
		pick("gap", " ", "   ", "\n"+indent+"  ", " # 1.4.2\n"+indent+" ") + value + pick("comment", "", "  ", " # 1.4.2") + "\n" + neighbours(t, indent, "after")
	if rapid.Bool().Draw(t, "flow") {
		spec = "spec: {" + pick("first", "", "é😀: 1.4.2, ", "a: [1.4.2],\n  ") + "version: " + value + pick("last", "}", " }", ", z: 1.4.2}") + "\n"
	}
	content = pick("start", "", "---\n", "# é\n---\nversion: 1.4.2\n...\n---\n", "---\n---\n") +
		neighbours(t, "", "top") + spec + neighbours(t, "", "bottom") + pick("end", "", "---\nspec: {version: 1.4.2}\n", "...\n")
	if rapid.Bool().Draw(t, "no final newline") {
		content = strings.TrimRight(content, "\n")
	}
	return pick("mark", "", "\ufeff") + strings.ReplaceAll(content, "\n", pick("newline", "\n", "\r\n", "\r")), quote == "" && !strings.Contains(properties, "!")
}

func TestAnEditChangesOnlyThePinsBytes(t *testing.T) {
	needsQuotes := map[string]bool{"1.4.9": false, "v1.10.0-rc.1+b.5": false, "2.1.0_r1": false, "1.10": true, "18": true, "1e3": true}
	versions := []string{"1.4.9", "v1.10.0-rc.1+b.5", "2.1.0_r1", "1.10", "18", "1e3"}
	rapid.Check(t, func(t *rapid.T) {
		template, bare := document(t)
		from := rapid.SampledFrom([]string{"1.4.2", "1.9", "v0.8.0"}).Draw(t, "from")
		to := rapid.SampledFrom(versions).Draw(t, "to")
		written := to
		if bare && needsQuotes[to] {
			written = `"` + to + `"`
		}
		got, err := set(strings.Replace(template, hole, from, 1), "spec.version", to)
		if want := strings.Replace(template, hole, written, 1); err != nil || got != want {
			t.Fatalf("got %q, %v\nwant %q", got, err, want)
		}
	})
}

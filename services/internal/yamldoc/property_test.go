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
	for name, value := range map[string]string{
		"rapid.seed":       "20270109",
		"rapid.checks":     "2000",
		"rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// placeholder marks the place of the pin in a generated file.
const placeholder = "\x00"

// drawNeighbours draws entries of a block mapping, many of which resemble the pin.
func drawNeighbours(t *rapid.T, indent, prefix string) string {
	shapes := []string{
		"KEY: 1.4.2",
		"KEY: \"version: 1.4.2\"",
		"KEY: 'it''s 1.4.2'",
		"# version: 1.4.2",
		"",
		"KEY: naïve café 😀 漢字",
		"KEY: |\n  version: 1.4.2 \n\n  é",
		"KEY: >+\n\n  folded\n    version: 1.4.2\n",
		"KEY:\n- 1.4.2\n- version: 1.4.2",
		"KEY: {version: 1.4.2,\n   é: [1, 2]}",
		"KEY: &KEY\n    version: 1.4.2\nKEY2: *KEY",
		"KEY: \"two\n  lines\\\n  \\u00e9\"",
		"KEY:\t1.4.2\t# tab",
		"? KEY\n: 1.4.2",
		"KEY: \"next\u0085 line\u2028 too\"",
	}
	var block strings.Builder
	for i, shape := range rapid.SliceOfN(rapid.SampledFrom(shapes), 0, 4).Draw(t, prefix) {
		for line := range strings.SplitSeq(strings.ReplaceAll(shape, "KEY", fmt.Sprint(prefix, i, "k")), "\n") {
			block.WriteString(indent + line + "\n")
		}
	}
	return block.String()
}

func pick(t *rapid.T, label string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// drawSpec draws a spec mapping, in block or flow style, whose key version has the given value.
func drawSpec(t *rapid.T, value string) string {
	indent := pick(t, "indent", " ", "  ", "    ")
	before := drawNeighbours(t, indent, "before")
	key := pick(t, "key", "version:", `"version":`, "version :")
	gap := pick(t, "gap", " ", "   ", "\n"+indent+"  ", " # 1.4.2\n"+indent+" ")
	comment := pick(t, "comment", "", "  ", " # 1.4.2")
	after := drawNeighbours(t, indent, "after")
	if rapid.Bool().Draw(t, "flow") {
		first := pick(t, "first", "", "é😀: 1.4.2, ", "a: [1.4.2],\n  ")
		last := pick(t, "last", "}", " }", ", z: 1.4.2}")
		return "spec: {" + first + "version: " + value + last + "\n"
	}
	return "spec:\n" + before + indent + key + gap + value + comment + "\n" + after
}

// drawFile draws a file with a placeholder at spec.version. bare is true if the placeholder has no quotes and no tag.
func drawFile(t *rapid.T) (content string, bare bool) {
	quote := pick(t, "quote", "", `"`, "'")
	properties := pick(t, "properties", "", "&pin ", "!!str ", "&pin !!str ")
	spec := drawSpec(t, properties+quote+placeholder+quote)
	content = pick(t, "start", "", "---\n", "# é\n---\nversion: 1.4.2\n...\n---\n", "---\n---\n")
	content += drawNeighbours(t, "", "top") + spec + drawNeighbours(t, "", "bottom")
	content += pick(t, "end", "", "---\nspec: {version: 1.4.2}\n", "...\n")
	if rapid.Bool().Draw(t, "no final newline") {
		content = strings.TrimRight(content, "\n")
	}
	byteOrderMark := pick(t, "mark", "", "\ufeff")
	newline := pick(t, "newline", "\n", "\r\n", "\r")
	bare = quote == "" && !strings.Contains(properties, "!")
	return byteOrderMark + strings.ReplaceAll(content, "\n", newline), bare
}

func TestAnEditChangesOnlyThePinsBytes(t *testing.T) {
	needsQuotes := map[string]bool{"1.10": true, "18": true, "1e3": true}
	versions := []string{"1.4.9", "v1.10.0-rc.1+b.5", "2.1.0_r1", "1.10", "18", "1e3"}
	rapid.Check(t, func(t *rapid.T) {
		template, bare := drawFile(t)
		from := rapid.SampledFrom([]string{"1.4.2", "1.9", "v0.8.0"}).Draw(t, "from")
		to := rapid.SampledFrom(versions).Draw(t, "to")
		written := to
		if bare && needsQuotes[to] {
			written = `"` + to + `"`
		}
		got, err := editAt(strings.Replace(template, placeholder, from, 1), "spec.version", to)
		if want := strings.Replace(template, placeholder, written, 1); err != nil || got != want {
			t.Fatalf("got %q, %v\nwant %q", got, err, want)
		}
	})
}

package gitops

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

var (
	commonPieces = []string{
		"${A}", "${B}", "${C:=x}", "${A:-1}", "${UNSET}", "${UNSET:=on}", "$$", "$${A}", "$A", "a", "1", "0", ".", "-",
		" ", "\n", ":", ": ", " #", "'", `"`, `\`, "e", "x", "_", "+", "\t", "é", "true", "~", "<<", "=", "{", "}", "[",
		"2001-01-01", strings.Repeat("long text ", 9),
	}
	rarePieces = []string{
		"${", "$", "${A^^}", "${A/ /b}", "${OTHER}", "${A:=}", "${A:=b c}", "---", "...", "\r", "\u0085", "\u2028", "😀",
		"&a", "*a", "!", "|", ">", "%", "@", "? ", "- ", "\x01", "\u00a0", "\ufeff",
	}
	variableValues = []string{
		"warn", "1", "1.10", "1.2.3", "true", "no", "y", "null", "NULL", "False", "0x1F", "0o17", "017", "1e3", "1_000",
		"1:20", "a:b", "https://a.example/b", "10.0.0.0/8", "2001-01-01", "2001-01-01T10:00:00Z", "inf", "b", "a,b",
		"99999999999999999999", "1e999", "_1", "", "a b", "a:", "[a]", `"a"`, "'", "#", "-1", ".5", "*a", "${B}",
	}
	numberValues = []string{"0", "7", "-12", "0.5", "0.0001", "999999.1234", "123456789012345", "1e+21", "1.0", "-0"}
)

type randomObjects struct{ *rand.Rand }

func (r randomObjects) pick(texts []string) string { return texts[r.IntN(len(texts))] }

func (r randomObjects) text() string {
	var text strings.Builder
	for range r.IntN(5) {
		if r.IntN(15) == 0 {
			text.WriteString(r.pick(rarePieces))
		} else {
			text.WriteString(r.pick(commonPieces[:6+r.IntN(2)*(len(commonPieces)-6)]))
		}
	}
	return text.String()
}

func (r randomObjects) object(depth int) *yamltree.Node {
	object := yamltree.NewMap()
	for range 1 + r.IntN(2) {
		key := r.pick([]string{"a", "b2", "b10", "on", "1", r.pick(commonPieces), r.text()})
		object.Fields[key] = r.node(depth + 1)
	}
	return object
}

func (r randomObjects) node(depth int) *yamltree.Node {
	switch choice := r.IntN(10); {
	case choice == 0 && depth < 4:
		return r.object(depth)
	case choice == 1 && depth < 4:
		return &yamltree.Node{Kind: yamltree.List, Items: []*yamltree.Node{r.node(depth + 1), r.node(depth + 1)}}
	case choice == 2:
		return &yamltree.Node{Kind: yamltree.Number, Value: r.pick(numberValues), Marked: "number"}
	}
	text := r.text()
	return &yamltree.Node{Kind: yamltree.String, Value: text, Marked: text + "<marker>"}
}

func markedLeaves(n *yamltree.Node) []string {
	var marked []string
	for _, leaf := range n.Leaves() {
		marked = append(marked, leaf.Marked)
	}
	return marked
}

func TestExpandLeavesAgreesWithTheTextOfTheWholeObject(t *testing.T) {
	const cases = 5_000
	r := randomObjects{rand.New(rand.NewPCG(1, 2))} //nolint:gosec // the cases must be repeatable
	compared := 0
	for range cases {
		v := &variables{values: map[string]variable{}, mayHaveMore: r.IntN(2) == 0}
		for _, name := range []string{"A", "B", "C"} {
			v.values[name] = newVariable(yamltree.NewString(r.pick(variableValues)))
		}
		object := r.object(0)
		quick := &substitution{variables: v, unset: unsetValue(r.IntN(2))}
		whole := *quick
		got := quick.expandLeaves(object)
		if got == nil {
			continue
		}
		compared++
		want, err := whole.expandObject(object)
		slices.Sort(quick.unknown)
		slices.Sort(whole.unknown)
		isSame := slices.Equal(got.JSON(), want.JSON()) && slices.Equal(markedLeaves(got), markedLeaves(want))
		if err != nil || !isSame || !slices.Equal(quick.unknown, whole.unknown) {
			t.Fatalf("%s with %q:\ngot  %s %q\nwant %s %q (%v)",
				object.JSON(), v.values, got.JSON(), quick.unknown, want.JSON(), whole.unknown, err)
		}
	}
	if compared < cases/5 {
		t.Errorf("only %d of %d objects were expanded by their leaves", compared, cases)
	}
}

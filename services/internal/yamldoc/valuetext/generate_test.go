package valuetext_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
)

// generated is a value in a generated document.
type generated struct {
	path valueedit.Path
	// word is a text that only this scalar has. It is empty for a collection, an alias and a null.
	word string
	// marker is the comment on the scalar's line, if any.
	marker        string
	isMap, inFlow bool
	length        int
}

// generator writes a random document, in which each key, scalar and comment is unique.
type generator struct {
	*rand.Rand
	mapIndent, listIndent int
	count                 int
	values                []generated
	comments, anchors     []string
}

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // it must be repeatable
	g.mapIndent = 2 + g.IntN(3)
	g.listIndent = g.mapIndent * g.IntN(2)
	return g
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) unique(prefix string) string {
	g.count++
	return fmt.Sprintf("%s%dx", prefix, g.count)
}

// comment sometimes returns a comment, between two texts.
func (g *generator) comment(before, after string) string {
	if !g.oneIn(4) {
		return ""
	}
	g.comments = append(g.comments, g.unique("# é"))
	return before + g.comments[len(g.comments)-1] + after
}

func (g *generator) key() (name, written string) {
	name = g.unique("k")
	return name, fmt.Sprintf(pick(g, "%s:", "%s:", "%s:", `"%s":`, "'%s' :"), name)
}

// blockEntry returns the lines of an entry whose key or dash is in a column.
func (g *generator) blockEntry(path valueedit.Path, label string, column int) string {
	margin := strings.Repeat(" ", column)
	return pick(g, "", "", "", "\n") + g.comment(margin, "\n") + margin + label + g.blockValue(path, column)
}

func (g *generator) blockValue(path valueedit.Path, column int) string {
	margin := strings.Repeat(" ", column)
	switch choice := g.IntN(12); {
	case choice < 4 && len(path) < 4:
		return g.blockCollection(path, column, choice > 0)
	case choice == 4 && len(path) < 4:
		return " " + g.flowCollection(path, margin, g.oneIn(2)) + g.comment(" ", "") + "\n"
	case choice == 5:
		value := generated{path: path, word: g.unique("v")}
		g.values = append(g.values, value)
		header := " " + pick(g, "|", "|-", ">", ">-", "|2") + g.comment(" ", "")
		return header + "\n" + margin + "  " + value.word + "\n\n" + margin + "   # text: x\n"
	case choice == 6 && len(g.anchors) > 0:
		g.values = append(g.values, generated{path: path})
		return " *" + pick(g, g.anchors...) + "\n"
	case choice == 7 && g.oneIn(2):
		g.values = append(g.values, generated{path: path})
		return pick(g, "", " ~", " {}", " []") + g.comment(" ", "") + "\n"
	}
	value := generated{path: path, word: g.unique("v"), marker: g.comment("", "")}
	g.values = append(g.values, value)
	twoLines := "a\n" + margin + "  %s"
	form := pick(g, "%s", "%s", `"%s \" #"`, "'%s'''", "!!str %s", "${%s}", "a, [b] %s", twoLines, "&%s %[1]s")
	if form[0] == '&' {
		g.anchors = append(g.anchors, value.word)
	}
	return strings.TrimRight(pick(g, " ", "  ")+fmt.Sprintf(form, value.word)+" "+value.marker, " ") + "\n"
}

func (g *generator) blockCollection(path valueedit.Path, column int, isMap bool) string {
	value := generated{path: path, isMap: isMap, length: 1 + g.IntN(3)}
	g.values = append(g.values, value)
	isItem := path[len(path)-1].IsIndex
	switch {
	case isItem:
		column += 2
	case isMap:
		column += g.mapIndent
	default:
		column += g.listIndent
	}
	var text string
	for i := range value.length {
		step := valueedit.Index(i)
		label := "-"
		if isMap {
			name, written := g.key()
			step = valueedit.Key(name)
			label = written
		}
		if i == 0 && isItem && !g.oneIn(4) {
			text = " " + label + g.blockValue(path.Join(step), column)
			continue
		}
		if i == 0 {
			text = g.comment(" ", "") + "\n"
		}
		text += g.blockEntry(path.Join(step), label, column)
	}
	return text
}

func (g *generator) flowCollection(path valueedit.Path, margin string, spreads bool) string {
	value := generated{path: path, isMap: !g.oneIn(3), inFlow: true, length: 1 + g.IntN(3)}
	g.values = append(g.values, value)
	inner := margin + "  "
	var text string
	for i := range value.length {
		step := valueedit.Index(i)
		if spreads {
			text += "\n" + g.comment(inner, "\n") + inner
		}
		if value.isMap {
			name, written := g.key()
			step = valueedit.Key(name)
			text += written + " "
		}
		comment := ""
		if spreads {
			comment = g.comment(" ", "")
		}
		if len(path) < 3 && g.oneIn(3) {
			text += g.flowCollection(path.Join(step), inner, spreads && g.oneIn(2))
		} else {
			scalar := generated{path: path.Join(step), word: g.unique("v"), inFlow: true, marker: comment}
			g.values = append(g.values, scalar)
			text += fmt.Sprintf(pick(g, "%s", `"%s"`), scalar.word)
		}
		if i < value.length-1 || g.oneIn(4) {
			text += pick(g, ",", ", ")
		}
		text += comment
	}
	if spreads {
		text += "\n" + margin + " "
	}
	if value.isMap {
		return "{" + text + "}"
	}
	return "[" + text + "]"
}

// target returns a path to write to. It may be taken already.
func (g *generator) target(source valueedit.Path) valueedit.Path {
	near := pick(g, g.values...)
	fresh := valueedit.Key(g.unique("n"))
	path := pick(g, nil, source, near.path, source[:len(source)-1].Join(fresh), near.path.Join(fresh))
	if !near.isMap && near.length > 0 && g.oneIn(2) {
		path = near.path.Join(valueedit.Index(near.length))
	}
	for len(path) == 0 || g.oneIn(3) {
		path = path.Join(pick(g, valueedit.Key(g.unique("n")), valueedit.Index(0)))
	}
	return path
}

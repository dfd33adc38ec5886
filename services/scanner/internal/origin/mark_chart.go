package origin

import (
	"bytes"
	"regexp"
	"strings"
	"text/template/parse"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Template returns a chart's template as a string node. Its Marked text is a template too, with a marker after each
// value that is written out. Marked is "" if the template does not parse.
func (f *File) Template() *yamltree.Node { return f.text(asChartTemplate) }

// chartEntry captures the value in "key: value" or "- value". The value is in double quotes, in single quotes, or is a
// word.
var chartEntry = regexp.MustCompile(
	`(?:[\w"'\x00]:|(?m:^)[ \t]*-) +(?:"([^"\\\n]+)"|'([^'\n]+)'|([^\s"'{}\[\],|>&*!#][^\s{}\[\],]*[^\s{}\[\],:]|\w)` +
		`(?:[\s,}\]]|$))`)

// markChartTemplate returns the layer's content with a marker after each value that has no action in it.
func (l *layer) markChartTemplate() string {
	masked := maskActions(l.content)
	if masked == nil {
		return ""
	}
	var marked strings.Builder
	copied := 0
	line := 1
	for {
		found := chartEntry.FindSubmatchIndex(masked[copied:])
		if found == nil {
			return marked.String() + string(l.content[copied:])
		}
		start := copied + max(found[2], found[4], found[6])
		end := copied + max(found[3], found[5], found[7])
		line += bytes.Count(l.content[copied:end], []byte("\n"))
		marked.Write(l.content[copied:end])
		isKey := bytes.HasPrefix(bytes.TrimLeft(masked[end:], `"'`), []byte(":"))
		if !isKey && !bytes.Contains(masked[start:end], []byte{0}) {
			site := &Site{Value: string(l.content[start:end]), layer: l, offset: start, line: line}
			marked.WriteString(l.file.registerSite(site).marker)
		}
		copied = end
	}
}

// maskActions returns a template with a zero in place of each byte that the template does not copy to its output,
// other than line breaks. It returns nil if the template does not parse.
func maskActions(content []byte) []byte {
	trees := map[string]*parse.Tree{}
	tree := parse.New("pawlTop")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(string(content), "", "", trees); err != nil {
		return nil
	}
	masked := make([]byte, len(content))
	for i, b := range content {
		if b == '\n' || b == '\r' {
			masked[i] = b
		}
	}
	for _, defined := range trees {
		copyText(masked, defined.Root)
	}
	return masked
}

func copyText(masked []byte, list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.TextNode:
			copy(masked[node.Pos:], node.Text)
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		copyText(masked, branch.List)
		copyText(masked, branch.ElseList)
	}
}

package ui

import (
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// diffStyles has the style of a diff's line, by the line's first character.
var diffStyles = map[byte]Style{'+': Green, '-': Red, '@': Dim}

// Diff prints a unified diff, which may contain untrusted text. In Markdown the diff is a code block.
func (p *Printer) Diff(unified string) {
	if p.format == Markdown {
		fence := codeFence(unified)
		p.buffer.WriteString(fence + "diff\n")
		defer p.buffer.WriteString(fence + "\n")
	}
	for line := range strings.Lines(unified) {
		p.buffer.WriteString(p.paint(diffStyles[line[0]], text.Visible(line)) + "\n")
	}
}

// codeFence returns a Markdown fence that does not occur in content. No line of a diff starts with a backtick, but a
// fence that is indented by a few spaces would still close the block.
func codeFence(content string) string {
	fence := "```"
	for strings.Contains(content, fence) {
		fence += "`"
	}
	return fence
}

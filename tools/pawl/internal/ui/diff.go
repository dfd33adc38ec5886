package ui

import (
	"strings"
	"unicode"

	"github.com/pawl-dev/pawl/internal/text"
)

var diffStyles = map[byte]Style{'+': Green, '-': Red, '@': Dim}

// Diff prints a unified diff, which may hold outside text. In Markdown it is a code block.
func (p *Printer) Diff(unified string) {
	// No line of a diff starts with a backtick, but one may be indented by little enough to close the block.
	fence := "```"
	for strings.Contains(unified, fence) {
		fence += "`"
	}
	if p.format == Markdown {
		p.buffer.WriteString(fence + "diff\n")
		defer p.buffer.WriteString(fence + "\n")
	}
	for line := range strings.Lines(unified) {
		visible := strings.Map(func(r rune) rune {
			if !unicode.IsGraphic(r) {
				return -1
			}
			return r
		}, line)
		p.buffer.WriteString(p.paint(diffStyles[line[0]], visible) + "\n")
	}
}

// Heading prints a line that stands out.
func (p *Printer) Heading(style Style, heading string) {
	p.Gap()
	if p.format == Markdown {
		p.buffer.WriteString("#### " + escapeMarkdown(text.Line(heading)) + "\n\n")
		return
	}
	p.Line(style, heading)
}

// Folded has Markdown hide what show prints behind a summary. Other formats print it as it is.
func (p *Printer) Folded(summary string, show func()) {
	p.Gap()
	if p.format != Markdown {
		show()
		return
	}
	p.buffer.WriteString("<details><summary>" + escapeMarkdown(text.Line(summary)) + "</summary>\n\n")
	show()
	p.Gap()
	p.buffer.WriteString("</details>\n\n")
}

// maxComment is below GitHub's 65,536 characters, with room for a last line and the user's own.
const maxComment = 60_000

// IfRoom undoes what show prints if that makes Markdown too long for a comment, and reports whether it stays.
func (p *Printer) IfRoom(show func()) bool {
	before := p.buffer.Len()
	show()
	if p.format != Markdown || p.buffer.Len() <= maxComment {
		return true
	}
	p.buffer.Truncate(before)
	return false
}

// IsMarkdown reports whether the output is for a forge.
func (p *Printer) IsMarkdown() bool { return p.format == Markdown }

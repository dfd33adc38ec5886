package ui

import (
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

// maxCommentLength is below GitHub's limit of 65,536 characters for a comment. It leaves room for a closing line, and
// for text that the user adds.
const maxCommentLength = 60_000

// markdownEscaper also puts a zero-width space after each @, so that a forge does not read it as a mention.
var markdownEscaper = strings.NewReplacer(
	`\`, `\\`,
	"|", `\|`,
	"*", `\*`,
	"_", `\_`,
	"~", `\~`,
	"`", "\\`",
	"[", `\[`,
	"#", `\#`,
	"&", "&amp;",
	"<", "&lt;",
	">", "&gt;",
	"@", "@\u200b",
)

func escapeMarkdown(s string) string { return markdownEscaper.Replace(s) }

// IsMarkdown reports whether the output format is Markdown.
func (p *Printer) IsMarkdown() bool { return p.format == Markdown }

// Collapsible calls show. In Markdown, whatever show prints is collapsed behind the summary.
func (p *Printer) Collapsible(summary string, show func()) {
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

// ShowIfFits calls show, and discards what it printed if that made Markdown output too long for a pull request comment.
// It reports whether the output was kept, which it always is in other formats.
func (p *Printer) ShowIfFits(show func(*Printer)) bool {
	lengthBefore := p.buffer.Len()
	show(p)
	if p.format != Markdown || p.buffer.Len() <= maxCommentLength {
		return true
	}
	p.buffer.Truncate(lengthBefore)
	return false
}

// markdownTable prints a table whose header is the first row.
func (p *Printer) markdownTable(rows []Row) {
	for i, row := range rows {
		p.buffer.WriteString("| " + strings.Join(lists.Map(row.Cells, escapeMarkdown), " | ") + " |\n")
		if i == 0 {
			p.buffer.WriteString(strings.Repeat("|---", len(row.Cells)) + "|\n")
		}
	}
}

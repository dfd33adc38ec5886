package body

import (
	"net/url"
	"strings"
	"unicode"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// codeSpanReplacer removes whatever could end a code span or pose as a marker. In a table, a vertical bar ends even a
// code span. The forges disagree on how to escape the bar, so it is replaced by a similar character.
var codeSpanReplacer = strings.NewReplacer("`", "'", "|", "¦", "<!--", "<\u200b!--")

// CodeSpan formats untrusted text, cut to maxLength, as a code span, in which no forge interprets Markdown or HTML.
func CodeSpan(s string, maxLength int) string {
	s = sanitize.Line(text.Cut(s, maxLength))
	if s == "" {
		return ""
	}
	return "`" + codeSpanReplacer.Replace(s) + "`"
}

// codeBlockReplacer puts zero-width spaces into whatever could end a code block or pose as a marker.
var codeBlockReplacer = strings.NewReplacer("```", "`\u200b`\u200b`\u200b", "<!--", "<\u200b!--")

// codeBlock formats untrusted text as a fenced code block. A line is indented unless it starts like a line of a diff,
// because in the first column it could be read as a git trailer or a GitLab quick action.
func codeBlock(language, content string) string {
	var block strings.Builder
	for line := range strings.SplitSeq(strings.TrimRight(content, "\n"), "\n") {
		line = strings.Map(dropUnprintable, line)
		if line != "" && !strings.ContainsAny(line[:1], " +-@") {
			line = " " + line
		}
		block.WriteString(codeBlockReplacer.Replace(sanitize.Text(line)) + "\n")
	}
	return "```" + language + "\n" + block.String() + "```\n"
}

// dropUnprintable is a mapping for strings.Map that keeps only tabs and graphic characters.
func dropUnprintable(r rune) rune {
	if r == '\t' || unicode.IsGraphic(r) {
		return r
	}
	return -1
}

// link formats an untrusted address. Only a plain web address becomes clickable.
func link(address string) string {
	if !isPlainWebAddress(address) {
		return CodeSpan(address, 300)
	}
	return "<" + address + ">"
}

func isPlainWebAddress(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	isWeb := parsed.Scheme == "https" || parsed.Scheme == "http"
	needsEscaping := strings.ContainsAny(address, " <>`\"|\\") || sanitize.Line(address) != address
	return isWeb && parsed.User == nil && !needsEscaping
}

// details is a code block that is folded away in an HTML details element.
type details struct {
	// summary is always visible. caption is the Markdown above the code block.
	summary, caption string
	// language and content make up the code block.
	language, content string
	// isOpen shows the code block from the start.
	isOpen bool
}

func (d details) render() string {
	tag := "<details>"
	if d.isOpen {
		tag = "<details open>"
	}
	return "\n" + tag + "<summary>" + d.summary + "</summary>\n\n" +
		d.caption + "\n\n" +
		codeBlock(d.language, d.content) +
		"\n</details>\n"
}

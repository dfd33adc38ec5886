package body

import (
	"net/url"
	"strings"
	"unicode"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// In a table even a code span ends at a bar. The forges disagree on how to escape that, so it is swapped.
var spanSafe = strings.NewReplacer("`", "'", "|", "¦", "<!--", "<\u200b!--")

// Code spells outside text as a code span, in which no forge reads Markdown or HTML.
func Code(s string, limit int) string {
	s = sanitize.Line(text.Cut(s, limit))
	if s == "" {
		return ""
	}
	return "`" + spanSafe.Replace(s) + "`"
}

var blockSafe = strings.NewReplacer("```", "`\u200b`\u200b`\u200b", "<!--", "<\u200b!--")

// fence puts outside text in a code block. No line of it starts at the margin, where it could be a trailer or a quick action.
func fence(language, content string) string {
	var block strings.Builder
	for line := range strings.SplitSeq(strings.TrimRight(content, "\n"), "\n") {
		line = strings.Map(func(r rune) rune {
			if r == '\t' || unicode.IsGraphic(r) {
				return r
			}
			return -1
		}, line)
		if line != "" && !strings.ContainsAny(line[:1], " +-@") {
			line = " " + line
		}
		block.WriteString(blockSafe.Replace(sanitize.Text(line)) + "\n")
	}
	return "```" + language + "\n" + block.String() + "```\n"
}

// link is clickable only for a plain web address.
func link(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.User != nil || strings.ContainsAny(address, " <>`\"|\\") || sanitize.Line(address) != address {
		return Code(address, 300)
	}
	return "<" + address + ">"
}

// page keeps a body within a number of bytes.
type page struct {
	strings.Builder
	room int
}

// add reports whether the part had room.
func (p *page) add(part string) bool {
	if p.Len()+len(part) > p.room {
		return false
	}
	_, _ = p.WriteString(part)
	return true
}

// addRows adds as many as fit in that share of the page, and counts the rest.
func (p *page) addRows(head string, rows []string, share int) {
	end := min(p.Len()+p.room/share, p.room-100)
	for i, row := range rows {
		if p.Len()+len(head)+len(row) > end {
			p.add("\n" + text.Count(len(rows)-i, "more line") + " did not fit.\n")
			return
		}
		p.add(head + row)
		head = ""
	}
}

// addFolded cuts content between lines to fit in limit bytes. It reports whether any of it did.
func (p *page) addFolded(summary, caption, language, content string, limit int) bool {
	const cut = "\n... the rest did not fit"
	limit = min(limit, p.room-p.Len())
	for ending := ""; content != ""; ending = cut {
		part := "\n<details><summary>" + summary + "</summary>\n\n" + caption + "\n\n" + fence(language, content+ending) + "\n</details>\n"
		if len(part) <= limit {
			return p.add(part)
		}
		keep := max(min(len(content)*limit/len(part), len(content)-len(cut)), 0)
		content = content[:max(strings.LastIndex(content[:keep], "\n"), 0)]
	}
	return false
}

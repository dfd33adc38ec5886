package body

import (
	"html"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// This file rewrites a publisher's Markdown. It does not look for what is dangerous. It rebuilds each line from the few
// forms that it knows, and escapes everything else.

var (
	htmlComment = regexp.MustCompile(`(?s)<!--.*?-->`)
	fenceLine   = regexp.MustCompile("^\\s*(```+|~~~+)[^`]*$")
	quoteMarks  = regexp.MustCompile(`^\s*(>\s?)+`)
	alertLine   = regexp.MustCompile(`^\[!(\w+)]$`)
	headingLine = regexp.MustCompile(`^#{1,6}\s+(.*?)[\s#]*$`)
	listItem    = regexp.MustCompile(`^([-*+]|\d{1,3}[.)])\s+`)
	// ruleOrDefinition matches a horizontal rule, the underline of a heading, and the definition of a link.
	ruleOrDefinition = regexp.MustCompile(`^([-=*_\s]+|\[[^]]+]:\s*\S+(\s+".*")?)$`)

	// inlineForm matches a code span, an image, a link or a bare address. A link's text may hold an image.
	inlineForm = regexp.MustCompile("``(?P<code>.+?)``|`(?P<code>[^`]+)`" +
		`|!\[(?P<image>[^]]*)]\([^)]*\)` +
		`|\[(?P<label>(?:!\[[^]]*]\([^)]*\)|\[[^]]*]|[^][])*)]\((?P<address>[^\s)]*)[^)]*\)` +
		`|<(?P<address>https?://[^\s<>]+)>` +
		`|(?P<tag></?(?i:a|b|i|p|br|hr|em|h\d|img|div|sub|sup|kbd|ul|ol|li|t[dhr]|span|code|table|tbody|thead|` +
		`strong|details|summary|picture|source|video|center|blockquote)(?:\s[^<>]*)?/?>)` +
		"|(?P<address>(?i:[a-z]+://|www\\.)[^\\s<>`|]*[^\\s<>`|.,;:!?)*_'\"])")
	markdownEscape = regexp.MustCompile(`\\([[:punct:]])`)
	// trackedPage matches the address of a page that records who links to it, or that a forge embeds.
	trackedPage = regexp.MustCompile(
		`(?i)/(issues|pulls?|merge_requests|discussions|work_items|epics|` +
			`commits?|assets|uploads|attachments)/([^/?#]+)`)

	// Gitea reads "[[" as a link or an image even after the brackets were escaped, so a zero-width space follows each.
	plainEscaper = strings.NewReplacer(
		`\`, `\\`, "`", "'", "&", "&amp;", "<", "&lt;", ">", "&gt;", "[", "\\[\u200b", "]", `\]`,
		"!", `\!`, "#", `\#`, "~", `\~`, "$", `\$`, "://", ":\u200b//",
	)
	// codeDisarmer makes the content of a code span harmless even if a forge fails to see the span.
	codeDisarmer = strings.NewReplacer("<", "<\u200b", "](", "]\u200b(", "[[", "[\u200b[\u200b")
)

// quoteMarkdown returns untrusted Markdown as a block quote. The quote keeps lists, emphasis, tables, code and plain
// links. It has no HTML, no images, no headings, and nothing that a forge acts on.
func quoteMarkdown(untrusted string) string {
	untrusted = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(htmlComment.ReplaceAllString(untrusted, ""))
	var lines []string
	rest := strings.Split(untrusted, "\n")
	for len(rest) > 0 {
		line := rest[0]
		rest = rest[1:]
		fence := fenceLine.FindStringSubmatch(line)
		if fence == nil {
			lines = append(lines, rewriteLine(line)...)
			continue
		}
		end := 0
		for end < len(rest) && !strings.HasPrefix(strings.TrimSpace(rest[end]), fence[1]) {
			end++
		}
		lines = append(lines, "")
		lines = append(lines, strings.Split(codeBlock("text", strings.Join(rest[:end], "\n")), "\n")...)
		rest = rest[min(end+1, len(rest)):]
	}

	var quote strings.Builder
	needsGap := false
	for _, line := range lines {
		if line == "" {
			needsGap = quote.Len() > 0
			continue
		}
		if needsGap {
			quote.WriteString(">\n")
		}
		needsGap = false
		quote.WriteString("> " + line + "\n")
	}
	return quote.String()
}

// rewriteLine returns the lines that stand for one line outside a code block.
func rewriteLine(line string) []string {
	const maxIndent = 8
	line = quoteMarks.ReplaceAllString(strings.Map(dropUnprintable, strings.ReplaceAll(line, "\t", "    ")), "")
	content := strings.TrimSpace(line)
	if content == "" || ruleOrDefinition.MatchString(content) {
		return []string{""}
	}
	for _, pattern := range []*regexp.Regexp{headingLine, alertLine} {
		if match := pattern.FindStringSubmatch(content); match != nil {
			title := rewriteInline(strings.ReplaceAll(match[1], "**", ""))
			if title == "" {
				return []string{""}
			}
			return []string{"", "**" + title + "**", ""}
		}
	}
	bullet := listItem.FindString(content)
	rewritten := rewriteInline(content[len(bullet):])
	if rewritten == "" {
		return []string{""}
	}
	indent := ""
	if bullet != "" {
		indent = strings.Repeat(" ", min(len(line)-len(strings.TrimLeft(line, " ")), maxIndent))
		bullet = strings.TrimSpace(bullet) + " "
	}
	return []string{indent + bullet + rewritten}
}

// inlineParts has the named groups of one match of inlineForm. The groups that did not match are absent.
type inlineParts map[string]string

// eachInline calls plain with the text between the inline forms of a line, and form with each of those forms.
func eachInline(line string, plain func(string), form func(inlineParts)) {
	copied := 0
	for _, match := range inlineForm.FindAllStringSubmatchIndex(line, -1) {
		plain(line[copied:match[0]])
		copied = match[1]
		parts := inlineParts{}
		for i, name := range inlineForm.SubexpNames() {
			if name != "" && match[2*i] >= 0 {
				parts[name] = line[match[2*i]:match[2*i+1]]
			}
		}
		form(parts)
	}
	plain(line[copied:])
}

func rewriteInline(line string) string {
	var result, pending strings.Builder
	// Text is escaped only once it is complete, so that a dropped tag cannot join two halves of a mention.
	flush := func() {
		result.WriteString(escapePlain(pending.String()))
		pending.Reset()
	}
	eachInline(line, func(plain string) { pending.WriteString(plain) }, func(parts inlineParts) {
		if parts["code"] == "" && parts["address"] == "" {
			pending.WriteString(parts["image"] + labelText(parts["label"]))
			return
		}
		flush()
		if code := parts["code"]; code != "" {
			result.WriteString(inlineCode(code))
		} else {
			result.WriteString(rewriteLink(labelText(parts["label"]), parts["address"]))
		}
	})
	flush()
	return sanitize.Text(strings.TrimSpace(result.String()))
}

// labelText returns the words of a link's text.
func labelText(label string) string {
	var words strings.Builder
	eachInline(label, func(plain string) { words.WriteString(plain) }, func(parts inlineParts) {
		words.WriteString(parts["code"] + parts["image"] + parts["label"] + parts["address"])
	})
	return words.String()
}

func escapePlain(plain string) string {
	plain = html.UnescapeString(markdownEscape.ReplaceAllString(plain, "$1"))
	plain = strings.ReplaceAll(strings.Map(dropUnprintable, plain), "www.", "www\u200b.")
	return plainEscaper.Replace(sanitize.Text(plain))
}

func inlineCode(code string) string {
	const maxLength = 500
	span := CodeSpan(code, maxLength)
	return codeDisarmer.Replace(span)
}

// rewriteLink keeps a link to a plain web address. A link to an issue, a pull request or a commit becomes text, because
// the forge would add a back reference to that page.
func rewriteLink(label, address string) string {
	tracked := trackedPage.FindStringSubmatch(address)
	isLinkable := tracked == nil && isPlainWebAddress(address) && !strings.ContainsAny(address, "()[]&%")
	shown := strings.ReplaceAll(escapePlain(label), "|", "¦")
	switch {
	case isLinkable && strings.TrimSpace(shown) == "":
		return link(address)
	case isLinkable:
		return "[" + shown + "](" + address + ")"
	case label != "":
		return shown
	case tracked != nil && strings.HasPrefix(tracked[1], "commit"):
		return inlineCode(text.ShortHash(tracked[2]))
	case tracked != nil:
		return inlineCode("#" + tracked[2])
	}
	return inlineCode(address)
}

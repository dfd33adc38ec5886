package slack

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver/post"
)

// markup is text in Slack's mrkdwn format. Text from outside Pawl must become markup only through plainText,
// plainList, inlineCode and link, which escape it.
type markup string

// These limit the parts of a line, in bytes of markup, which are never fewer than the characters that Slack counts.
// A line with every part at its limit still fits in one section.
const (
	maxName   = 120
	maxList   = 250
	maxReason = 900
	maxURL    = 400
)

const zeroWidthSpace = "\u200b"

var (
	entityEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	urlEscaper    = strings.NewReplacer("|", "%7C", " ", "%20")

	// Slack has no escape for its emphasis marks, so they are replaced by characters that look alike.
	emphasisReplacer   = strings.NewReplacer("*", "∗", "~", "∼")
	leadingUnderscores = regexp.MustCompile(`(^|[^[:alnum:]])_+`)

	// autolinkTriggers matches the start of a mention or a URL. Slack does not link these in verbatim blocks, but
	// it may in a message's fallback text, and so may other servers that imitate Slack's API.
	autolinkTriggers = regexp.MustCompile(`(?i)((?:\B|_)@|:/|\bwww\b)`)
)

// escape disarms backticks, mentions, links and entities in s. It truncates the result to limit bytes, never in the
// middle of an entity.
func escape(s string, limit int) markup {
	const ellipsis = "…"
	s = strings.ReplaceAll(s, "`", "'")
	s = autolinkTriggers.ReplaceAllString(s, "$1"+zeroWidthSpace)
	var escaped strings.Builder
	for _, r := range s {
		piece := entityEscaper.Replace(string(r))
		if escaped.Len()+len(piece) > limit-len(ellipsis) {
			return markup(escaped.String() + ellipsis)
		}
		escaped.WriteString(piece)
	}
	return markup(escaped.String())
}

// plainText returns s as one line without any formatting.
func plainText(s string, limit int) markup {
	s = emphasisReplacer.Replace(text.Line(s))
	s = leadingUnderscores.ReplaceAllString(s, "$1＿")
	return escape(s, limit)
}

// plainList lists up to maxItems items, and counts the rest.
func plainList(items []string, maxItems int) markup {
	return plainText(text.List(items, maxItems), maxList)
}

// inlineCode returns s as one line in backticks, or nothing if s is blank.
func inlineCode(s string, limit int) markup {
	s = text.Line(s)
	if s == "" {
		return ""
	}
	return "`" + escape(s, limit) + "`"
}

// link returns label as a link to address. If address is too long or not an HTTP URL, it returns only the label.
func link(address string, label markup) markup {
	parsed, err := url.Parse(address)
	if err != nil || !post.IsHTTP(parsed) {
		return label
	}
	escaped := entityEscaper.Replace(urlEscaper.Replace(parsed.String()))
	if len(escaped) > maxURL {
		return label
	}
	return "<" + markup(escaped) + "|" + label + ">"
}

package slack

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// markup is Slack's mrkdwn. Outside text becomes markup only through plain, code and link.
type markup string

// The limits are in bytes of markup, which are never fewer than Slack's characters.
// A line that reached all of them would still fit a section.
const (
	maxName   = 120
	maxList   = 250
	maxReason = 900
	maxURL    = 400
)

var (
	entities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// Slack has no escape for its marks of emphasis, so they give way to characters that look alike.
	emphasis    = strings.NewReplacer("*", "∗", "~", "∼")
	underscores = regexp.MustCompile(`(^|[^[:alnum:]])_+`)
	// Verbatim text is not searched for these, but a notification's text and other servers' may be.
	triggers = regexp.MustCompile(`(?i)((?:\B|_)@|:/|\bwww\b)`)
)

// escape never cuts an entity in two.
func escape(s string, limit int) markup {
	const cut = "…"
	var escaped strings.Builder
	for _, r := range triggers.ReplaceAllString(strings.ReplaceAll(s, "`", "'"), "$1\u200b") {
		piece := entities.Replace(string(r))
		if escaped.Len()+len(piece) > limit-len(cut) {
			return markup(escaped.String() + cut)
		}
		escaped.WriteString(piece)
	}
	return markup(escaped.String())
}

func plain(s string, limit int) markup {
	return escape(underscores.ReplaceAllString(emphasis.Replace(text.Line(s)), "$1＿"), limit)
}

func code(s string, limit int) markup {
	s = text.Line(s)
	if s == "" {
		return ""
	}
	return "`" + escape(s, limit) + "`"
}

func list(items []string, most int) markup { return plain(text.List(items, most), maxList) }

// link gives the label alone unless the address is fit to be followed.
func link(address string, label markup) markup {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return label
	}
	escaped := entities.Replace(strings.NewReplacer("|", "%7C", " ", "%20").Replace(parsed.String()))
	if len(escaped) > maxURL {
		return label
	}
	return "<" + markup(escaped) + "|" + label + ">"
}

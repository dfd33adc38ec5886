package slack

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/text"
)

// These limit one message. Slack documents 50 blocks of 3,000 characters, but has been seen to refuse a message of
// about 13,000 characters in all.
const (
	maxSectionBytes = 2800
	maxSections     = 4
)

// notification is a heading and any number of lines, before they are split into messages.
type notification struct {
	heading markup
	lines   []line
	// footer links to the dashboard. It is empty if the dashboard's URL is not configured.
	footer markup
	// seeMore says where to find the lines that there is no room for.
	seeMore markup
}

// line is one item of a notification, such as a commit.
type line struct {
	text markup
	// summary represents the line in a message's fallback text. It has no links.
	summary markup
	// rolloutID identifies the rollout that the line is about, if any.
	rolloutID string
	// isBadNews is true for a failure or a rollback. Such a line starts no thread, and if it goes into a thread, it
	// is shown in the channel too.
	isBadNews bool
}

// message is the body of a request, both to an incoming webhook and to chat.postMessage.
type message struct {
	Channel   string `json:"channel,omitempty"`
	Thread    string `json:"thread_ts,omitempty"`
	Broadcast bool   `json:"reply_broadcast,omitempty"`
	// Text is the fallback text, which push notifications show.
	Text   markup  `json:"text"`
	Blocks []block `json:"blocks"`
	// Markdown, UnfurlLinks and UnfurlMedia are always sent as false.
	Markdown    bool `json:"mrkdwn"`
	UnfurlLinks bool `json:"unfurl_links"`
	UnfurlMedia bool `json:"unfurl_media"`
}

type block struct {
	Type     string       `json:"type"`
	Text     textObject   `json:"text,omitzero"`
	Elements []textObject `json:"elements,omitempty"`
}

type textObject struct {
	Type string `json:"type"`
	Text markup `json:"text"`
	// Verbatim keeps Slack from finding links and mentions by itself.
	Verbatim bool `json:"verbatim"`
}

func verbatim(content markup) textObject {
	return textObject{Type: "mrkdwn", Text: content, Verbatim: true}
}

// split returns the notification as at least one and at most maxMessages messages. The last message counts the
// lines that are left out.
func (n notification) split(maxMessages int) []message {
	var messages []message
	heading := n.heading
	remaining := n.lines
	for {
		m, used := newMessage(heading, remaining)
		remaining = remaining[used:]
		isLast := len(remaining) == 0 || len(messages)+1 == maxMessages

		var notes []textObject
		if isLast && len(remaining) > 0 {
			notes = append(notes, verbatim(markup(fmt.Sprintf("… and %d more; see %s", len(remaining), n.seeMore))))
		}
		if n.footer != "" {
			notes = append(notes, verbatim(n.footer))
		}
		if notes != nil {
			m.Blocks = append(m.Blocks, block{Type: "context", Elements: notes})
		}

		messages = append(messages, m)
		if isLast {
			return messages
		}
		heading = n.heading + ", continued"
	}
}

// newMessage returns a message with the heading and as many of the lines as fit, and the number that fit.
func newMessage(heading markup, lines []line) (message, int) {
	m := message{Text: fallbackText(heading, lines)}
	sections, used := packSections("*"+heading+"*", lines)
	for _, section := range sections {
		m.Blocks = append(m.Blocks, block{Type: "section", Text: verbatim(section)})
	}
	return m, used
}

// packSections returns the sections of one message, and how many of the lines are in them.
func packSections(heading markup, lines []line) ([]markup, int) {
	sections := []markup{heading}
	for i, l := range lines {
		last := len(sections) - 1
		switch {
		case len(sections[last])+len("\n")+len(l.text) <= maxSectionBytes:
			sections[last] += "\n" + l.text
		case len(sections) == maxSections:
			return sections, i
		default:
			sections = append(sections, l.text)
		}
	}
	return sections, len(lines)
}

// fallbackText returns the heading, followed by the summaries of the first few lines.
func fallbackText(heading markup, lines []line) markup {
	const maxSummaries = 3
	var summaries []string
	for _, l := range lines {
		if l.summary != "" {
			summaries = append(summaries, string(l.summary))
		}
	}
	if summaries == nil {
		return heading
	}
	return heading + ": " + markup(text.List(summaries, maxSummaries))
}

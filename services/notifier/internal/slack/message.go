package slack

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/text"
)

// Slack allows 50 blocks of 3,000 characters, but has been seen to refuse about 13,000 in all.
const (
	maxSection  = 2800
	maxSections = 4
)

// story is what there is to say, before it is cut into messages.
type story struct {
	heading markup
	lines   []line
	// footer has links to the dashboard, if there is one.
	footer markup
	// rest says where to find the lines that there is no room for.
	rest markup
}

type line struct {
	text markup
	// brief stands for it in a notification, and has no link.
	brief markup
	// rollout identifies the one that it is about, if any.
	rollout string
	// isSetback is for a failure or a rollback, which starts no thread and must not be hidden in one.
	isSetback bool
}

// message is the body of a request, to an incoming webhook and to chat.postMessage alike.
type message struct {
	Channel   string `json:"channel,omitempty"`
	Thread    string `json:"thread_ts,omitempty"`
	Broadcast bool   `json:"reply_broadcast,omitempty"`
	// Text is what notifications show.
	Text   markup  `json:"text"`
	Blocks []block `json:"blocks"`
	// These are always off.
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

func verbatim(content markup) textObject { return textObject{"mrkdwn", content, true} }

// messages cuts a story into at most that many. The last counts what is left out.
func (s story) messages(most int) []message {
	var messages []message
	for heading, left := s.heading, s.lines; ; heading = s.heading + ", continued" {
		sections, taken := fill("*"+heading+"*", left)
		m := message{Text: summarise(heading, left)}
		for _, section := range sections {
			m.Blocks = append(m.Blocks, block{Type: "section", Text: verbatim(section)})
		}
		left = left[taken:]
		isLast := len(left) == 0 || len(messages)+1 == most
		var notes []textObject
		if isLast && len(left) > 0 {
			notes = append(notes, verbatim(markup(fmt.Sprintf("… and %d more; see %s", len(left), s.rest))))
		}
		if s.footer != "" {
			notes = append(notes, verbatim(s.footer))
		}
		if notes != nil {
			m.Blocks = append(m.Blocks, block{Type: "context", Elements: notes})
		}
		messages = append(messages, m)
		if isLast {
			return messages
		}
	}
}

// fill returns one message's sections, and how many of the lines are in them.
func fill(heading markup, lines []line) ([]markup, int) {
	sections := []markup{heading}
	for i, l := range lines {
		switch last := &sections[len(sections)-1]; {
		case len(*last)+1+len(l.text) <= maxSection:
			*last += "\n" + l.text
		case len(sections) == maxSections:
			return sections, i
		default:
			sections = append(sections, l.text)
		}
	}
	return sections, len(lines)
}

func summarise(heading markup, lines []line) markup {
	const most = 3
	var briefs []string
	for _, l := range lines {
		if l.brief != "" {
			briefs = append(briefs, string(l.brief))
		}
	}
	if briefs == nil {
		return heading
	}
	return heading + ": " + markup(text.List(briefs, most))
}

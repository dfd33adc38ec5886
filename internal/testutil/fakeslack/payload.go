package fakeslack

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	maxBlocks   = 50
	maxText     = 3000
	maxElements = 10
	// maxTotal is not documented, but has been reported.
	maxTotal    = 13_000
	maxFallback = 40_000
)

type payload struct {
	Channel     string
	Thread      string `json:"thread_ts"`
	IsBroadcast bool   `json:"reply_broadcast"`
	Text        string
	Blocks      []block
}

type block struct {
	Type     string
	Text     *textObject
	Elements []textObject
}

type textObject struct {
	Type, Text string
	Verbatim   bool
}

// texts returns none for a block that is malformed, or of a type that this does not know.
func (b block) texts() []textObject {
	switch {
	case b.Type == "section" && b.Text != nil && b.Elements == nil:
		return []textObject{*b.Text}
	case b.Type == "context" && b.Text == nil && len(b.Elements) <= maxElements:
		return b.Elements
	}
	return nil
}

// check returns Slack's code for what is wrong, if anything is. Lengths count as they are sent, entities and all.
func (p payload) check() string {
	total := 0
	for _, b := range p.Blocks {
		if len(b.texts()) == 0 {
			return "invalid_blocks"
		}
		for _, t := range b.texts() {
			length := utf8.RuneCountInString(t.Text)
			total += length
			if length == 0 || length > maxText || t.Type != "mrkdwn" {
				return "invalid_blocks"
			}
		}
	}
	switch {
	case len(p.Blocks) > maxBlocks:
		return "invalid_blocks"
	case total > maxTotal:
		return "msg_blocks_too_long"
	case p.Text == "" && len(p.Blocks) == 0:
		return "no_text"
	case utf8.RuneCountInString(p.Text) > maxFallback:
		return "msg_too_long"
	}
	return ""
}

var (
	control     = regexp.MustCompile(`<([^<>|]*)(?:\|([^<>]*))?>`)
	bareLink    = regexp.MustCompile(`\b(?:\w+://|www\.)\S+`)
	bareMention = regexp.MustCompile(`\B@\w+`)
	entities    = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
)

func (p payload) render() Message {
	m := Message{Channel: p.Channel, Thread: p.Thread, IsBroadcast: p.IsBroadcast}
	var shown []string
	for _, b := range p.Blocks {
		for _, t := range b.texts() {
			shown = append(shown, m.read(t))
		}
	}
	fallback := m.read(textObject{Text: p.Text})
	m.Shown = cmp.Or(strings.Join(shown, "\n"), fallback)
	return m
}

// read returns what people see of a text, and notes its links and mentions.
func (m *Message) read(t textObject) string {
	if bare := control.ReplaceAllString(t.Text, " "); !t.Verbatim {
		m.Links = append(m.Links, bareLink.FindAllString(bare, -1)...)
		m.Mentions = append(m.Mentions, bareMention.FindAllString(bare, -1)...)
	}
	return entities.Replace(control.ReplaceAllStringFunc(t.Text, func(whole string) string {
		parts := control.FindStringSubmatch(whole)
		if target := entities.Replace(parts[1]); strings.IndexAny(target, "!@#") == 0 {
			m.Mentions = append(m.Mentions, target)
		} else {
			m.Links = append(m.Links, target)
		}
		return cmp.Or(parts[2], parts[1])
	}))
}

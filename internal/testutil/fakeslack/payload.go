package fakeslack

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Slack's limits on one message.
const (
	maxBlocks   = 50
	maxText     = 3000
	maxElements = 10
	// maxTotal limits the text of all blocks together. Slack does not document it, but users have reported it.
	maxTotal    = 13_000
	maxFallback = 40_000
)

// payload is the body of a request.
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

// texts returns a block's texts. It returns none if the block is malformed, or of a type that this fake lacks.
func (b block) texts() []textObject {
	switch {
	case b.Type == "section" && b.Text != nil && b.Elements == nil:
		return []textObject{*b.Text}
	case b.Type == "context" && b.Text == nil && len(b.Elements) <= maxElements:
		return b.Elements
	}
	return nil
}

// validate returns Slack's error code for an invalid message, or "". Lengths are counted before entities are decoded.
func (p payload) validate() string {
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
	// markupLink matches <TARGET> and <TARGET|LABEL>, which is how links and mentions are written.
	markupLink  = regexp.MustCompile(`<([^<>|]*)(?:\|([^<>]*))?>`)
	bareLink    = regexp.MustCompile(`\b(?:\w+://|www\.)\S+`)
	bareMention = regexp.MustCompile(`\B@\w+`)
	entities    = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
)

func (p payload) render() Message {
	m := Message{Channel: p.Channel, Thread: p.Thread, IsBroadcast: p.IsBroadcast}
	var shown []string
	for _, b := range p.Blocks {
		for _, t := range b.texts() {
			shown = append(shown, m.renderText(t))
		}
	}
	fallback := m.renderText(textObject{Text: p.Text})
	m.Shown = cmp.Or(strings.Join(shown, "\n"), fallback)
	return m
}

// renderText returns a text as people see it, and adds the text's links and mentions to m.
func (m *Message) renderText(t textObject) string {
	if !t.Verbatim {
		bare := markupLink.ReplaceAllString(t.Text, " ")
		m.Links = append(m.Links, bareLink.FindAllString(bare, -1)...)
		m.Mentions = append(m.Mentions, bareMention.FindAllString(bare, -1)...)
	}
	shown := markupLink.ReplaceAllStringFunc(t.Text, func(whole string) string {
		parts := markupLink.FindStringSubmatch(whole)
		if target := entities.Replace(parts[1]); strings.IndexAny(target, "!@#") == 0 {
			m.Mentions = append(m.Mentions, target)
		} else {
			m.Links = append(m.Links, target)
		}
		return cmp.Or(parts[2], parts[1])
	})
	return entities.Replace(shown)
}

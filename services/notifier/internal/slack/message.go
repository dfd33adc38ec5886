// Package slack tells a Slack channel of events, through an incoming webhook.
package slack

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/controls"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Slack allows 50 blocks of 3,000 characters, but has been seen to refuse about 13,000 in all.
const (
	maxSection  = 2900
	maxSections = 3
)

type payload struct {
	// Text is what notifications show.
	Text   string  `json:"text"`
	Blocks []block `json:"blocks"`
	// Off, so that a name which looks like @channel stays a name.
	Markdown bool `json:"mrkdwn"`
}

type block struct {
	Type string     `json:"type"`
	Text textObject `json:"text"`
}

type textObject struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim bool   `json:"verbatim"`
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

// escape cuts before it escapes, so that no entity is cut in two.
func escape(s string, limit int) string { return escaper.Replace(text.Cut(text.Line(s), limit)) }

func compose(event *pawlv1.Event) payload {
	repository, commits := escape(event.GetRepository().GetName(), 80), event.GetCommits()
	if control := event.GetControl(); control != nil {
		told := escape(controls.Describe(control), 1000)
		if repository != "" {
			told = repository + ": " + told
		}
		return payload{Text: told, Blocks: sections([]string{told})}
	}
	for _, deed := range event.GetDeeds() {
		told := fmt.Sprintf("%s: pull request %s: %s %s", repository, text.Word(deed.GetKind(), "DEED_KIND_"), escape(deed.GetRequest().GetTitle(), 200), escape(deed.GetRequest().GetUrl(), 300))
		return payload{Text: told, Blocks: sections([]string{told})}
	}
	summary := fmt.Sprintf("Pawl made %s in %s", text.Count(len(commits), "commit"), repository)
	if event.GetKind() == pawlv1.EventKind_EVENT_KIND_PATCHED {
		summary = "Pawl made a direct update for " + repository
	}
	if event.GetUnpushed() {
		summary += ", not pushed"
	}
	lines := []string{"*" + summary + "*"}
	if event.GetKind() == pawlv1.EventKind_EVENT_KIND_WRITE_FAILED {
		summary = "Pawl could not write to " + repository
		lines = []string{"*" + summary + "*", "`" + escape(event.GetReason(), 500) + "`"}
	}
	var updates []string
	if blocked := event.GetBlocked(); len(blocked) > 0 {
		summary = fmt.Sprintf("Pawl is holding back %s in %s", text.Count(len(blocked), "update"), repository)
		if event.GetKind() == pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED {
			summary = fmt.Sprintf("%s failed in the clusters of %s", text.Count(len(blocked), "upgrade"), repository)
		}
		lines = []string{"*" + summary + "*"}
		for _, b := range blocked {
			update := describeUpdate(b.GetName(), b.GetFrom(), b.GetTo())
			updates = append(updates, update)
			lines = append(lines, fmt.Sprintf("• %s in %s: `%s`", update, escape(text.List(b.GetClusters(), 5), 200), escape(b.GetReason(), 400)))
		}
	}
	for _, commit := range commits {
		update := describeUpdate(commit.GetName(), commit.GetFrom(), commit.GetTo())
		if images := commit.GetImages(); len(images) > 0 && len(commit.GetCharts()) > 0 {
			update += ", with " + escape(text.List(images, 3), 200)
		}
		line := fmt.Sprintf("• %s in %s", update, escape(text.List(commit.GetClusters(), 5), 200))
		if commit.GetHash() != "" {
			line += " (`" + text.ShortHash(commit.GetHash()) + "`)"
		}
		if commit.GetRollback() {
			line += ", a rollback"
		} else if verdict := commit.GetPreflight(); verdict != pawlv1.Preflight_PREFLIGHT_UNSPECIFIED {
			line += ", preflight " + text.Word(verdict, "PREFLIGHT_")
		}
		updates, lines = append(updates, update), append(lines, line)
	}
	if len(updates) > 0 {
		summary += ": " + text.List(updates, 3)
	}
	return payload{Text: summary, Blocks: sections(lines)}
}

func describeUpdate(name string, from []string, to string) string {
	if len(from) == 0 {
		return escape(name, 80) + " " + escape(to, 60)
	}
	return fmt.Sprintf("%s %s → %s", escape(name, 80), escape(text.List(from, 3), 100), escape(to, 60))
}

// sections packs lines into blocks, and counts those that do not fit.
func sections(lines []string) []block {
	texts := []string{lines[0]}
	for i := 1; i < len(lines); i++ {
		last := len(texts) - 1
		if len(texts[last])+1+len(lines[i]) <= maxSection {
			texts[last] += "\n" + lines[i]
			continue
		}
		if len(texts) == maxSections {
			texts[last] += fmt.Sprintf("\n… and %d more; see `pawl history`", len(lines)-i)
			break
		}
		texts = append(texts, lines[i])
	}
	blocks := make([]block, len(texts))
	for i, content := range texts {
		blocks[i] = block{Type: "section", Text: textObject{Type: "mrkdwn", Text: content, Verbatim: true}}
	}
	return blocks
}

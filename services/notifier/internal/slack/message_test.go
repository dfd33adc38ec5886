package slack

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func shown(p payload) string {
	text := p.Text
	for _, block := range p.Blocks {
		text += "\n" + block.Text.Text
	}
	return text
}

func TestTextFromManifestsStaysText(t *testing.T) {
	got := shown(compose(&pawlv1.Event{
		Kind: pawlv1.EventKind_EVENT_KIND_WRITE_FAILED, Reason: "`<@U1>`",
		Commits: []*pawlv1.Commit{{Name: "<!channel>", To: "1.4.9", Clusters: []string{"<https://a.example|prod>"}}},
	}))
	if strings.ContainsAny(got, "<>") || !strings.Contains(got, "&lt;!channel&gt;") {
		t.Errorf("got %s", got)
	}
}

func TestLargeRoundFitsAndCountsTheRest(t *testing.T) {
	event := &pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_COMMITTED}
	for i := range 450 {
		event.Commits = append(event.Commits, &pawlv1.Commit{Name: fmt.Sprint("chart-", i), From: []string{"1.4.2"}, To: "1.4.9", Clusters: []string{"prod"}})
	}
	message := compose(event)
	for _, block := range message.Blocks {
		if length := utf8.RuneCountInString(block.Text.Text); length > 3000 {
			t.Errorf("a block has %d characters", length)
		}
	}
	text := shown(message)
	if rest := fmt.Sprintf("… and %d more", 450-strings.Count(text, "•")); !strings.Contains(text, rest) || len(text) > 12_000 {
		t.Errorf("%d bytes, want under 12,000 and %q:\n%s", len(text), rest, text)
	}
}

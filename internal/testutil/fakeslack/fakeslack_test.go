package fakeslack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"
)

// send posts to the webhook, and returns the status, the body and any Retry-After of the reply.
func send(s *Workspace, body string) string {
	request := httptest.NewRequest(http.MethodPost, WebhookPath, strings.NewReader(body))
	reply := httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	s.ServeHTTP(reply, request)
	return fmt.Sprint(reply.Code, " ", reply.Body, reply.Header()["Retry-After"])
}

// sections returns a payload of n sections that each have the text.
func sections(n int, text string) string {
	section := `{"type": "section", "text": {"type": "mrkdwn", "text": "` + text + `"}}`
	return `{"blocks": [` + strings.Join(slices.Repeat([]string{section}, n), ",") + `]}`
}

// The notifier's tests rely on the fake to refuse what Slack refuses.
func TestLimitsOfAMessage(t *testing.T) {
	for _, test := range []struct{ name, body, want string }{
		{"50 blocks", sections(50, "a"), "200 ok"},
		{"51 blocks", sections(51, "a"), "400 invalid_blocks"},
		{"3000 characters", sections(1, strings.Repeat("é", 3000)), "200 ok"},
		{"entities count in full", sections(1, strings.Repeat("&amp;", 601)), "400 invalid_blocks"},
		{"too long in all", sections(5, strings.Repeat("a", 3000)), "400 msg_blocks_too_long"},
		{"empty", "{}", "400 no_text"},
		{"not JSON", "{", "400 invalid_payload"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := send(New(clockwork.NewFakeClock()), test.body); !strings.HasPrefix(got, test.want) {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestRateLimitLinksAndMentions(t *testing.T) {
	s := New(clockwork.NewFakeClock())
	for range burst {
		send(s, sections(1, "<!channel> @here <https://a.example|a> www.b.example"))
	}
	if got := send(s, sections(1, "a")); got != "429 ratelimited [1]" {
		t.Errorf("after a burst: %s", got)
	}
	if m := s.MessagesIn(WebhookChannel)[0]; len(m.Mentions) != 2 || len(m.Links) != 2 {
		t.Errorf("got %q and %q", m.Mentions, m.Links)
	}
}

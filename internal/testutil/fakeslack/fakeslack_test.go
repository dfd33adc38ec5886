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

func send(s *Workspace, body string) string {
	request := httptest.NewRequest(http.MethodPost, WebhookPath, strings.NewReader(body))
	reply := httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	s.ServeHTTP(reply, request)
	return fmt.Sprint(reply.Code, " ", reply.Body, reply.Header()["Retry-After"])
}

func sections(n int, text string) string {
	return `{"blocks": [` + strings.Join(slices.Repeat([]string{`{"type": "section", "text": {"type": "mrkdwn", "text": "` + text + `"}}`}, n), ",") + `]}`
}

// Other tests rest on it refusing these.
func TestItKeepsSlacksLimits(t *testing.T) {
	for _, c := range [][2]string{
		{sections(50, "a"), "200 ok"}, {sections(51, "a"), "400 invalid_blocks"},
		{sections(1, strings.Repeat("é", 3000)), "200 ok"}, {sections(1, strings.Repeat("&amp;", 601)), "400 invalid_blocks"},
		{sections(5, strings.Repeat("a", 3000)), "400 msg_blocks_too_long"}, {"{}", "400 no_text"}, {"{", "400 invalid_payload"},
	} {
		if got := send(New(clockwork.NewFakeClock()), c[0]); !strings.HasPrefix(got, c[1]) {
			t.Errorf("%.80s: got %s, want %s", c[0], got, c[1])
		}
	}
	s := New(clockwork.NewFakeClock())
	for range burst {
		send(s, sections(1, "<!channel> @here <https://a.example|a> www.b.example"))
	}
	if got := send(s, sections(1, "a")); got != "429 ratelimited [1]" {
		t.Errorf("after a burst: %s", got)
	}
	if m := s.In(WebhookChannel)[0]; len(m.Mentions) != 2 || len(m.Links) != 2 {
		t.Errorf("got %q and %q", m.Mentions, m.Links)
	}
}

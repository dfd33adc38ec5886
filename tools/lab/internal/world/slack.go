package world

import (
	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/testutil/fakeslack"
)

// Slack is a fake Slack workspace that enforces Slack's documented limits.
type Slack struct {
	*Server
	*fakeslack.Workspace
	// Webhook is the URL to post to. Its path is the secret.
	Webhook string
	// API is the root of the Web API, which takes fakeslack.Token.
	API string
}

// NewSlack starts a workspace with no messages.
func NewSlack(t T) *Slack {
	s := &Slack{Workspace: fakeslack.New(clockwork.NewRealClock())}
	s.Server = NewServer(t, s.Workspace)
	s.Webhook = s.URL + fakeslack.WebhookPath
	s.API = s.URL + fakeslack.APIPath
	return s
}

// Messages returns what the webhook's channel shows, oldest first.
func (s *Slack) Messages() []string {
	return lists.Map(s.MessagesIn(fakeslack.WebhookChannel), func(m fakeslack.Message) string { return m.Shown })
}

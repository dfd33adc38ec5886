package world

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Slack is an incoming webhook that keeps Slack's documented limits.
type Slack struct {
	*Server
	// Webhook is the URL to post to. Its path is the secret.
	Webhook string

	mutex    sync.Mutex
	messages []string
}

// NewSlack returns a channel with no messages.
func NewSlack(t T) *Slack {
	const path = "/services/T0/B0/hook-secret"
	s := &Slack{}
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+path, s.receive)
	s.Server = newServer(t, routes, false)
	s.Webhook = s.URL + path
	return s
}

func (s *Slack) receive(w http.ResponseWriter, r *http.Request) {
	var message struct {
		Text   string
		Blocks []struct{ Text struct{ Text string } }
	}
	valid := json.NewDecoder(r.Body).Decode(&message) == nil && message.Text != "" && len(message.Blocks) <= 50
	var sections []string
	for _, block := range message.Blocks {
		sections = append(sections, block.Text.Text)
		valid = valid && block.Text.Text != "" && utf8.RuneCountInString(block.Text.Text) <= 3000
	}
	if !valid {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.messages = append(s.messages, strings.Join(sections, "\n"))
	_, _ = io.WriteString(w, "ok")
}

// Messages returns what the channel shows, oldest first.
func (s *Slack) Messages() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.messages)
}

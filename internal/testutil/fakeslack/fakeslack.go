// Package fakeslack is a fake Slack for tests and the demo. It serves one incoming webhook and chat.postMessage,
// with the limits and errors that Slack documents.
package fakeslack

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/time/rate"
)

// The paths, the token and the channels that a Workspace knows.
const (
	WebhookPath = "/services/T0/B0/hook-secret"
	APIPath     = "/api"
	Token       = "xoxb-bot-secret" //nolint:gosec // only this fake accepts the token
	// WebhookChannel is where the webhook posts.
	WebhookChannel = "#webhook"
	// PrivateChannel is a channel that the bot has not been invited to.
	PrivateChannel = "#private"
)

// burst is how many messages a channel accepts at once. After that it accepts one a second, as Slack does.
const burst = 3

// Message is a message that the workspace has accepted.
type Message struct {
	Channel string
	// TS is Slack's id for the message.
	TS string
	// Thread is the TS of the message that this message replies to. IsBroadcast shows such a reply in the channel too.
	Thread      string
	IsBroadcast bool
	// Shown is the text of the blocks, as people see it.
	Shown string
	// Links and Mentions are those that Slack would find in the blocks and the fallback text.
	Links, Mentions []string
	Time            time.Time
}

func (m Message) String() string {
	head := "message " + m.TS
	if m.Thread != "" {
		head = "reply to " + m.Thread
	}
	return strings.Join(slices.Concat([]string{head, m.Shown}, m.Links, m.Mentions), "\n")
}

// Workspace is an http.Handler that records the messages that are posted to it.
type Workspace struct {
	clock clockwork.Clock

	mutex    sync.Mutex
	messages []Message
	accepted int
	limiters map[string]*rate.Limiter
	refusals []string
}

// New returns a workspace with no messages.
func New(clock clockwork.Clock) *Workspace {
	return &Workspace{clock: clock, limiters: map[string]*rate.Limiter{}}
}

// MessagesIn returns a channel's messages and replies, oldest first.
func (s *Workspace) MessagesIn(channel string) []Message {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(s.messages), func(m Message) bool { return m.Channel != channel })
}

// Refusals returns the error code of each request that was refused.
func (s *Workspace) Refusals() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.refusals)
}

// Delete deletes a message, as a person may.
func (s *Workspace) Delete(ts string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.messages = slices.DeleteFunc(s.messages, func(m Message) bool { return m.TS == ts })
}

func (s *Workspace) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isBot := r.URL.Path == APIPath+"/chat.postMessage"
	p, code := parseRequest(r, isBot)

	s.mutex.Lock()
	defer s.mutex.Unlock()
	var ts string
	if code == "" {
		ts, code = s.accept(p)
	}
	if code != "" {
		s.refusals = append(s.refusals, code)
	}
	writeReply(w, isBot, ts, code)
}

// parseRequest returns a request's payload, or Slack's error code for a wrong path, body, token or channel.
func parseRequest(r *http.Request, isBot bool) (p payload, code string) {
	isJSON := strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") &&
		json.NewDecoder(r.Body).Decode(&p) == nil
	isWebhook := r.URL.Path == WebhookPath
	isKnownPath := isBot || isWebhook
	switch {
	case r.Method != http.MethodPost || !isKnownPath:
		code = "no_service"
	case !isJSON:
		code = "invalid_payload"
	case isWebhook:
		p.Channel = WebhookChannel
	case r.Header.Get("Authorization") != "Bearer "+Token:
		code = "invalid_auth"
	case p.Channel == "":
		code = "channel_not_found"
	case p.Channel == PrivateChannel:
		code = "not_in_channel"
	}
	return p, code
}

// accept records a message and returns its id, or returns Slack's error code for why it is refused.
func (s *Workspace) accept(p payload) (ts, code string) {
	if s.limiters[p.Channel] == nil {
		s.limiters[p.Channel] = rate.NewLimiter(1, burst)
	}
	if !s.limiters[p.Channel].AllowN(s.clock.Now(), 1) {
		return "", "ratelimited"
	}
	if code := p.validate(); code != "" {
		return "", code
	}
	isParent := func(m Message) bool { return m.Channel == p.Channel && m.TS == p.Thread && m.Thread == "" }
	if p.Thread != "" && !slices.ContainsFunc(s.messages, isParent) {
		return "", "thread_not_found"
	}
	s.accepted++
	m := p.render()
	m.TS = fmt.Sprintf("1700000000.%06d", s.accepted)
	m.Time = s.clock.Now()
	s.messages = append(s.messages, m)
	return m.TS, ""
}

// writeReply answers as Slack does. A bot gets JSON, with status 200 for nearly every error. A webhook gets an HTTP
// status and a bare word.
func writeReply(w http.ResponseWriter, isBot bool, ts, code string) {
	switch {
	case code == "ratelimited":
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	case code == "no_service":
		w.WriteHeader(http.StatusNotFound)
	case code != "" && !isBot:
		w.WriteHeader(http.StatusBadRequest)
	}
	switch {
	case isBot && code == "":
		_, _ = io.WriteString(w, `{"ok":true,"ts":`+strconv.Quote(ts)+`}`)
	case isBot:
		_, _ = io.WriteString(w, `{"ok":false,"error":`+strconv.Quote(code)+`}`)
	case code == "":
		_, _ = io.WriteString(w, "ok")
	default:
		_, _ = io.WriteString(w, code)
	}
}

// Package fakeslack stands in for Slack in tests and the demo: one incoming webhook and
// chat.postMessage, with the limits and errors that Slack documents.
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

// Where it answers, and to whom.
const (
	WebhookPath = "/services/T0/B0/hook-secret"
	APIPath     = "/api"
	Token       = "xoxb-bot-secret" //nolint:gosec // it opens only this stand-in
	// WebhookChannel is where the webhook posts.
	WebhookChannel = "#webhook"
	// Private is a channel that the bot has not been invited to.
	Private = "#private"
)

// Slack takes a message a second in each channel, and lets brief bursts pass.
const burst = 3

// Message is one that has been taken.
type Message struct {
	Channel, TS string
	// Thread is the TS of the message that it replies to. IsBroadcast shows such a reply in the channel too.
	Thread      string
	IsBroadcast bool
	// Shown is its blocks as people see them.
	Shown string
	// Links and Mentions are all that Slack would make of its blocks and its text.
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

// Workspace is an http.Handler.
type Workspace struct {
	clock clockwork.Clock

	mutex    sync.Mutex
	messages []Message
	taken    int
	paces    map[string]*rate.Limiter
	refusals []string
}

// New returns one with no messages.
func New(clock clockwork.Clock) *Workspace {
	return &Workspace{clock: clock, paces: map[string]*rate.Limiter{}}
}

// In returns a channel's messages and replies, oldest first.
func (s *Workspace) In(channel string) []Message {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(s.messages), func(m Message) bool { return m.Channel != channel })
}

// Refusals returns the code of each so far.
func (s *Workspace) Refusals() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.refusals)
}

// Delete takes a message away, as a person may.
func (s *Workspace) Delete(ts string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.messages = slices.DeleteFunc(s.messages, func(m Message) bool { return m.TS == ts })
}

func (s *Workspace) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var p payload
	isJSON := strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") && json.NewDecoder(r.Body).Decode(&p) == nil
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var code, ts string
	isBot := r.URL.Path == APIPath+"/chat.postMessage"
	switch {
	case r.Method != http.MethodPost || !isBot && r.URL.Path != WebhookPath:
		code = "no_service"
	case !isJSON:
		code = "invalid_payload"
	case !isBot:
		p.Channel = WebhookChannel
		ts, code = s.take(p)
	case r.Header.Get("Authorization") != "Bearer "+Token:
		code = "invalid_auth"
	case p.Channel == "":
		code = "channel_not_found"
	case p.Channel == Private:
		code = "not_in_channel"
	default:
		ts, code = s.take(p)
	}
	if code != "" {
		s.refusals = append(s.refusals, code)
	}
	answer(w, isBot, ts, code)
}

func (s *Workspace) take(p payload) (ts, code string) {
	if s.paces[p.Channel] == nil {
		s.paces[p.Channel] = rate.NewLimiter(1, burst)
	}
	if !s.paces[p.Channel].AllowN(s.clock.Now(), 1) {
		return "", "ratelimited"
	}
	if code := p.check(); code != "" {
		return "", code
	}
	isParent := func(m Message) bool { return m.Channel == p.Channel && m.TS == p.Thread && m.Thread == "" }
	if p.Thread != "" && !slices.ContainsFunc(s.messages, isParent) {
		return "", "thread_not_found"
	}
	s.taken++
	m := p.render()
	m.TS = fmt.Sprintf("1700000000.%06d", s.taken)
	m.Time = s.clock.Now()
	s.messages = append(s.messages, m)
	return m.TS, ""
}

// answer gives a bot JSON, with 200 for nearly every error, and a webhook a status and a word.
func answer(w http.ResponseWriter, isBot bool, ts, code string) {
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

// Package slack tells a Slack channel of events, through an incoming webhook or as a bot.
package slack

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/notifier/internal/post"
)

// A story takes at most this many messages: in the channel itself, or where all but the first are in a thread.
const (
	maxInChannel = 3
	maxInThread  = 20
)

// Channels opens channels. Destinations that name the same one share its message a second.
type Channels struct {
	Client   post.Client
	Bus      *bus.Bus
	Settings *config.Config

	paces map[config.Slack]*rate.Limiter
}

// Open returns the destination's.
func (all *Channels) Open(d config.Destination) *Channel {
	if all.paces == nil {
		all.paces = map[config.Slack]*rate.Limiter{}
	}
	if all.paces[d.Slack] == nil {
		all.paces[d.Slack] = rate.NewLimiter(rate.Every(time.Second), 1)
	}
	return &Channel{name: d.Name, slack: d.Slack, client: all.Client, bus: all.Bus, links: links{all.Settings}, pace: all.paces[d.Slack]}
}

// Channel is one destination's.
type Channel struct {
	name   string
	slack  config.Slack
	client post.Client
	bus    *bus.Bus
	links  links
	pace   *rate.Limiter
}

// An incoming webhook is never told a message's id, so it cannot reply to one.
func (c *Channel) hasThreads() bool { return !c.slack.Webhook.IsSet() }

// Announce tells of events of one kind and repository together. What carries on a rollout goes in its thread, and the rest in one new message.
func (c *Channel) Announce(ctx context.Context, events []*pawlv1.Event, send post.Courier) error {
	t := teller{c.links, events[0].GetRepository()}
	threads, err := c.threads(ctx)
	if err != nil {
		return err
	}
	for _, part := range divide(t.lines(events), threads) {
		thread, err := c.tell(ctx, t.story(events[0], part.lines), part.thread, send)
		if err == nil {
			err = c.remember(ctx, thread, part.lines)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Digest sends one.
func (c *Channel) Digest(ctx context.Context, digest *pawlv1.Digest, send post.Courier) error {
	_, err := c.tell(ctx, c.links.digest(digest), "", send)
	return err
}

// Test tries once to send a message that says what it is.
func (c *Channel) Test(ctx context.Context) error {
	s := story{heading: "A test from Pawl", lines: []line{{text: "This channel is the destination " + code(c.name, maxName) + "."}}}
	_, err := c.post(ctx, s.messages(1)[0])
	return err
}

// tell sends a story to a thread, or given none, to the channel. It returns the thread that now has it, if any.
func (c *Channel) tell(ctx context.Context, s story, thread string, send post.Courier) (string, error) {
	most := maxInChannel
	if c.hasThreads() {
		most = maxInThread
	}
	isSetback := slices.ContainsFunc(s.lines, func(l line) bool { return l.isSetback })
	for i, m := range s.messages(most) {
		err := send(ctx, func(ctx context.Context) error {
			m.Thread = thread
			m.Broadcast = thread != "" && isSetback && i == 0
			id, err := c.post(ctx, m)
			if errors.Is(err, errLostThread) {
				thread = ""
				m.Thread = ""
				m.Broadcast = false
				id, err = c.post(ctx, m)
			}
			if thread == "" {
				thread = id
			}
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return thread, nil
}

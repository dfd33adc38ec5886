// Package slack is the notification channel for Slack. It posts through an incoming webhook, or as a bot. A bot
// keeps the messages about one rollout, which is one version of a chart or image in one repository, in a thread.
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
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver/post"
)

// These limit how many messages one notification is split into. A bot may send more, because every message after
// the first goes into a thread.
const (
	maxWebhookMessages = 3
	maxBotMessages     = 20
)

// Channels opens Slack channels. Slack accepts one message a second in a channel, so destinations with the same
// Slack settings share a rate limiter.
type Channels struct {
	client   post.Client
	bus      *bus.Bus
	links    links
	limiters map[config.Slack]*rate.Limiter
}

// NewChannels returns a Channels whose channels store their threads on b.
func NewChannels(client post.Client, b *bus.Bus, settings *config.Config) *Channels {
	return &Channels{
		client:   client,
		bus:      b,
		links:    links{settings: settings},
		limiters: map[config.Slack]*rate.Limiter{},
	}
}

// Open returns the channel of a destination.
func (c *Channels) Open(destination config.Destination) *Channel {
	if c.limiters[destination.Slack] == nil {
		c.limiters[destination.Slack] = rate.NewLimiter(rate.Every(time.Second), 1)
	}
	return &Channel{
		destination: destination.Name,
		settings:    destination.Slack,
		client:      c.client,
		bus:         c.bus,
		links:       c.links,
		limiter:     c.limiters[destination.Slack],
	}
}

// Channel sends one destination's notifications to Slack.
type Channel struct {
	// destination is the destination's name.
	destination string
	settings    config.Slack
	client      post.Client
	bus         *bus.Bus
	links       links
	limiter     *rate.Limiter
}

// isBot reports whether the channel posts with a bot token. Only a bot can use threads, because Slack does not
// return a message's id to an incoming webhook.
func (c *Channel) isBot() bool { return !c.settings.Webhook.IsSet() }

// SendEvents sends events of one kind and repository together. Lines that continue a rollout go into the rollout's
// thread, and the other lines into one new notification.
func (c *Channel) SendEvents(ctx context.Context, events []*pawlv1.Event, send post.Sender) error {
	format := formatter{links: c.links, repository: events[0].GetRepository()}
	threads, err := c.loadThreads(ctx)
	if err != nil {
		return err
	}
	for _, group := range groupByThread(format.eventLines(events), threads) {
		thread, err := c.sendNotification(ctx, format.notification(events[0], group.lines), group.thread, send)
		if err != nil {
			return err
		}
		if err := c.saveThread(ctx, thread, group.lines); err != nil {
			return err
		}
	}
	return nil
}

// SendDigest sends a digest as a new notification.
func (c *Channel) SendDigest(ctx context.Context, digest *pawlv1.Digest, send post.Sender) error {
	_, err := c.sendNotification(ctx, formatDigest(c.links, digest), noThread, send)
	return err
}

// SendTest tries once to send a message that names the destination.
func (c *Channel) SendTest(ctx context.Context) error {
	test := notification{
		heading: "A test from Pawl",
		lines:   []line{{text: "This channel is the destination " + inlineCode(c.destination, maxName) + "."}},
	}
	_, err := c.postMessage(ctx, test.split(1)[0])
	return err
}

// sendNotification sends a notification into a thread, or with noThread, to the channel. It returns the thread that
// holds the notification, which for an incoming webhook is noThread.
func (c *Channel) sendNotification(
	ctx context.Context, n notification, thread string, send post.Sender,
) (string, error) {
	maxMessages := maxWebhookMessages
	if c.isBot() {
		maxMessages = maxBotMessages
	}
	hasBadNews := slices.ContainsFunc(n.lines, func(l line) bool { return l.isBadNews })
	for i, m := range n.split(maxMessages) {
		attempt := func(ctx context.Context) (err error) {
			m.Thread = thread
			m.Broadcast = thread != noThread && hasBadNews && i == 0
			thread, err = c.postInThread(ctx, m)
			return err
		}
		if err := send(ctx, attempt); err != nil {
			return noThread, err
		}
	}
	return thread, nil
}

// postInThread makes one attempt to post a message. If the message's thread takes no replies, it posts to the
// channel instead. Even on an error, it returns the thread that the next attempt or message belongs in.
func (c *Channel) postInThread(ctx context.Context, m message) (string, error) {
	id, err := c.postMessage(ctx, m)
	if errors.Is(err, errLostThread) {
		m.Thread = noThread
		m.Broadcast = false
		id, err = c.postMessage(ctx, m)
	}
	if m.Thread == noThread {
		return id, err
	}
	return m.Thread, err
}

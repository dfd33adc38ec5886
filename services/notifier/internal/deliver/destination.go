// Package deliver gets each event to each destination that is to hear of it, at least once.
// Destinations share nothing but the stream, so one that is dead holds up no other.
package deliver

import (
	"context"
	"fmt"
	"sync"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/notifier/internal/cloudevents"
	"github.com/pawl-dev/pawl/services/notifier/internal/post"
	"github.com/pawl-dev/pawl/services/notifier/internal/slack"
)

// outlet words messages for one kind of destination, and makes the requests.
type outlet interface {
	// Check reads its secrets.
	Check() error
	// Announce takes events of one kind and repository.
	Announce(context.Context, []*pawlv1.Event, post.Courier) error
	Digest(context.Context, *pawlv1.Digest, post.Courier) error
	// Test makes one attempt.
	Test(context.Context) error
}

// Destination is a place that hears of events.
type Destination struct {
	env      server.Env
	settings config.Destination
	kind     pawlv1.DestinationKind
	outlet   outlet
	// events and view are nil in a command that has nothing to announce.
	events *bus.Subscription
	view   *bus.View
	// turn is held while an event or a digest is sent, so that they share one back-off.
	turn sync.Mutex
	// ending is closed when a single command waits for its last messages.
	ending chan struct{}
	end    func()
}

// Open returns the configured destinations, and the loops that serve them.
func Open(ctx context.Context, env server.Env, network *httpclient.Network) (all []*Destination, loops []func(context.Context) error, err error) {
	client := post.Client{Network: network, Clock: env.Clock}
	channels := &slack.Channels{Client: client, Bus: env.Bus, Settings: env.Config}
	var view *bus.View
	for _, entry := range env.Config.Destinations() {
		d := &Destination{env: env, settings: entry.Value, ending: make(chan struct{})}
		d.end = sync.OnceFunc(func() { close(d.ending) })
		switch s := d.settings; {
		case s.Slack.Webhook.IsSet():
			d.kind = pawlv1.DestinationKind_DESTINATION_KIND_SLACK_WEBHOOK
			d.outlet = channels.Open(s)
		case s.Slack.Token.IsSet():
			d.kind = pawlv1.DestinationKind_DESTINATION_KIND_SLACK_BOT
			d.outlet = channels.Open(s)
		default:
			d.kind = pawlv1.DestinationKind_DESTINATION_KIND_WEBHOOK
			d.outlet = cloudevents.Webhook{Client: client, Name: s.Name, Endpoint: s.Webhook}
		}
		// A command that will have nothing to say must not need the secrets.
		all = append(all, d)
		if env.Mode.Once && (env.Mode.DryRun || env.Mode.Adopt) {
			continue
		}
		if err := d.outlet.Check(); err != nil && entry.Line == 0 {
			return nil, nil, fmt.Errorf("%s: %w", config.SlackVariable, err)
		} else if err != nil {
			return nil, nil, env.Config.Fault(entry.Line, err.Error())
		}
		if view == nil {
			view, err = env.Bus.Watch(ctx)
			if err != nil {
				return nil, nil, err
			}
		}
		d.events, err = env.Bus.Subscribe(ctx, d.Name())
		if err != nil {
			return nil, nil, err
		}
		d.view = view
		loops = append(loops, d.serve)
		d.offerGauges()
	}
	return all, loops, nil
}

// Name is the one that it is configured with.
func (d *Destination) Name() string { return d.settings.Name }

// serve leaves a destination to one replica at a time, which can then keep its pace and send its digest once.
func (d *Destination) serve(ctx context.Context) error {
	d.env.Bus.Lead(ctx, "notify."+d.Name(), func(ctx context.Context) error {
		// Again, in case the subscription has been deleted since.
		events, err := d.env.Bus.Subscribe(ctx, d.Name())
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancel(ctx)
		var digests sync.WaitGroup
		defer digests.Wait()
		defer stop()
		if d.settings.Digest.Line > 0 && !d.env.Mode.Once {
			// Under a name of their own, digests that keep failing are parked without the events.
			digests.Go(func() { d.env.Bus.Lead(ctx, "digest."+d.Name(), d.sendDigests) })
		}
		return events.Serve(ctx, newAnnouncer(d))
	})
	return nil
}

func (d *Destination) delivery(ctx context.Context) (*pawlv1.Delivery, error) {
	return bus.Deliveries.Get(ctx, d.env.Bus, d.Name())
}

// record goes on when ctx ends, so that a stop does not repeat a message that has just been taken.
func (d *Destination) record(ctx context.Context, change func(*pawlv1.Delivery)) error {
	_, err := bus.Deliveries.Update(context.WithoutCancel(ctx), d.env.Bus, d.Name(), change)
	return err
}

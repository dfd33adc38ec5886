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
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver/post"
	"github.com/pawl-dev/pawl/services/notifier/internal/slack"
)

// Destination is one configured receiver of notifications.
type Destination struct {
	env      server.Env
	settings config.Destination
	kind     pawlv1.DestinationKind
	channel  channel
	// sendsDigests is true if a digest is configured and Pawl keeps running.
	sendsDigests bool
	// exitsAfterDrain is true for a single command, which calls Drain just before it exits.
	exitsAfterDrain bool

	// subscription and view are nil in a command that publishes no events.
	subscription *bus.Subscription
	view         *bus.View

	// sending is held while an event or a digest is sent, so that the two share one back-off.
	sending sync.Mutex
	// flushing is closed by flush, after which no event is held back to share a message.
	flushing chan struct{}
	flush    func()
}

// Open returns the configured destinations, and the loops that deliver to them.
func Open(
	ctx context.Context, env server.Env, network *httpclient.Network,
) (destinations []*Destination, loops []func(context.Context) error, err error) {
	client := post.Client{Network: network, Clock: env.Clock}
	slackChannels := slack.NewChannels(client, env.Bus, env.Config)
	// A command that publishes no events must work without the destinations' secrets.
	publishesNothing := env.Mode.Once && (env.Mode.DryRun || env.Mode.Adopt)
	var view *bus.View
	for _, entry := range env.Config.Destinations() {
		d := newDestination(env, entry.Value, client, slackChannels)
		destinations = append(destinations, d)
		if publishesNothing {
			continue
		}
		if err := d.channel.CheckSecrets(); err != nil {
			return nil, nil, locateError(env.Config, entry.Line, err)
		}
		if view == nil {
			view, err = env.Bus.Watch(ctx)
			if err != nil {
				return nil, nil, err
			}
		}
		d.view = view
		d.subscription, err = env.Bus.Subscribe(ctx, d.Name())
		if err != nil {
			return nil, nil, err
		}
		d.registerGauges()
		loops = append(loops, d.run)
	}
	return destinations, loops, nil
}

func newDestination(
	env server.Env, settings config.Destination, client post.Client, slackChannels *slack.Channels,
) *Destination {
	hasDigest := settings.Digest.Line > 0
	d := &Destination{
		env:             env,
		settings:        settings,
		sendsDigests:    hasDigest && !env.Mode.Once,
		exitsAfterDrain: env.Mode.Once,
		flushing:        make(chan struct{}),
	}
	d.channel, d.kind = newChannel(settings, installationID(env), client, slackChannels)
	d.flush = sync.OnceFunc(func() { close(d.flushing) })
	return d
}

// locateError adds to err where a destination is configured. Line 0 means the environment variable.
func locateError(settings *config.Config, line int, err error) error {
	if line == 0 {
		return fmt.Errorf("%s: %w", config.SlackVariable, err)
	}
	return settings.ErrorAt(line, err.Error())
}

// Name returns the destination's name in the configuration.
func (d *Destination) Name() string { return d.settings.Name }

// run delivers to the destination until ctx ends. A lease lets only one replica deliver at a time, so that the rate
// limits hold and each digest is sent once.
func (d *Destination) run(ctx context.Context) error {
	d.env.Bus.RunAsLeader(ctx, "notify."+d.Name(), d.runAsLeader)
	return nil
}

func (d *Destination) runAsLeader(ctx context.Context) error {
	// Subscribe again, in case the subscription has been deleted since Open.
	subscription, err := d.env.Bus.Subscribe(ctx, d.Name())
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var digests sync.WaitGroup
	defer digests.Wait()
	defer stop()
	if d.sendsDigests {
		// Digests have their own lease, so that if they keep failing, the bus parks them and not the events.
		digests.Go(func() { d.env.Bus.RunAsLeader(ctx, "digest."+d.Name(), d.runDigests) })
	}
	return subscription.Serve(ctx, newSubscriber(d))
}

// loadDelivery reads the destination's delivery record from the bus.
func (d *Destination) loadDelivery(ctx context.Context) (*pawlv1.Delivery, error) {
	return bus.Deliveries.Get(ctx, d.env.Bus, d.Name())
}

// updateDelivery changes the destination's delivery record. It ignores the cancellation of ctx, so that a shutdown
// does not cause a message that has just been accepted to be sent again.
func (d *Destination) updateDelivery(ctx context.Context, change func(*pawlv1.Delivery)) error {
	_, err := bus.Deliveries.Update(context.WithoutCancel(ctx), d.env.Bus, d.Name(), change)
	return err
}

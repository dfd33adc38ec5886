// Package deliver sends each event to every destination that is configured to receive it, at least once. It
// filters and groups events, retries, and schedules digests. Destinations share only the event stream, so a
// destination that is down delays no other.
//
// A destination is one entry under "notifications" in the configuration. Its channel formats the messages and makes
// the requests; packages slack and cloudevents are the kinds of channel. To add a kind of notification channel:
//
//  1. Add its settings, and their validation, to config.Destination.
//  2. Add a value to DestinationKind in proto/pawl/v1/notifier_api.proto.
//  3. Implement the channel interface in a new package beside slack. Make requests with post.Client, pass each
//     message to the post.Sender that you are given, and return a *post.RefusedError when the server refuses.
//  4. Add a case to newChannel, and see that groupsEvents gives the right answer for the new kind.
//  5. Describe the channel in docs/notifications.md.
package deliver

import (
	"context"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/notifier/internal/cloudevents"
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver/post"
	"github.com/pawl-dev/pawl/services/notifier/internal/slack"
)

// channel formats and sends the messages of one destination.
type channel interface {
	// CheckSecrets returns an error if the channel's secrets are unreadable or malformed. It sends nothing.
	CheckSecrets() error
	// SendEvents sends one or more events, which all have the same kind and repository.
	SendEvents(context.Context, []*pawlv1.Event, post.Sender) error
	// SendDigest sends the list of blocked and waiting updates.
	SendDigest(context.Context, *pawlv1.Digest, post.Sender) error
	// SendTest makes one attempt to send a test message.
	SendTest(context.Context) error
}

// newChannel returns the channel that a destination's settings ask for, and its kind.
func newChannel(
	settings config.Destination, installation string, client post.Client, slackChannels *slack.Channels,
) (channel, pawlv1.DestinationKind) {
	switch {
	case settings.Slack.Webhook.IsSet():
		return slackChannels.Open(settings), pawlv1.DestinationKind_DESTINATION_KIND_SLACK_WEBHOOK
	case settings.Slack.Token.IsSet():
		return slackChannels.Open(settings), pawlv1.DestinationKind_DESTINATION_KIND_SLACK_BOT
	default:
		webhook := cloudevents.Webhook{
			Client:       client,
			Name:         settings.Name,
			Endpoint:     settings.Webhook,
			Installation: installation,
		}
		return webhook, pawlv1.DestinationKind_DESTINATION_KIND_WEBHOOK
	}
}

// installationID returns an id that all the replicas of an installation share, and that outlasts a restart. A single
// command has a new store each time, so its id comes from its repositories.
func installationID(env server.Env) string {
	if !env.Mode.Once {
		return env.Bus.StoreID
	}
	targets, _ := env.Config.Targets() // the scanner reports an invalid repository
	ids := lists.Map(targets, func(target config.Target) string { return target.Repository.GetId() })
	slices.Sort(ids)
	return text.HashID(ids...)
}

// groupsEvents reports whether similar events are held back to share a message. That keeps people from being
// flooded, whereas a program wants each event as soon as possible.
func groupsEvents(kind pawlv1.DestinationKind) bool {
	return kind != pawlv1.DestinationKind_DESTINATION_KIND_WEBHOOK
}

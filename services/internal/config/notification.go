package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// SlackVariable is the environment variable that holds the URL of a Slack incoming webhook. It is used only if the
// configuration has no destination.
const SlackVariable = "PAWL_SLACK_WEBHOOK"

// topLevelSlackName is the name of the destination that the top-level slack key defines.
const topLevelSlackName = "slack"

// Destination is a recipient of notifications. Exactly one of Slack and Webhook is set.
type Destination struct {
	Name    string   `yaml:"name"`
	Slack   Slack    `yaml:"slack"`
	Webhook Endpoint `yaml:"webhook"`
	Match   Audience `yaml:"match"`
	// Events lists the kinds of event to send. A nil list means all kinds, and an empty list means none.
	Events []EventKind           `yaml:"events"`
	Digest strictyaml.At[Digest] `yaml:"digest"`
}

// Slack is a Slack channel, which is reached through an incoming webhook or with a bot token.
type Slack struct {
	Webhook Secret `yaml:"webhook"`
	Token   Secret `yaml:"token"`
	Channel string `yaml:"channel"`
	// API is the root of the Web API, or "" for Slack's own.
	API WebAddress `yaml:"api"`
}

// Endpoint is an HTTP endpoint that receives signed CloudEvents.
type Endpoint struct {
	URL    Secret `yaml:"url"`
	Secret Secret `yaml:"secret"`
}

// Audience selects the releases that a destination is notified about. Every field that is set must match, and a list
// matches if any of its items does.
type Audience struct {
	Repository []policy.Glob          `yaml:"repository"`
	Cluster    []policy.Glob          `yaml:"cluster"`
	Namespace  []policy.Glob          `yaml:"namespace"`
	Labels     map[string]policy.Glob `yaml:"labels"`
}

// EventKind is the name of a kind of event, as pawl history shows it.
type EventKind string

// KindOf returns the name of a kind of event.
func KindOf(kind pawlv1.EventKind) EventKind { return EventKind(text.Word(kind, "EVENT_KIND_")) }

// UnmarshalText accepts only a known kind.
func (k *EventKind) UnmarshalText(written []byte) error {
	var kinds []EventKind
	for kind := pawlv1.EventKind(1); pawlv1.EventKind_name[int32(kind)] != ""; kind++ {
		kinds = append(kinds, KindOf(kind))
	}
	return parseChoice(k, written, kinds...)
}

// Digest is the schedule for a summary of the updates that are blocked or waiting.
type Digest struct {
	Cron     Cron        `yaml:"cron"`
	Timezone policy.Zone `yaml:"timezone"`
}

// Cron is a cron expression: five fields, or a word such as @daily.
type Cron struct {
	// starts is a window that opens at each of the expression's times. Its duration is not used.
	starts *schedule.Window
}

// UnmarshalText parses the expression.
func (c *Cron) UnmarshalText(written []byte) error {
	var err error
	c.starts, err = schedule.Spec{Cron: string(written), Duration: "1m"}.Parse()
	if errors.Is(err, schedule.ErrNeverOpens) {
		// The original message speaks of a window, which a digest does not have.
		return fmt.Errorf("no day fits %q", written)
	}
	return err
}

// After returns the first time later than t at which a digest is due.
func (d Digest) After(t time.Time) time.Time {
	zone := d.Timezone.Location
	if zone == nil {
		zone = time.UTC
	}
	return d.Cron.starts.In(zone).StartAfter(t)
}

// Destinations returns all destinations, starting with the one that the top-level slack key defines.
func (c *Config) Destinations() []strictyaml.At[Destination] {
	if c.Slack.Value == (Slack{}) {
		return c.Notifications
	}
	topLevel := strictyaml.At[Destination]{
		Line:  c.Slack.Line,
		Value: Destination{Name: topLevelSlackName, Slack: c.Slack.Value},
	}
	return append([]strictyaml.At[Destination]{topLevel}, c.Notifications...)
}

func (c *Config) validateDestinations(errs *lineErrors) {
	names := uniqueNames{}
	for _, entry := range c.Destinations() {
		destination := entry.Value
		duplicate := names.add("destination", destination.Name)
		errs.add(entry.Line, cmp.Or(destination.validate(), duplicate))
		if digest := destination.Digest; digest.Line > 0 && digest.Value.Cron.starts == nil {
			errs.add(digest.Line, errors.New(`a digest needs its cron, such as "0 9 * * MON-FRI"`))
		}
	}
}

// destinationName allows no dot, because the name also names a NATS consumer.
var destinationName = regexp.MustCompile(`^\w[\w-]{0,62}$`)

func (d Destination) validate() error {
	if !destinationName.MatchString(d.Name) {
		return errors.New("a destination needs a name of up to 63 ASCII letters, digits, dashes and underscores")
	}
	if err := d.validateChannel(); err != nil {
		return err
	}
	if isEmptyList(d.Match.Repository) || isEmptyList(d.Match.Cluster) || isEmptyList(d.Match.Namespace) {
		return errors.New("an empty list in match selects no release; leave its key out to select all releases")
	}
	if isEmptyList(d.Events) && d.Digest.Line == 0 {
		return errors.New("this destination would receive nothing; list some events, or add a digest")
	}
	return nil
}

// validateChannel checks that the destination has exactly one complete way to deliver messages.
func (d Destination) validateChannel() error {
	hasSlack := d.Slack != Slack{}
	hasWebhook := d.Webhook != Endpoint{}
	switch {
	case hasSlack == hasWebhook:
		return errors.New("a destination needs slack or webhook, and not both")
	case hasSlack:
		return d.Slack.validate()
	}
	return d.Webhook.validate()
}

func (s Slack) validate() error {
	if s.Webhook.IsSet() {
		if s != (Slack{Webhook: s.Webhook}) {
			return errors.New("a Slack incoming webhook has a channel of its own; remove token, channel and api")
		}
		return nil
	}
	if !s.Token.IsSet() || s.Channel == "" {
		return errors.New("slack needs a webhook, or a token and a channel")
	}
	return nil
}

func (e Endpoint) validate() error {
	if !e.URL.IsSet() || !e.Secret.IsSet() {
		return errors.New("a destination's webhook needs its url, and a secret to sign with")
	}
	return nil
}

// isEmptyList reports whether a list was written as [], as opposed to being left out.
func isEmptyList[T any](items []T) bool { return items != nil && len(items) == 0 }

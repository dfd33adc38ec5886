package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// SlackVariable names an incoming webhook when the configuration has no destination.
const SlackVariable = "PAWL_SLACK_WEBHOOK"

// shorthand is the name of the destination that the slack key makes.
const shorthand = "slack"

// Destination is a place that is told of events. It has Slack or Webhook.
type Destination struct {
	Name    string   `yaml:"name"`
	Slack   Slack    `yaml:"slack"`
	Webhook Endpoint `yaml:"webhook"`
	Match   Audience `yaml:"match"`
	// Events is nil for all kinds, and empty for none.
	Events []EventKind           `yaml:"events"`
	Digest strictyaml.At[Digest] `yaml:"digest"`
}

// Slack is a channel, reached by an incoming webhook or with a bot token.
type Slack struct {
	Webhook Secret `yaml:"webhook"`
	Token   Secret `yaml:"token"`
	Channel string `yaml:"channel"`
	// API is the root of the Web API, if that is not Slack's own.
	API WebAddress `yaml:"api"`
}

// Endpoint takes CloudEvents.
type Endpoint struct {
	URL    Secret `yaml:"url"`
	Secret Secret `yaml:"secret"`
}

// Audience selects the releases that a destination hears of. Every field that is set must fit; a list fits if any item does.
type Audience struct {
	Repository []policy.Glob          `yaml:"repository"`
	Cluster    []policy.Glob          `yaml:"cluster"`
	Namespace  []policy.Glob          `yaml:"namespace"`
	Labels     map[string]policy.Glob `yaml:"labels"`
}

// EventKind is spelled as pawl history has it.
type EventKind string

// KindOf names an event's kind.
func KindOf(kind pawlv1.EventKind) EventKind { return EventKind(text.Word(kind, "EVENT_KIND_")) }

// UnmarshalText checks the kind.
func (k *EventKind) UnmarshalText(written []byte) error {
	var kinds []EventKind
	for kind := pawlv1.EventKind(1); pawlv1.EventKind_name[int32(kind)] != ""; kind++ {
		kinds = append(kinds, KindOf(kind))
	}
	return choose(k, written, kinds...)
}

// Digest says when to list what is blocked or waiting.
type Digest struct {
	Cron     Cron        `yaml:"cron"`
	Timezone policy.Zone `yaml:"timezone"`
}

// Cron is five fields, or a word such as @daily.
type Cron struct{ starts *schedule.Window }

// UnmarshalText checks the fields.
func (c *Cron) UnmarshalText(written []byte) (err error) {
	// A window's other faults are about its opening, so the cause is what has been wrapped, if anything has.
	c.starts, err = schedule.Spec{Cron: string(written), Duration: "1m"}.Parse()
	if fault, isFault := errors.AsType[*schedule.FieldError](err); isFault && errors.Unwrap(fault.Err) == nil {
		return fmt.Errorf("no day fits %q", written)
	}
	return err
}

// After returns when the first one later than t is due.
func (d Digest) After(t time.Time) time.Time {
	zone := d.Timezone.Location
	if zone == nil {
		zone = time.UTC
	}
	return d.Cron.starts.In(zone).StartAfter(t)
}

// Destinations returns them all, that of the slack key first.
func (c *Config) Destinations() []strictyaml.At[Destination] {
	if c.Slack.Value == (Slack{}) {
		return c.Notifications
	}
	return append([]strictyaml.At[Destination]{{Line: c.Slack.Line, Value: Destination{Name: shorthand, Slack: c.Slack.Value}}}, c.Notifications...)
}

func (c *Config) notificationFiles() []*string {
	files := []*string{&c.Slack.Value.Webhook.File, &c.Slack.Value.Token.File}
	for i := range c.Notifications {
		d := &c.Notifications[i].Value
		files = append(files, &d.Slack.Webhook.File, &d.Slack.Token.File, &d.Webhook.URL.File, &d.Webhook.Secret.File)
	}
	return files
}

func (c *Config) checkNotifications(fail func(line int, message string)) {
	named := map[string]bool{}
	for _, entry := range c.Destinations() {
		d := entry.Value
		if err := d.check(); err != nil {
			fail(entry.Line, err.Error())
		} else if named[d.Name] {
			fail(entry.Line, "destination "+d.Name+" is named twice")
		}
		named[d.Name] = true
		if d.Digest.Line > 0 && d.Digest.Value.Cron.starts == nil {
			fail(d.Digest.Line, `a digest needs its cron, such as "0 9 * * MON-FRI"`)
		}
	}
}

// The name is also a NATS consumer's, which cannot have a dot.
var destinationName = regexp.MustCompile(`^\w[\w-]{0,62}$`)

func (d Destination) check() error {
	isEmpty := func(globs []policy.Glob) bool { return globs != nil && len(globs) == 0 }
	switch slack, isSlack := d.Slack, d.Slack != (Slack{}); {
	case !destinationName.MatchString(d.Name):
		return errors.New("a destination needs a name of up to 63 ASCII letters, digits, dashes and underscores")
	case isSlack == (d.Webhook != Endpoint{}):
		return errors.New("a destination needs slack or webhook, and not both")
	case !isSlack && (!d.Webhook.URL.IsSet() || !d.Webhook.Secret.IsSet()):
		return errors.New("a destination's webhook needs its url, and a secret to sign with")
	case slack.Webhook.IsSet() && slack != Slack{Webhook: slack.Webhook}:
		return errors.New("an incoming webhook has a channel of its own, so it takes no token, channel or api")
	case isSlack && !slack.Webhook.IsSet() && (!slack.Token.IsSet() || slack.Channel == ""):
		return errors.New("slack needs a webhook, or a token and a channel")
	case slices.ContainsFunc([][]policy.Glob{d.Match.Repository, d.Match.Cluster, d.Match.Namespace}, isEmpty):
		return errors.New("an empty list in match fits nothing; leave it out to fit everything")
	case d.Events != nil && len(d.Events) == 0 && d.Digest.Line == 0:
		return errors.New("with no events and no digest this destination would hear nothing")
	}
	return nil
}

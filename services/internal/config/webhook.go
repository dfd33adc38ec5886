package config

import (
	"errors"
	"regexp"
)

// Webhook is an incoming webhook, served at /hooks/NAME, through which one sender can request scans.
type Webhook struct {
	Name   string      `yaml:"name"`
	Kind   WebhookKind `yaml:"kind"`
	Secret Secret      `yaml:"secret"`
}

// WebhookKind says how a sender authenticates, and what its payloads look like.
type WebhookKind string

// The kinds of sender.
const (
	FromGitHub    WebhookKind = "github"
	FromGitLab    WebhookKind = "gitlab"
	FromGitea     WebhookKind = "gitea"
	FromHarbor    WebhookKind = "harbor"
	FromDockerHub WebhookKind = "dockerhub"
	FromRegistry  WebhookKind = "registry"
	FromAnything  WebhookKind = "generic"
)

// UnmarshalText accepts only a known kind.
func (k *WebhookKind) UnmarshalText(written []byte) error {
	err := parseChoice(k, written,
		FromGitHub, FromGitLab, FromGitea, forgejo, FromHarbor, FromDockerHub, FromRegistry, FromAnything)
	if *k == forgejo {
		*k = FromGitea
	}
	return err
}

var webhookName = regexp.MustCompile(`^\w[\w.-]*$`)

func (w Webhook) validate() error {
	switch {
	case !webhookName.MatchString(w.Name):
		return errors.New("a webhook needs a name of letters, digits, dots and dashes, for its URL /hooks/NAME")
	case w.Kind == "":
		return errors.New("a webhook needs its kind: " +
			"github, gitlab, gitea, forgejo, harbor, dockerhub, registry or generic")
	case !w.Secret.IsSet():
		return errors.New("a webhook needs a secret")
	}
	return nil
}

// Webhook returns the webhook of that name, or the zero value.
func (c *Config) Webhook(name string) Webhook {
	for _, entry := range c.Webhooks {
		if entry.Value.Name == name {
			return entry.Value
		}
	}
	return Webhook{}
}

package config

import (
	"errors"
	"regexp"
)

// Webhook lets one sender ask for scans, at /hooks/NAME.
type Webhook struct {
	Name   string      `yaml:"name"`
	Kind   WebhookKind `yaml:"kind"`
	Secret Secret      `yaml:"secret"`
}

// WebhookKind says how a sender proves itself, and what its payloads look like.
type WebhookKind string

// The kinds. Forgejo is read as Gitea.
const (
	FromGitHub    WebhookKind = "github"
	FromGitLab    WebhookKind = "gitlab"
	FromGitea     WebhookKind = "gitea"
	FromHarbor    WebhookKind = "harbor"
	FromDockerHub WebhookKind = "dockerhub"
	FromRegistry  WebhookKind = "registry"
	FromAnything  WebhookKind = "generic"
)

// UnmarshalText checks the kind.
func (k *WebhookKind) UnmarshalText(written []byte) error {
	err := choose(k, written, FromGitHub, FromGitLab, FromGitea, "forgejo", FromHarbor, FromDockerHub, FromRegistry, FromAnything)
	if *k == "forgejo" {
		*k = FromGitea
	}
	return err
}

var pathSegment = regexp.MustCompile(`^\w[\w.-]*$`)

func (w Webhook) check() error {
	switch {
	case !pathSegment.MatchString(w.Name):
		return errors.New("a webhook needs a name of letters, digits, dots and dashes, which ends its URL")
	case w.Kind == "":
		return errors.New("a webhook needs its kind: github, gitlab, gitea, forgejo, harbor, dockerhub, registry or generic")
	case !w.Secret.IsSet():
		return errors.New("a webhook needs a secret")
	}
	return nil
}

// Webhook returns the one of that name, or else the zero value.
func (c *Config) Webhook(name string) Webhook {
	for _, entry := range c.Webhooks {
		if entry.Value.Name == name {
			return entry.Value
		}
	}
	return Webhook{}
}

package config

import (
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// check finds what is well formed but cannot work.
func (c *Config) check() []*yamldoc.Error {
	var faults []*yamldoc.Error
	fail := func(line int, message string) { faults = append(faults, &yamldoc.Error{Line: line, Message: message}) }
	if c.Version.Line > 0 && c.Version.Value != 1 {
		fail(c.Version.Line, "this version of Pawl reads only version: 1")
	}
	for _, repository := range c.Repositories {
		if repository.Value.URL == "" {
			fail(repository.Line, "a repository needs a url")
		}
	}
	named := map[string]bool{}
	for _, cluster := range c.Clusters {
		if err := cluster.Value.check(); err != nil {
			fail(cluster.Line, err.Error())
		} else if named[cluster.Value.Name] {
			fail(cluster.Line, "cluster "+cluster.Value.Name+" is named twice")
		}
		named[cluster.Value.Name] = true
	}
	hooked := map[string]bool{}
	for _, webhook := range c.Webhooks {
		if err := webhook.Value.check(); err != nil {
			fail(webhook.Line, err.Error())
		} else if hooked[webhook.Value.Name] {
			fail(webhook.Line, "webhook "+webhook.Value.Name+" is named twice")
		}
		hooked[webhook.Value.Name] = true
	}
	// A key that a template left empty must not turn signing off.
	if signing := c.Commit.Signing; signing.Line > 0 && !signing.Value.Key.IsSet() {
		fail(signing.Line, "signing needs a key")
	}
	for _, mirror := range c.Mirrors {
		if err := mirror.Value.Check(); err != nil {
			fail(mirror.Line, err.Error())
		}
	}
	for _, credential := range c.Credentials {
		if err := credential.Value.check(); err != nil {
			fail(credential.Line, err.Error())
		}
	}
	c.Network.check(fail)
	c.API.check(fail)
	c.checkNotifications(fail)
	for _, forge := range c.Forges {
		if err := forge.Value.check(); err != nil {
			fail(forge.Line, err.Error())
		}
	}
	if _, err := commitmsg.NewTemplate(c.Commit.Template.Value); err != nil {
		fail(c.Commit.Template.Line, err.Error())
	}
	return faults
}

package config

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// lineErrors collects the errors of a configuration file, each with its line.
type lineErrors []*yamldoc.Error

// add records err, unless err is nil.
func (e *lineErrors) add(line int, err error) {
	if err != nil {
		*e = append(*e, &yamldoc.Error{Line: line, Message: err.Error()})
	}
}

// uniqueNames holds the names that the entries of one list have used so far.
type uniqueNames map[string]bool

// add records the name of an entry, and returns an error if an earlier entry has the same name.
func (u uniqueNames) add(noun, name string) error {
	if u[name] {
		return fmt.Errorf("%s %s is named twice", noun, name)
	}
	u[name] = true
	return nil
}

// validate finds settings that are well formed but cannot work.
func (c *Config) validate() lineErrors {
	var errs lineErrors
	if c.Version.Line > 0 && c.Version.Value != 1 {
		errs.add(c.Version.Line, errors.New("this version of Pawl reads only version: 1"))
	}
	for _, repository := range c.Repositories {
		errs.add(repository.Line, repository.Value.validate())
	}
	clusterNames := uniqueNames{}
	for _, cluster := range c.Clusters {
		duplicate := clusterNames.add("cluster", cluster.Value.Name)
		errs.add(cluster.Line, cmp.Or(cluster.Value.validate(), duplicate))
	}
	webhookNames := uniqueNames{}
	for _, webhook := range c.Webhooks {
		duplicate := webhookNames.add("webhook", webhook.Value.Name)
		errs.add(webhook.Line, cmp.Or(webhook.Value.validate(), duplicate))
	}
	// If the file comes from a template that left the key empty, signing must not be turned off in silence.
	if signing := c.Commit.Signing; signing.Line > 0 && !signing.Value.Key.IsSet() {
		errs.add(signing.Line, errors.New("signing needs a key"))
	}
	for _, mirror := range c.Mirrors {
		errs.add(mirror.Line, mirror.Value.Check())
	}
	for _, credential := range c.Credentials {
		errs.add(credential.Line, credential.Value.validate())
	}
	errs.add(c.Sigstore.Line, c.Sigstore.Value.validate())
	c.Network.validate(&errs)
	c.API.validate(&errs)
	c.validateDestinations(&errs)
	for _, forge := range c.Forges {
		errs.add(forge.Line, forge.Value.validate())
	}
	for _, private := range c.ReleaseNotes.Private {
		errs.add(private.Line, private.Value.validate())
	}
	_, templateErr := commitmsg.NewTemplate(c.Commit.Template.Value)
	errs.add(c.Commit.Template.Line, templateErr)
	return errs
}

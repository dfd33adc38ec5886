package config

import (
	"os"
	"path/filepath"
	"strings"
)

// resolvePaths expands a leading ~/ in every path of the configuration, and makes relative paths start at dir.
// The paths then mean the same wherever Pawl is started.
func (c *Config) resolvePaths(dir string) {
	home, homeErr := os.UserHomeDir()
	for _, path := range c.pathFields() {
		if rest, isInHome := strings.CutPrefix(*path, "~/"); isInHome && homeErr == nil {
			*path = filepath.Join(home, rest)
		}
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
}

// pathFields returns a pointer to every field that holds a path. A new field of that kind must be added here.
func (c *Config) pathFields() []*string {
	tls := &c.API.TLS.Value
	signing := &c.Commit.Signing.Value
	paths := []*string{
		&c.StandInKey.File,
		&c.Network.CAFile, &c.Network.Proxy.File,
		&c.Sigstore.Value.TrustedRootFile, &c.Sigstore.Value.TUFRootFile,
		&signing.Key.File, &signing.Passphrase.File,
		&c.Slack.Value.Webhook.File, &c.Slack.Value.Token.File,
		&c.Bus.CredentialsFile, &c.Bus.CAFile, &c.Bus.Password.File, &c.Bus.CertFile, &c.Bus.KeyFile,
		&tls.CertFile, &tls.KeyFile, &tls.ClientCAFile, &tls.CAFile,
		&c.API.MetricsToken.File, &c.Services.Token.File,
	}
	for i := range c.Notifications {
		destination := &c.Notifications[i].Value
		paths = append(paths,
			&destination.Slack.Webhook.File, &destination.Slack.Token.File,
			&destination.Webhook.URL.File, &destination.Webhook.Secret.File)
	}
	for i := range c.Webhooks {
		paths = append(paths, &c.Webhooks[i].Value.Secret.File)
	}
	for i := range c.Credentials {
		credential := &c.Credentials[i].Value
		paths = append(paths,
			&credential.Password.File, &credential.Token.File,
			&credential.CAFile, &credential.CertFile, &credential.KeyFile,
			&credential.SSHKeyFile, &credential.SSHKeyPassphrase.File, &credential.KnownHostsFile)
	}
	for i := range c.API.Tokens {
		paths = append(paths, &c.API.Tokens[i].Value.Token.File)
	}
	for i := range c.Forges {
		forge := &c.Forges[i].Value
		paths = append(paths, &forge.Token.File, &forge.App.PrivateKey.File)
	}
	for i := range c.Clusters {
		cluster := &c.Clusters[i].Value
		paths = append(paths, &cluster.Kubeconfig, &cluster.Write.Kubeconfig, &cluster.AlertToken.File)
	}
	for i := range c.Repositories {
		if repository := &c.Repositories[i].Value; !isURL(repository.URL) {
			paths = append(paths, &repository.URL)
		}
	}
	return paths
}

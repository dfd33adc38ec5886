package config

import (
	"os"
	"path/filepath"
)

// anchorPaths makes relative paths mean the same wherever Pawl is started.
func (c *Config) anchorPaths(dir string) {
	tls := &c.API.TLS.Value
	signing := &c.Commit.Signing.Value
	paths := append(c.notificationFiles(),
		&c.Network.CAFile, &c.Network.Proxy.File, &c.StandInKey.File, &signing.Key.File, &signing.Passphrase.File,
		&c.Bus.CredentialsFile, &c.Bus.CAFile, &c.Bus.Password.File, &c.Bus.CertFile, &c.Bus.KeyFile,
		&tls.CertFile, &tls.KeyFile, &tls.ClientCAFile, &tls.CAFile, &c.API.MetricsToken.File, &c.Services.Token.File)
	for i := range c.Webhooks {
		paths = append(paths, &c.Webhooks[i].Value.Secret.File)
	}
	for i := range c.Credentials {
		e := &c.Credentials[i].Value
		paths = append(paths, &e.Password.File, &e.Token.File, &e.SSHKeyPassphrase.File,
			&e.CAFile, &e.CertFile, &e.KeyFile, &e.SSHKeyFile, &e.KnownHostsFile)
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
	for _, path := range paths {
		if home, err := os.UserHomeDir(); err == nil && len(*path) > 1 && (*path)[:2] == "~/" {
			*path = filepath.Join(home, (*path)[2:])
		}
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
}

package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Credential says how to reach whatever lies under one URL.
type Credential struct {
	URL      string `yaml:"url"`
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	// Token is sent as a bearer token.
	Token Secret `yaml:"token"`
	// Identity logs in to that cloud's own registry as the workload that the scanner runs as.
	Identity Cloud  `yaml:"identity"`
	CAFile   string `yaml:"caFile"`
	CertFile string `yaml:"certFile"`
	KeyFile  string `yaml:"keyFile"`
	// PlainHTTP lets a registry that is not on loopback go without TLS.
	PlainHTTP        bool   `yaml:"plainHTTP"`
	SSHKeyFile       string `yaml:"sshKeyFile"`
	SSHKeyPassphrase Secret `yaml:"sshKeyPassphrase"`
	KnownHostsFile   string `yaml:"knownHostsFile"`
}

// HasLogin reports whether there is a user name, password or token.
func (c Credential) HasLogin() bool { return c.Username != "" || c.Password.IsSet() || c.Token.IsSet() }

func (c Credential) check() error {
	parsed, err := weburl.Parse(c.URL)
	switch {
	case err != nil || parsed.Host == "":
		return errors.New("a credential needs a url such as https://charts.example, oci://registry.example or ssh://git.example")
	case c.Token.IsSet() && c.Password.IsSet():
		return errors.New("a credential takes a password or a token, not both")
	case c.Identity != "" && (c.HasLogin() || c.PlainHTTP):
		return errors.New("a credential with an identity takes no username, password, token or plainHTTP")
	case c.Identity != "" && (parsed.Scheme != "oci" || CloudOf(parsed.Host) != c.Identity):
		return fmt.Errorf("identity: %s is only for that cloud's own registries, such as oci://%s", c.Identity, exampleRegistries[c.Identity])
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("certFile and keyFile go together")
	}
	return nil
}

// CredentialFor returns the entry with the longest URL that target lies under, or
// the zero value.
func (c *Config) CredentialFor(target *url.URL) Credential {
	var best Credential
	longest := -1
	for _, entry := range c.Credentials {
		base, err := weburl.Parse(entry.Value.URL)
		if err != nil || !weburl.Under(target, base) {
			continue
		}
		if length := len(strings.Trim(base.Path, "/")); length > longest {
			best = entry.Value
			longest = length
		}
	}
	return best
}

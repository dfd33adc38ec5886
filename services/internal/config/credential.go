package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Credential holds the login and the TLS or SSH settings for everything under one URL.
type Credential struct {
	URL      string `yaml:"url"`
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	// Token is sent as a bearer token.
	Token Secret `yaml:"token"`
	// Identity names the cloud provider to whose registry the scanner logs in with its workload identity.
	Identity Cloud  `yaml:"identity"`
	CAFile   string `yaml:"caFile"`
	CertFile string `yaml:"certFile"`
	KeyFile  string `yaml:"keyFile"`
	// PlainHTTP allows a registry without TLS. A registry on loopback is allowed that anyway.
	PlainHTTP        bool   `yaml:"plainHTTP"`
	SSHKeyFile       string `yaml:"sshKeyFile"`
	SSHKeyPassphrase Secret `yaml:"sshKeyPassphrase"`
	KnownHostsFile   string `yaml:"knownHostsFile"`
}

// HasLogin reports whether the credential has a user name, a password or a token.
func (c Credential) HasLogin() bool { return c.Username != "" || c.Password.IsSet() || c.Token.IsSet() }

func (c Credential) validate() error {
	parsed, err := weburl.Parse(c.URL)
	if err != nil || parsed.Host == "" {
		return errors.New("a credential needs a url such as https://charts.example, " +
			"oci://registry.example or ssh://git.example")
	}
	if c.Token.IsSet() && c.Password.IsSet() {
		return errors.New("a credential takes a password or a token, not both")
	}
	if c.Identity != "" {
		if c.HasLogin() || c.PlainHTTP {
			return errors.New("a credential with an identity takes no username, password, token or plainHTTP")
		}
		if parsed.Scheme != "oci" || CloudOf(parsed.Host) != c.Identity {
			return fmt.Errorf("identity: %s is only for that cloud's own registries, such as oci://%s",
				c.Identity, exampleRegistries[c.Identity])
		}
	}
	if (c.CertFile == "") != (c.KeyFile == "") {
		return errors.New("a client certificate needs both certFile and keyFile")
	}
	return nil
}

// CredentialFor returns the credential with the longest URL that covers target, or the zero value.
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

package config

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// API says who may call the gRPC APIs and see the dashboard.
type API struct {
	TLS     strictyaml.At[TLS]      `yaml:"tls"`
	Tokens  []strictyaml.At[Token]  `yaml:"tokens"`
	Clients []strictyaml.At[Client] `yaml:"clients"`
	// MetricsToken is good for /metrics alone.
	MetricsToken Secret `yaml:"metricsToken"`
	// Timeout ends a call that has no earlier deadline, unless it is a watch.
	Timeout Duration `yaml:"timeout"`
}

// TLS is for every port that a service opens.
type TLS struct {
	CertFile string `yaml:"certFile"`
	KeyFile  string `yaml:"keyFile"`
	// ClientCAFile has signed the clients' certificates.
	ClientCAFile string `yaml:"clientCAFile"`
	// RequireClientCertificate keeps a token alone from being enough.
	RequireClientCertificate bool `yaml:"requireClientCertificate"`
	// CAFile has signed those of the notifier's siblings.
	CAFile string `yaml:"caFile"`
}

// Role is what a caller may do.
type Role string

// The roles. Each may do all that those before it may.
const (
	Viewer Role = "viewer"
	Admin  Role = "admin"
	// Relay is the notifier's, which is trusted to say whose call it is passing on.
	Relay Role = "notifier"
)

// UnmarshalText checks the role.
func (r *Role) UnmarshalText(written []byte) error { return choose(r, written, Viewer, Admin, Relay) }

// Token is a bearer token.
type Token struct {
	// Name is what its controls are recorded under.
	Name  string `yaml:"name"`
	Role  Role   `yaml:"role"`
	Token Secret `yaml:"token"`
}

// Client gives a role to certificates.
type Client struct {
	// Name is a glob for the common name, or for a DNS, email or URI name.
	Name string `yaml:"name"`
	Role Role   `yaml:"role"`
}

func (a API) check(fail func(line int, message string)) {
	switch tls := a.TLS.Value; {
	case (tls.CertFile == "") != (tls.KeyFile == "") || tls.CertFile == "" && tls != TLS{}:
		fail(a.TLS.Line, "tls needs certFile and keyFile")
	case tls.RequireClientCertificate && tls.ClientCAFile == "":
		fail(a.TLS.Line, "requireClientCertificate needs clientCAFile")
	case tls.ClientCAFile != "" && !tls.RequireClientCertificate && len(a.Clients) == 0:
		fail(a.TLS.Line, `clientCAFile gives nobody a role; add clients, such as {name: "*", role: viewer}`)
	}
	for _, token := range a.Tokens {
		if t := token.Value; t.Name == "" || t.Role == "" || !t.Token.IsSet() {
			fail(token.Line, "a token needs its name, its role and the token")
		}
	}
	for _, client := range a.Clients {
		if _, err := path.Match(client.Value.Name, ""); err != nil || client.Value.Name == "" || client.Value.Role == "" {
			fail(client.Line, "a client needs its role, and a name or a glob for it")
		} else if a.TLS.Value.ClientCAFile == "" {
			fail(client.Line, "clients needs tls.clientCAFile")
		}
	}
}

// Dashboard is for links to it.
type Dashboard struct {
	URL WebAddress `yaml:"url"`
}

// WebAddress is an HTTP URL with no slash at its end.
type WebAddress string

// UnmarshalText checks the URL.
func (a *WebAddress) UnmarshalText(written []byte) error {
	parsed, err := weburl.Parse(string(written))
	switch {
	case err != nil:
		return err
	case parsed.User != nil:
		return errors.New("it cannot hold a login")
	case parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http":
		return fmt.Errorf("%q is not a URL such as https://pawl.example", redact.URL(string(written)))
	}
	*a = WebAddress(strings.TrimSuffix(parsed.String(), "/"))
	return nil
}

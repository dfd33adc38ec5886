package config

import (
	"errors"
	"path"

	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// API configures who may call the gRPC APIs and see the dashboard.
type API struct {
	TLS     strictyaml.At[TLS]      `yaml:"tls"`
	Tokens  []strictyaml.At[Token]  `yaml:"tokens"`
	Clients []strictyaml.At[Client] `yaml:"clients"`
	// MetricsToken gives access to /metrics and to nothing else.
	MetricsToken Secret `yaml:"metricsToken"`
	// Timeout limits every call that has no earlier deadline, except watches.
	Timeout Duration `yaml:"timeout"`
}

// TLS applies to every port that a service opens.
type TLS struct {
	CertFile string `yaml:"certFile"`
	KeyFile  string `yaml:"keyFile"`
	// ClientCAFile holds the CA that signs client certificates.
	ClientCAFile string `yaml:"clientCAFile"`
	// RequireClientCertificate refuses callers that have a token but no certificate.
	RequireClientCertificate bool `yaml:"requireClientCertificate"`
	// CAFile holds the CA with which the notifier verifies the other three services.
	CAFile string `yaml:"caFile"`
}

// Role determines what a caller may do.
type Role string

// The roles. Each role includes the rights of the roles before it.
const (
	Viewer Role = "viewer"
	Admin  Role = "admin"
	// Relay is the notifier's role. A relay is trusted to name the caller whose call it forwards.
	Relay Role = "notifier"
)

// UnmarshalText accepts only a known role.
func (r *Role) UnmarshalText(written []byte) error {
	return parseChoice(r, written, Viewer, Admin, Relay)
}

// Token gives a role to callers that present a bearer token.
type Token struct {
	// Name is recorded as the author of the controls that are made with this token.
	Name  string `yaml:"name"`
	Role  Role   `yaml:"role"`
	Token Secret `yaml:"token"`
}

// Client gives a role to callers that present a client certificate.
type Client struct {
	// Name is a glob for the certificate's common name, or for one of its DNS, email or URI names.
	Name string `yaml:"name"`
	Role Role   `yaml:"role"`
}

func (a API) validate(errs *lineErrors) {
	errs.add(a.TLS.Line, a.validateTLS())
	for _, token := range a.Tokens {
		errs.add(token.Line, token.Value.validate())
	}
	for _, client := range a.Clients {
		errs.add(client.Line, client.Value.validate(a.TLS.Value))
	}
}

func (a API) validateTLS() error {
	tls := a.TLS.Value
	switch {
	case tls == TLS{}:
		return nil
	case tls.CertFile == "" || tls.KeyFile == "":
		return errors.New("tls needs certFile and keyFile")
	case tls.RequireClientCertificate && tls.ClientCAFile == "":
		return errors.New("requireClientCertificate needs clientCAFile")
	case tls.ClientCAFile != "" && !tls.RequireClientCertificate && len(a.Clients) == 0:
		return errors.New("clientCAFile is set, but no certificate has a role; " +
			`add an entry to api.clients, such as {name: "*", role: viewer}`)
	}
	return nil
}

func (t Token) validate() error {
	if t.Name == "" || t.Role == "" || !t.Token.IsSet() {
		return errors.New("a token needs all of the keys name, role and token")
	}
	return nil
}

func (c Client) validate(tls TLS) error {
	_, globErr := path.Match(c.Name, "")
	switch {
	case globErr != nil || c.Name == "" || c.Role == "":
		return errors.New("a client needs a role and a name; the name may be a glob")
	case tls.ClientCAFile == "":
		return errors.New("clients needs tls.clientCAFile")
	}
	return nil
}

// Package auth authenticates and authorizes the callers of a process's gRPC and HTTP ports.
//
// If the configuration has a credential (a token or a client CA), every call needs a token or a client certificate,
// which gives the caller a role. If it has none, anyone who can reach the port may read, and calls with side effects
// need a token that the process generates and publishes to the other programs of the same user.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// minTokenLength makes tokens too long to guess, as there is no limit on failed attempts.
const minTokenLength = 16

// Options configures New.
type Options struct {
	// IsUserFacing is true for the notifier, which users call. The other services are called by the notifier.
	IsUserFacing bool
	// AllowUnauthenticated allows listening beyond loopback with no credential configured.
	AllowUnauthenticated bool
	// TokenFile, if set, gets a copy of the generated token, for programs that cannot look the token up.
	TokenFile string
	Log       *slog.Logger
}

// Authorizer controls access to one process's ports. It reads tokens and certificates at each use, so they
// can be rotated.
type Authorizer struct {
	config  *config.Config
	options Options
	// tokens are the configured tokens that this process accepts.
	tokens []config.Token
	// generatedToken is what calls with side effects need when the configuration has no credential.
	generatedToken string
}

// New returns an authorizer for a configuration. No token or certificate is read before Listen.
func New(settings *config.Config, options Options) *Authorizer {
	var tokens []config.Token
	for _, token := range settings.API.Tokens {
		tokens = append(tokens, token.Value)
	}
	if token := settings.Services.Token; token.IsSet() && !options.IsUserFacing {
		tokens = append(tokens, config.Token{Name: "notifier", Role: config.Relay, Token: token})
	}
	if token := settings.API.MetricsToken; token.IsSet() {
		tokens = append(tokens, config.Token{Name: "metricsToken", Role: scraper, Token: token})
	}
	return &Authorizer{config: settings, options: options, tokens: tokens, generatedToken: rand.Text()}
}

// Listen opens a port. It refuses if anyone on another machine could read from the port, or if the configured tokens
// or certificate are unusable.
func (a *Authorizer) Listen(ctx context.Context, address string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address such as 127.0.0.1:7420", address)
	}
	if err := a.checkTokens(); err != nil {
		return nil, err
	}
	if a.servesTLS() {
		if _, err := a.loadTLS(nil); err != nil {
			return nil, err
		}
	}
	isExposed := !grpcclient.IsLoopback(host)
	if isExposed && !a.hasCredentials() && !a.options.AllowUnauthenticated {
		return nil, fmt.Errorf("%s can be reached from other machines, and anyone there could read from it; "+
			"configure api.tokens or api.tls.clientCAFile, use 127.0.0.1, or pass --allow-unauthenticated", address)
	}
	if isExposed && a.hasCredentials() && !a.servesTLS() {
		a.options.Log.Warn("tokens will travel in the clear, unless something in front adds TLS; see api.tls",
			"address", address)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

// hasCredentials reports whether the configuration has a token or a client CA. Every call must then authenticate.
func (a *Authorizer) hasCredentials() bool {
	return len(a.tokens) > 0 || a.tlsSettings().ClientCAFile != ""
}

func (a *Authorizer) tlsSettings() config.TLS { return a.config.API.TLS.Value }

func (a *Authorizer) servesTLS() bool { return a.tlsSettings().CertFile != "" }

// checkTokens refuses tokens that are too short or repeated. A token that cannot be read is only logged, as long as
// another token can be read, because all four services may share one configuration file but not all of its secrets.
func (a *Authorizer) checkTokens() error {
	var readErrs []error
	nameByValue := map[string]string{}
	for _, token := range a.tokens {
		value, err := token.Token.Read()
		switch {
		case err != nil:
			readErrs = append(readErrs, fmt.Errorf("the token %s: %w", token.Name, err))
		case len(value) < minTokenLength:
			return fmt.Errorf("the token %s has fewer than %d characters; make one with: openssl rand -hex 24",
				token.Name, minTokenLength)
		case nameByValue[value] != "":
			return fmt.Errorf("the tokens %s and %s are the same", nameByValue[value], token.Name)
		default:
			nameByValue[value] = token.Name
		}
	}
	if len(nameByValue) == 0 {
		return errors.Join(readErrs...)
	}
	for _, err := range readErrs {
		a.options.Log.Warn("a token will not be accepted", "error", err)
	}
	return nil
}

// serverTLS returns a TLS configuration that loads the certificate files again for each connection.
// protocols are the application protocols to offer.
func (a *Authorizer) serverTLS(protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return a.loadTLS(protocols) },
	}
}

// loadTLS reads the certificate files. The handshake never requires a client certificate, because probes and webhooks
// have none. Where a certificate is required, authenticate checks for it.
func (a *Authorizer) loadTLS(protocols []string) (*tls.Config, error) {
	settings := a.tlsSettings()
	certificate, err := grpcclient.LoadCertificate(settings.CertFile, settings.KeyFile)
	if err != nil {
		return nil, err
	}
	clientCAs, err := grpcclient.LoadCertPool(settings.ClientCAFile)
	if err != nil {
		return nil, err
	}
	loaded := &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{*certificate},
		NextProtos:   protocols,
		ClientCAs:    clientCAs,
	}
	if clientCAs != nil {
		loaded.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return loaded, nil
}

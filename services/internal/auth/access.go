// Package auth decides who may use a service's ports.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// minToken stands in for a limit on guesses.
const minToken = 16

// Gate guards one process's ports. It reads tokens and certificates at each use, so they can be rotated.
type Gate struct {
	config *config.Config
	tokens []config.Token
	log    *slog.Logger
	// allowsAnyone lets it listen beyond loopback with no authentication.
	allowsAnyone bool
	isFront      bool
	// generatedToken is what calls with side effects need when the configuration has no credential.
	generatedToken string
	tokenFile      string
}

// Options says what a gate is for.
type Options struct {
	// IsFront is true for the notifier, which people call. The others are called by it.
	IsFront              bool
	AllowUnauthenticated bool
	// TokenFile, if set, gets a copy of the generated token, for programs that cannot look it up.
	TokenFile string
	Log       *slog.Logger
}

// New returns a gate. Nothing is read until it listens.
func New(settings *config.Config, options Options) *Gate {
	g := &Gate{
		config: settings, log: options.Log, allowsAnyone: options.AllowUnauthenticated,
		isFront: options.IsFront, generatedToken: rand.Text(), tokenFile: options.TokenFile,
	}
	g.tokens = lists.Map(settings.API.Tokens, func(entry strictyaml.At[config.Token]) config.Token { return entry.Value })
	if !options.IsFront && settings.Services.Token.IsSet() {
		g.tokens = append(g.tokens, config.Token{Name: "notifier", Role: config.Relay, Token: settings.Services.Token})
	}
	if token := settings.API.MetricsToken; token.IsSet() {
		g.tokens = append(g.tokens, config.Token{Name: "metricsToken", Role: scraper, Token: token})
	}
	return g
}

func (g *Gate) tls() config.TLS { return g.config.API.TLS.Value }

// authenticates reports whether the configuration has a credential. Every call then needs one.
func (g *Gate) authenticates() bool { return len(g.tokens) > 0 || g.tls().ClientCAFile != "" }

// Listen opens a port, unless it would let strangers in or nobody at all.
func (g *Gate) Listen(ctx context.Context, address string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address such as 127.0.0.1:7420", address)
	}
	if err := g.checkSecrets(); err != nil {
		return nil, err
	}
	switch isLocal := grpcclient.IsLoopback(host); {
	case !isLocal && !g.authenticates() && !g.allowsAnyone:
		return nil, fmt.Errorf("%s can be reached from other machines, and anyone there could read from it; "+
			"configure api.tokens or api.tls.clientCAFile, use 127.0.0.1, or pass --allow-unauthenticated", address)
	case !isLocal && g.authenticates() && g.tls().CertFile == "":
		g.log.Warn("tokens will travel in the clear, unless something in front adds TLS; see api.tls", "address", address)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

// checkSecrets lets a token be out of reach as long as another is not, since one file may serve all four services.
func (g *Gate) checkSecrets() error {
	var faults []error
	seen := map[string]string{}
	for _, token := range g.tokens {
		switch value, err := token.Token.Read(); {
		case err != nil:
			faults = append(faults, fmt.Errorf("the token %s: %w", token.Name, err))
		case len(value) < minToken:
			return fmt.Errorf("the token %s has fewer than %d characters; make one with: openssl rand -hex 24", token.Name, minToken)
		case seen[value] != "":
			return fmt.Errorf("the tokens %s and %s are the same", seen[value], token.Name)
		default:
			seen[value] = token.Name
		}
	}
	if len(faults) > 0 && len(seen) == 0 {
		return errors.Join(faults...)
	}
	for _, fault := range faults {
		g.log.Warn("a token will not be accepted", "error", fault)
	}
	if g.tls().CertFile == "" {
		return nil
	}
	_, err := g.loadTLS(nil)
	return err
}

// serverTLS returns nil if there is to be none.
func (g *Gate) serverTLS(protocols ...string) *tls.Config {
	if g.tls().CertFile == "" {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return g.loadTLS(protocols) }}
}

// loadTLS lets a caller in with no certificate, as probes and webhooks have none. It is identify that may insist on one.
func (g *Gate) loadTLS(protocols []string) (*tls.Config, error) {
	certificate, err := grpcclient.Certificate(g.tls().CertFile, g.tls().KeyFile)
	if err != nil {
		return nil, err
	}
	loaded := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*certificate}, NextProtos: protocols}
	loaded.ClientCAs, err = grpcclient.Pool(g.tls().ClientCAFile)
	if loaded.ClientCAs != nil {
		loaded.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return loaded, err
}

// Caller is who has made a call. Its name is empty if the configuration has no credential.
type Caller struct {
	Name string
	Role config.Role
}

// scraper may read the metrics and nothing else. It is the role of api.metricsToken.
const scraper config.Role = "scraper"

var ranks = []config.Role{scraper, config.Viewer, config.Admin, config.Relay}

func (c Caller) may(role config.Role) bool {
	return slices.Index(ranks, c.Role) >= slices.Index(ranks, role)
}

// identify goes by the token if there is one, even a wrong one, and otherwise by the certificate.
func (g *Gate) identify(token string, state *tls.ConnectionState) (Caller, error) {
	var leaf *x509.Certificate
	if state != nil && len(state.VerifiedChains) > 0 {
		leaf = state.VerifiedChains[0][0]
	}
	switch {
	case !g.authenticates():
		return g.byGeneratedToken(token), nil
	case leaf == nil && g.tls().RequireClientCertificate:
		return Caller{}, errors.New("a client certificate is needed")
	case token != "":
		return g.byToken(token)
	case leaf != nil:
		return g.byCertificate(leaf)
	case len(g.tokens) == 0:
		return Caller{}, errors.New("a client certificate is needed")
	}
	return Caller{}, errors.New("a token is needed")
}

func (g *Gate) byToken(given string) (Caller, error) {
	hash := sha256.Sum256([]byte(given))
	for _, token := range g.tokens {
		value, err := token.Token.Read()
		if own := sha256.Sum256([]byte(value)); err == nil && len(value) >= minToken && subtle.ConstantTimeCompare(own[:], hash[:]) == 1 {
			return Caller{token.Name, token.Role}, nil
		}
	}
	return Caller{}, errors.New("the token is not valid")
}

func (g *Gate) byCertificate(leaf *x509.Certificate) (Caller, error) {
	names := slices.Concat([]string{leaf.Subject.CommonName}, leaf.DNSNames, leaf.EmailAddresses, lists.Map(leaf.URIs, (*url.URL).String))
	for _, client := range g.config.API.Clients {
		for _, name := range names {
			if fits, _ := path.Match(client.Value.Name, name); name != "" && (fits || client.Value.Name == "*") {
				return Caller{name, client.Value.Role}, nil
			}
		}
	}
	return Caller{}, errors.New("the certificate has no role in api.clients, and there is no token")
}

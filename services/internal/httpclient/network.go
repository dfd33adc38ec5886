// Package httpclient makes HTTP clients that trust the configured CAs, use the
// configured proxy, give up on a silent server, keep credentials to one origin, and
// stay away from hosts that are not allowed.
package httpclient

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const maxRedirects = 10

// Network makes the connections of one service.
type Network struct {
	settings config.Network
	pools    *pools
	// isForSources keeps it to the allowed hosts.
	isForSources bool
}

// New returns a network with those settings.
func New(settings config.Network) *Network {
	return &Network{settings: settings, pools: &pools{byFiles: map[tlsFiles]pool{}}}
}

// ForSources returns the network for addresses that come from manifests and indexes, and not from the operator.
func (n *Network) ForSources() *Network {
	return &Network{settings: n.settings, pools: n.pools, isForSources: true}
}

// Close drops idle connections.
func (n *Network) Close() { n.pools.close() }

// Transport sends requests on behalf of one URL.
type Transport struct {
	network    *Network
	origin     string
	credential config.Credential
	// Silence is how long the server may send nothing.
	Silence time.Duration
}

// Transport returns one that presents credential to home's origin, and to no other.
// The check is made for each request, so it holds across redirects.
func (n *Network) Transport(home *url.URL, credential config.Credential) *Transport {
	return &Transport{network: n, origin: weburl.Origin(home), credential: credential, Silence: n.settings.Timeout.Std()}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.network.Check(request.URL); err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", buildinfo.UserAgent())
	}
	files := tlsFiles{ca: t.credential.CAFile}
	if weburl.Origin(request.URL) == t.origin {
		files.cert = t.credential.CertFile
		files.key = t.credential.KeyFile
		if err := Authorize(request, t.credential); err != nil {
			return nil, err
		}
	}
	pool, err := t.network.pool(files)
	if err != nil {
		return nil, err
	}
	response, err := telemetry.Send(request, func() (*http.Response, error) { return roundTripUnlessSilent(pool, request, t.Silence) })
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = fmt.Errorf("%w (name the CA as caFile in the configuration, or in SSL_CERT_FILE)", err)
	}
	return response, err
}

// Authorize sets the request's Authorization header, if credential has a login.
func Authorize(request *http.Request, credential config.Credential) error {
	if credential.Token.IsSet() {
		token, err := credential.Token.Read()
		request.Header.Set("Authorization", "Bearer "+token)
		return err
	}
	if !credential.HasLogin() {
		return nil
	}
	password, err := credential.Password.Read()
	request.SetBasicAuth(credential.Username, password)
	return err
}

// Client wraps a transport with Pawl's rules for redirects.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		switch {
		case len(via) >= maxRedirects:
			return errors.New("too many redirects")
		case next.URL.Scheme != "https" && via[len(via)-1].URL.Scheme == "https":
			return fmt.Errorf("refusing a redirect from HTTPS to %s", weburl.Display(next.URL))
		case weburl.Origin(next.URL) != weburl.Origin(via[0].URL):
			// Go would keep these for another port or a subdomain. A query in Referer may be a token.
			next.Header.Del("Authorization")
			next.Header.Del("Referer")
			if next.Body != nil {
				return fmt.Errorf("refusing to send the request's body on to %s", weburl.Origin(next.URL))
			}
		}
		return nil
	}}
}

// Proxy returns the one that a request goes through, or nil.
func (n *Network) Proxy(request *http.Request) (*url.URL, error) {
	// Such an address would mean another machine to the proxy.
	if isLinkLocalHost(request.URL.Hostname()) {
		return nil, nil
	}
	settings := httpproxy.FromEnvironment()
	if n.settings.Proxy.IsSet() {
		address, err := n.settings.Proxy.Read()
		if err != nil {
			return nil, err
		}
		settings.HTTPProxy = address
		settings.HTTPSProxy = address
	}
	settings.NoProxy = strings.Join(append([]string{settings.NoProxy}, n.settings.NoProxy...), ",")
	proxy, err := settings.ProxyFunc()(request.URL)
	if proxy != nil && redact.MayHideLogin(proxy) {
		return nil, errors.New("the proxy's URL is invalid; " + weburl.EscapingAdvice)
	}
	return proxy, err
}

// Package outbound makes HTTP clients that trust the configured CAs, use the
// configured proxy, give up on a silent server, and keep credentials to one origin.
package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const maxRedirects = 10

// Network holds the connection pools of one service.
type Network struct {
	settings config.Network

	mutex sync.Mutex
	pools map[tlsFiles]*http.Transport
}

type tlsFiles struct{ ca, cert, key string }

// New returns a network with those settings.
func New(settings config.Network) *Network {
	return &Network{settings: settings, pools: map[tlsFiles]*http.Transport{}}
}

// Close drops idle connections.
func (n *Network) Close() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, pool := range n.pools {
		pool.CloseIdleConnections()
	}
}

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
	request = request.Clone(request.Context())
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", buildinfo.UserAgent())
	}
	files := tlsFiles{ca: t.credential.CAFile}
	if weburl.Origin(request.URL) == t.origin {
		files.cert, files.key = t.credential.CertFile, t.credential.KeyFile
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

func (n *Network) pool(files tlsFiles) (*http.Transport, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if pool := n.pools[files]; pool != nil {
		return pool, nil
	}
	tlsConfig, err := n.tlsConfig(files)
	if err != nil {
		return nil, err
	}
	pool := &http.Transport{
		Proxy: n.proxy, TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: 8, IdleConnTimeout: 90 * time.Second,
		// Otherwise a dead HTTP/2 connection would be used for every later request.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
	}
	n.pools[files] = pool
	return pool, nil
}

func (n *Network) tlsConfig(files tlsFiles) (*tls.Config, error) {
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	for _, file := range []string{n.settings.CAFile, files.ca} {
		if file == "" {
			continue
		}
		if tlsConfig.RootCAs == nil {
			var err error
			if tlsConfig.RootCAs, err = x509.SystemCertPool(); err != nil {
				tlsConfig.RootCAs = x509.NewCertPool()
			}
		}
		pem, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("reading a CA: %w", err)
		}
		if !tlsConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", file)
		}
	}
	if files.cert != "" {
		tlsConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(files.cert, files.key)
			return &certificate, err
		}
	}
	return tlsConfig, nil
}

func (n *Network) proxy(request *http.Request) (*url.URL, error) {
	settings := httpproxy.FromEnvironment()
	if n.settings.Proxy.IsSet() {
		address, err := n.settings.Proxy.Read()
		if err != nil {
			return nil, err
		}
		settings.HTTPProxy, settings.HTTPSProxy = address, address
	}
	settings.NoProxy = strings.Join(append([]string{settings.NoProxy}, n.settings.NoProxy...), ",")
	return settings.ProxyFunc()(request.URL)
}

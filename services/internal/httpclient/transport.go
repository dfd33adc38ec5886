package httpclient

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const maxRedirects = 10

// Transport is an http.RoundTripper that holds the credential for one origin.
type Transport struct {
	// IdleTimeout is how long the server may send nothing before a request fails.
	IdleTimeout time.Duration

	network    *Network
	origin     string
	credential config.Credential
}

// Transport returns a transport that presents credential to the origin of base, and to no other origin.
// The origin is checked for each request, so that also holds after a redirect.
func (n *Network) Transport(base *url.URL, credential config.Credential) *Transport {
	return &Transport{
		IdleTimeout: n.settings.Timeout.Std(),
		network:     n,
		origin:      weburl.Origin(base),
		credential:  credential,
	}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.network.CheckHost(request.URL); err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", buildinfo.UserAgent())
	}
	paths := tlsFiles{networkCA: t.network.settings.CAFile, credentialCA: t.credential.CAFile}
	if weburl.Origin(request.URL) == t.origin {
		paths.cert = t.credential.CertFile
		paths.key = t.credential.KeyFile
		if err := setAuthorization(request, t.credential); err != nil {
			return nil, err
		}
	}
	pooled, err := t.network.pooledTransport(paths)
	if err != nil {
		return nil, err
	}
	response, err := telemetry.TraceRequest(request, func() (*http.Response, error) {
		return roundTripWithIdleTimeout(pooled, request, t.IdleTimeout)
	})
	if _, isUntrusted := errors.AsType[x509.UnknownAuthorityError](err); isUntrusted {
		err = fmt.Errorf("%w (name the CA as caFile in the configuration, or in SSL_CERT_FILE)", err)
	}
	return response, err
}

// setAuthorization sets the request's Authorization header, if credential has a token or a login.
func setAuthorization(request *http.Request, credential config.Credential) error {
	switch {
	case credential.Token.IsSet():
		token, err := credential.Token.Read()
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	case credential.HasLogin():
		password, err := credential.Password.Read()
		if err != nil {
			return err
		}
		request.SetBasicAuth(credential.Username, password)
	}
	return nil
}

// Client returns a client that uses transport, and follows Pawl's rules for redirects.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
}

// checkRedirect refuses a redirect from HTTPS to HTTP, and keeps credentials and bodies from reaching another origin.
// via holds the earlier requests, oldest first.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	previous := via[len(via)-1]
	if previous.URL.Scheme == "https" && next.URL.Scheme != "https" {
		return fmt.Errorf("refusing a redirect from HTTPS to %s", weburl.Display(next.URL))
	}
	if weburl.Origin(next.URL) == weburl.Origin(via[0].URL) {
		return nil
	}
	// net/http would keep these headers for another port or a subdomain. The query in Referer may hold a token.
	next.Header.Del("Authorization")
	next.Header.Del("Referer")
	if next.Body != nil {
		return fmt.Errorf("refusing to send the request's body on to %s", weburl.Origin(next.URL))
	}
	return nil
}

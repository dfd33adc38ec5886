package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

var bearerChallenge = regexp.MustCompile(`(?i)(?:^|,)\s*(Bearer\s.*)`)

// findBearerChallenge returns the text of WWW-Authenticate headers from their Bearer challenge on, or "". A proxy may
// have joined several challenges into one header.
func findBearerChallenge(headers []string) string {
	for _, header := range headers {
		if match := bearerChallenge.FindStringSubmatch(header); match != nil {
			return match[1]
		}
	}
	return ""
}

// receivedChallenge is an http.RoundTripper that replies with a challenge which the registry has already sent.
// transport.Ping reads it without a further request, and so sees the scope that the refused request needs.
type receivedChallenge string

func (c receivedChallenge) RoundTrip(*http.Request) (*http.Response, error) {
	header := http.Header{}
	header.Set("WWW-Authenticate", string(c))
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody}, nil
}

// fetchToken gets a token from the token service that a Bearer challenge names.
func (r *registryClient) fetchToken(ctx context.Context, bearer string, login *authn.AuthConfig) (string, error) {
	challenge, err := transport.Ping(ctx, r.repository.Registry, receivedChallenge(bearer))
	if err != nil {
		return "", err
	}
	// The token service may use plain HTTP only if the registry does.
	challenge.Insecure = r.base.Scheme == "http"
	realm, err := url.Parse(challenge.Parameters["realm"])
	if err != nil || (realm.Scheme != "https" && realm.Scheme != r.base.Scheme) {
		written := redact.URL(challenge.Parameters["realm"])
		return "", fmt.Errorf("the registry's token service, %q, is not an HTTPS URL", written)
	}
	// Exchange accepts a private address only on the host and port that it is given. A company's registry may have its
	// token service on another port, so Pawl's own rules for hosts decide, as they do for every other request.
	tokenHost, err := name.NewRegistry(realm.Host)
	if err != nil {
		return "", fmt.Errorf("the registry's token service, %s, has an invalid host", weburl.Display(realm))
	}
	// The challenge's scope is preferred, because Azure needs different scopes for listing and for pulling.
	scopes := strings.Fields(cmp.Or(challenge.Parameters["scope"], r.repository.Scope(transport.PullScope)))
	service := &tokenService{registry: r}
	token, err := transport.Exchange(ctx, tokenHost, authenticator(login), service, scopes, challenge)
	if service.err != nil {
		return "", service.err
	}
	if err != nil {
		// err is left out, because it may quote the whole reply.
		return "", fmt.Errorf("%s gave no token in a JSON reply of at most 64 KiB", weburl.Display(realm))
	}
	return cmp.Or(token.Token, token.AccessToken), nil
}

// authenticator encodes the login in advance, because go-containerregistry drops a password without a username.
func authenticator(login *authn.AuthConfig) authn.Authenticator {
	return authn.FromConfig(authn.AuthConfig{
		Auth:          strings.TrimPrefix(basicAuthorization(login), "Basic "),
		IdentityToken: login.IdentityToken,
	})
}

// tokenService is the http.RoundTripper for a request for a token. It follows redirects itself, so that Pawl's rules
// apply to them as well as its rate limits and its list of allowed hosts.
type tokenService struct {
	registry *registryClient
	// err says why the request failed, if it did.
	err error
}

func (s *tokenService) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.registry.httpClient().Do(request)
	if err != nil {
		s.err = fmt.Errorf("getting a token: %w", weburl.Cause(err))
		return nil, s.err
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer drainAndClose(response)
	// The error loses its type, because a token service's 404 says nothing about the requested version.
	refusal := errors.New(responseError(response, request.URL, s.registry.hasLogin).Error())
	s.err = errors.Join(refusal, s.registry.loginErr)
	return nil, s.err
}

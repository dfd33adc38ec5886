package fetch

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// request returns a response with status 200, or an error. If the registry sends an authentication challenge,
// request answers it once. If the registry does not implement HEAD, request sends GET instead.
func (r *registryClient) request(ctx context.Context, method, reference, accept string) (*http.Response, error) {
	response, err := r.sendAuthorized(ctx, method, reference, accept)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer drainAndClose(response)
	isUnimplemented := response.StatusCode == http.StatusMethodNotAllowed ||
		response.StatusCode == http.StatusNotImplemented
	if method == http.MethodHead && isUnimplemented {
		return r.request(ctx, http.MethodGet, reference, accept)
	}
	return nil, r.refusal(response)
}

// refusal describes a response of the registry whose status is not 200.
func (r *registryClient) refusal(response *http.Response) error {
	return errors.Join(responseError(response, r.base, r.hasLogin), r.loginErr)
}

// sendAuthorized sends a request, and sends it once more if the registry replies with an authentication challenge.
func (r *registryClient) sendAuthorized(ctx context.Context, method, reference, accept string) (*http.Response, error) {
	response, err := r.sendWithCachedAuthorization(ctx, method, reference, accept)
	if err != nil {
		return nil, err
	}
	// A challenge that follows a redirect to another origin is not the registry's, and gets no credential.
	isFromRegistry := weburl.Origin(response.Request.URL) == weburl.Origin(r.base)
	if response.StatusCode != http.StatusUnauthorized || !isFromRegistry {
		return response, nil
	}
	drainAndClose(response)
	authorization, err := r.answerChallenge(ctx, response.Header.Values("WWW-Authenticate"))
	if err != nil {
		return nil, err
	}
	r.fetcher.authorizations.put(r.repository.Name(), authorization)
	return r.send(ctx, method, reference, accept, authorization)
}

// sendWithCachedAuthorization sends a request with the repository's last Authorization header, if there is any. The
// first request to a registry on loopback falls back to plain HTTP.
func (r *registryClient) sendWithCachedAuthorization(
	ctx context.Context, method, reference, accept string,
) (*http.Response, error) {
	authorization := r.fetcher.authorizations.get(r.repository.Name())
	response, err := r.send(ctx, method, reference, accept, authorization)
	if r.mayBePlainHTTP && isNotTLS(err) {
		r.base.Scheme = "http"
		response, err = r.send(ctx, method, reference, accept, authorization)
	}
	r.mayBePlainHTTP = false
	// ECR answers an expired login with 403, which carries no challenge. A request without the login gets one.
	if err == nil && response.StatusCode == http.StatusForbidden && authorization != "" {
		drainAndClose(response)
		return r.send(ctx, method, reference, accept, "")
	}
	return response, err
}

func isNotTLS(err error) bool {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS || errors.Is(err, http.ErrSchemeMismatch)
}

// send makes one request. reference is a URL, which may be relative. authorization goes only to the registry's origin.
func (r *registryClient) send(
	ctx context.Context, method, reference, accept, authorization string,
) (*http.Response, error) {
	target, err := r.base.Parse(reference)
	if err != nil {
		return nil, weburl.Cause(err)
	}
	header := http.Header{"Accept": {accept}}
	if authorization != "" && weburl.Origin(target) == weburl.Origin(r.base) {
		header.Set("Authorization", authorization)
	}
	return send(ctx, r.httpClient(), method, target, header)
}

// httpClient returns a client with only the credential's TLS settings. A registry gets a login only when it asks.
func (r *registryClient) httpClient() *http.Client {
	tlsOnly := config.Credential{
		CAFile:   r.credential.CAFile,
		CertFile: r.credential.CertFile,
		KeyFile:  r.credential.KeyFile,
	}
	return r.fetcher.newHTTPClient(r.base, tlsOnly)
}

// answerChallenge returns the Authorization header that answers a registry's WWW-Authenticate headers. It prefers a
// Bearer challenge to any other.
func (r *registryClient) answerChallenge(ctx context.Context, challenges []string) (string, error) {
	login, err := r.findLogin(ctx)
	if err != nil {
		// Carry on anonymously, so that a broken credential helper does not break public repositories too.
		login = &authn.AuthConfig{}
		r.loginErr = err
	}
	r.hasLogin = *login != authn.AuthConfig{}
	bearer := findBearerChallenge(challenges)
	switch {
	case login.RegistryToken != "":
		return "Bearer " + login.RegistryToken, nil
	case bearer == "":
		return basicAuthorization(login), nil
	}
	token, err := r.fetchToken(ctx, bearer, login)
	if err != nil {
		return "", err
	}
	return "Bearer " + token, nil
}

// basicAuthorization returns the Authorization header for a username and password, or "" if the login has neither.
func basicAuthorization(login *authn.AuthConfig) string {
	if login.Username == "" && login.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password))
}

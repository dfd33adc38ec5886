package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

var challengeParameter = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^,\s]*))`)

// request returns a response with status 200, or an error. If the registry sends an authentication challenge,
// request answers it once.
func (r *registryClient) request(ctx context.Context, method, reference, accept string) (*http.Response, error) {
	response, err := r.sendWithCachedAuthorization(ctx, method, reference, accept)
	if err != nil {
		return nil, err
	}
	// A challenge that follows a redirect to another origin is not the registry's, and gets no credential.
	isFromRegistry := weburl.Origin(response.Request.URL) == weburl.Origin(r.base)
	if response.StatusCode == http.StatusUnauthorized && isFromRegistry {
		drainAndClose(response)
		authorization, err := r.answerChallenge(ctx, response.Header.Get("WWW-Authenticate"))
		if err != nil {
			return nil, err
		}
		r.fetcher.authorizations.put(r.repository.Name(), authorization)
		response, err = r.send(ctx, method, reference, accept, authorization)
		if err != nil {
			return nil, err
		}
	}
	if response.StatusCode != http.StatusOK {
		defer drainAndClose(response)
		return nil, errors.Join(responseError(response, r.base, r.hasLogin), r.loginErr)
	}
	return response, nil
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

// answerChallenge returns the Authorization header that a challenge asks for.
func (r *registryClient) answerChallenge(ctx context.Context, challenge string) (string, error) {
	login, err := r.findLogin(ctx)
	if err != nil {
		// Carry on anonymously, so that a broken credential helper does not break public repositories too.
		login = &authn.AuthConfig{}
		r.loginErr = err
	}
	r.hasLogin = *login != authn.AuthConfig{}
	scheme, rest, _ := strings.Cut(challenge, " ")
	switch {
	case login.RegistryToken != "":
		return "Bearer " + login.RegistryToken, nil
	case !strings.EqualFold(scheme, "Bearer"):
		return basicAuthorization(login), nil
	}
	token, err := r.fetchToken(ctx, parseChallenge(rest), login)
	if err != nil {
		return "", err
	}
	return "Bearer " + token, nil
}

// fetchToken gets a token from the token service that a Bearer challenge names.
func (r *registryClient) fetchToken(
	ctx context.Context, challenge map[string]string, login *authn.AuthConfig,
) (string, error) {
	request, err := r.newTokenRequest(ctx, challenge, login)
	if err != nil {
		return "", err
	}
	response, err := r.httpClient().Do(request)
	if err != nil {
		return "", fmt.Errorf("getting a token: %w", weburl.Cause(err))
	}
	defer drainAndClose(response)
	if response.StatusCode != http.StatusOK {
		// The error loses its type, because a token service's 404 says nothing about the requested version.
		refusal := errors.New(responseError(response, request.URL, r.hasLogin).Error())
		return "", errors.Join(refusal, r.loginErr)
	}
	var reply struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	content, err := readLimited(response, sizelimit.Manifest)
	if err != nil {
		// err is not wrapped, because its kind would be mistaken for a fact about the requested version.
		return "", errors.New("getting a token: " + err.Error())
	}
	err = json.Unmarshal(content, &reply)
	if token := cmp.Or(reply.Token, reply.AccessToken); err == nil && token != "" {
		return token, nil
	}
	return "", fmt.Errorf("%s gave no token", weburl.Display(request.URL))
}

// parseChallenge returns the parameters of a WWW-Authenticate header, with their names in lower case.
func parseChallenge(written string) map[string]string {
	parameters := map[string]string{}
	for _, match := range challengeParameter.FindAllStringSubmatch(written, -1) {
		parameters[strings.ToLower(match[1])] = match[2] + match[3]
	}
	return parameters
}

// newTokenRequest returns the request for a token. It uses OAuth 2 if the login is a refresh token.
func (r *registryClient) newTokenRequest(
	ctx context.Context, challenge map[string]string, login *authn.AuthConfig,
) (*http.Request, error) {
	realm, err := url.Parse(challenge["realm"])
	// The token service may use plain HTTP only if the registry does.
	isAllowed := err == nil && (realm.Scheme == "https" || realm.Scheme == r.base.Scheme)
	if !isAllowed {
		return nil, fmt.Errorf("the registry's token service, %q, is not an HTTPS URL", challenge["realm"])
	}
	values := realm.Query()
	// The challenge's scope is preferred, because Azure needs different scopes for listing and for pulling.
	values["scope"] = strings.Fields(cmp.Or(challenge["scope"], r.repository.Scope("pull")))
	if service := challenge["service"]; service != "" {
		values.Set("service", service)
	}
	if login.IdentityToken != "" {
		return newRefreshTokenRequest(ctx, realm, values, login.IdentityToken)
	}
	realm.RawQuery = values.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, realm.String(), nil)
	if err != nil {
		return nil, err
	}
	if authorization := basicAuthorization(login); authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	return request, nil
}

func newRefreshTokenRequest(ctx context.Context, realm *url.URL, form url.Values, token string) (*http.Request, error) {
	form.Set("grant_type", "refresh_token")
	form.Set("refresh_token", token)
	form.Set("client_id", "pawl")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, realm.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request, nil
}

// basicAuthorization returns the Authorization header for a username and password, or "" if the login has neither.
func basicAuthorization(login *authn.AuthConfig) string {
	if login.Username == "" && login.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password))
}

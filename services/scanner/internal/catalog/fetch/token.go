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

// request returns a successful response, answering the registry's challenge once if it makes one.
func (r *registry) request(ctx context.Context, method, reference, accept string) (*http.Response, error) {
	kept := r.fetcher.authorizations
	key := r.repository.Name()
	authorization := kept.get(key)
	response, err := r.send(ctx, method, reference, accept, authorization)
	if r.mayBePlain && err != nil && isNotTLS(err) {
		r.base.Scheme = "http"
		response, err = r.send(ctx, method, reference, accept, authorization)
	}
	// ECR answers an expired login with 403, and so with no challenge.
	if err == nil && response.StatusCode == http.StatusForbidden && authorization != "" {
		discard(response)
		response, err = r.send(ctx, method, reference, accept, "")
	}
	r.mayBePlain = false
	if err != nil {
		return nil, err
	}
	// A challenge from anywhere else is not the registry's, and gets no credential.
	if response.StatusCode == http.StatusUnauthorized && weburl.Origin(response.Request.URL) == weburl.Origin(r.base) {
		discard(response)
		authorization, err = r.answer(ctx, response.Header.Get("WWW-Authenticate"))
		if err != nil {
			return nil, err
		}
		kept.put(key, authorization)
		response, err = r.send(ctx, method, reference, accept, authorization)
		if err != nil {
			return nil, err
		}
	}
	if response.StatusCode != http.StatusOK {
		defer discard(response)
		return nil, errors.Join(refusal(response, r.base, r.hasLogin), r.loginErr)
	}
	return response, nil
}

func isNotTLS(err error) bool {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS || errors.Is(err, http.ErrSchemeMismatch)
}

func (r *registry) send(ctx context.Context, method, reference, accept, authorization string) (*http.Response, error) {
	target, err := r.base.Parse(reference)
	if err != nil {
		return nil, weburl.Cause(err)
	}
	header := http.Header{"Accept": {accept}}
	if authorization != "" && weburl.Origin(target) == weburl.Origin(r.base) {
		header.Set("Authorization", authorization)
	}
	return send(ctx, r.client(), method, target, header)
}

// client has the TLS settings only: a registry is sent a login when it asks for one.
func (r *registry) client() *http.Client {
	c := r.credential
	return r.fetcher.client(r.base, config.Credential{CAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile})
}

// answer returns the Authorization header that a challenge asks for.
func (r *registry) answer(ctx context.Context, challenge string) (string, error) {
	login, err := r.login(ctx)
	if err != nil {
		// A broken credential helper must not cost the public repositories too.
		login = &authn.AuthConfig{}
		r.loginErr = err
	}
	r.hasLogin = *login != authn.AuthConfig{}
	scheme, rest, _ := strings.Cut(challenge, " ")
	switch {
	case login.RegistryToken != "":
		return "Bearer " + login.RegistryToken, nil
	case !strings.EqualFold(scheme, "Bearer"):
		return basic(login), nil
	}
	request, err := r.tokenRequest(ctx, challengeParameters(rest), login)
	if err != nil {
		return "", err
	}
	response, err := r.client().Do(request)
	if err != nil {
		return "", fmt.Errorf("getting a token: %w", weburl.Cause(err))
	}
	defer discard(response)
	if response.StatusCode != http.StatusOK {
		return "", errors.Join(refusal(response, request.URL, r.hasLogin), r.loginErr)
	}
	var reply struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	content, err := readAll(response, sizelimit.Manifest)
	if err != nil {
		// It says nothing of the version that was asked for.
		return "", errors.New("getting a token: " + err.Error())
	}
	err = json.Unmarshal(content, &reply)
	if token := cmp.Or(reply.Token, reply.AccessToken); err == nil && token != "" {
		return "Bearer " + token, nil
	}
	return "", fmt.Errorf("%s gave no token", weburl.Display(request.URL))
}

func challengeParameters(written string) map[string]string {
	parameters := map[string]string{}
	for _, match := range challengeParameter.FindAllStringSubmatch(written, -1) {
		parameters[strings.ToLower(match[1])] = match[2] + match[3]
	}
	return parameters
}

func (r *registry) tokenRequest(ctx context.Context, challenge map[string]string, login *authn.AuthConfig) (*http.Request, error) {
	realm, err := url.Parse(challenge["realm"])
	if err != nil || realm.Scheme != "https" && realm.Scheme != r.base.Scheme {
		return nil, fmt.Errorf("the registry's token service, %q, is not an HTTPS URL", challenge["realm"])
	}
	values := realm.Query()
	// The scope is the challenge's, because Azure wants another for listing than for pulling.
	values["scope"] = strings.Fields(cmp.Or(challenge["scope"], r.repository.Scope("pull")))
	if service := challenge["service"]; service != "" {
		values.Set("service", service)
	}
	if login.IdentityToken == "" {
		realm.RawQuery = values.Encode()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, realm.String(), nil)
		if err == nil && basic(login) != "" {
			request.Header.Set("Authorization", basic(login))
		}
		return request, err
	}
	values.Set("grant_type", "refresh_token")
	values.Set("refresh_token", login.IdentityToken)
	values.Set("client_id", "pawl")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, realm.String(), strings.NewReader(values.Encode()))
	if err == nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return request, err
}

func basic(login *authn.AuthConfig) string {
	if login.Username == "" && login.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password))
}

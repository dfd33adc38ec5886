package forgeauth

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	maxResponseBytes = 1 << 20
	maxMessageLength = 200
)

// hintsByStatus says what to check when GitHub refuses a request of the App.
var hintsByStatus = map[int]string{
	http.StatusUnauthorized:        " (check the app's id and privateKey, and this machine's clock)",
	http.StatusNotFound:            " (check that the app is installed on the repository)",
	http.StatusUnprocessableEntity: " (check that the installation has the repository, and the permission Contents)",
}

// appClient calls GitHub as the App itself, rather than as one of the App's installations.
type appClient struct {
	apps *github.AppsService
	// jwt is the secret that the transport presents. It is removed from error messages.
	jwt string
}

func newAppClient(api *url.URL, transport http.RoundTripper, jwt string) (appClient, error) {
	client, err := github.NewClient(
		github.WithHTTPClient(httpclient.Client(sizeLimitedTransport{next: transport})),
		github.WithURLs(new(api.String()+"/"), nil),
		github.WithUserAgent(buildinfo.UserAgent()),
	)
	if err != nil {
		return appClient{}, err
	}
	return appClient{apps: client.Apps, jwt: jwt}, nil
}

// installationID looks up the App's installation on a repository, which is given as OWNER/NAME.
func (c appClient) installationID(ctx context.Context, repository string) (int64, error) {
	owner, name, _ := strings.Cut(repository, "/")
	found, response, err := c.apps.GetRepositoryInstallation(ctx, owner, name)
	if err != nil {
		return 0, c.explainError(response, err)
	}
	return found.GetID(), nil
}

func (c appClient) createToken(
	ctx context.Context, installationID int64, scope *github.InstallationTokenOptions,
) (*github.InstallationToken, error) {
	token, response, err := c.apps.CreateInstallationToken(ctx, installationID, scope)
	if err != nil {
		return nil, c.explainError(response, err)
	}
	if token.GetToken() == "" {
		return nil, errors.New("GitHub's answer has no token")
	}
	return token, nil
}

// explainError turns go-github's error into one line with GitHub's status, its message and a hint.
func (c appClient) explainError(response *github.Response, err error) error {
	if response == nil || response.StatusCode < http.StatusMultipleChoices {
		return weburl.Cause(err)
	}
	// go-github has several error types, and leaves the body readable for all of them.
	var body struct{ Message string }
	_ = json.NewDecoder(response.Body).Decode(&body) // without a message, the status is enough
	description := "GitHub answered " + text.Line(response.Status)
	if message := text.Line(strings.ReplaceAll(body.Message, c.jwt, "(secret)")); message != "" {
		description += ": " + text.Cut(message, maxMessageLength)
	}
	return errors.New(description + hintsByStatus[response.StatusCode])
}

// sizeLimitedTransport bounds response bodies, which go-github reads into memory whole.
type sizeLimitedTransport struct{ next http.RoundTripper }

func (t sizeLimitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	return response, nil
}

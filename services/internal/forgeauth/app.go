package forgeauth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	// renewAhead leaves a long fetch the time to finish.
	renewAhead = 10 * time.Minute
	// GitHub takes a JWT that ends within ten minutes by its own clock, which may differ from ours.
	jwtBackdate, jwtLife = time.Minute, 8 * time.Minute
	maxAnswer            = 1 << 20
)

// installation is a GitHub App on one repository.
type installation struct {
	*Tokens
	project config.Project
	// minting is a lock that a caller can give up on.
	minting chan struct{}
	current atomic.Pointer[minted]
}

type minted struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (i *installation) token(ctx context.Context) (string, error) {
	select {
	case i.minting <- struct{}{}:
		defer func() { <-i.minting }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	old := i.current.Load()
	lasts := func(d time.Duration) bool { return old != nil && i.clock.Until(old.ExpiresAt) > d }
	if lasts(renewAhead) {
		return old.Token, nil
	}
	fresh, err := i.mint(ctx)
	switch {
	case err == nil:
		i.current.Store(&fresh)
		return fresh.Token, nil
	case lasts(time.Minute):
		return old.Token, nil
	}
	return "", fmt.Errorf("logging in to %s as GitHub App %s: %w", i.project.Path, i.project.App.ID, err)
}

// mint looks the installation up each time, because installing the App again gives it another id.
func (i *installation) mint(ctx context.Context) (minted, error) {
	found := struct {
		ID int `json:"id"`
	}{i.project.App.InstallationID}
	if found.ID == 0 {
		if err := call(ctx, i, http.MethodGet, "repos/"+i.project.Path+"/installation", nil, &found); err != nil {
			return minted{}, err
		}
	}
	scope := struct {
		Repositories []string          `json:"repositories"`
		Permissions  map[string]string `json:"permissions,omitempty"`
	}{Repositories: []string{path.Base(i.project.Path)}}
	if i.access == Read {
		scope.Permissions = map[string]string{"contents": "read"}
	}
	body, err := json.Marshal(scope)
	if err != nil {
		return minted{}, err
	}
	var fresh minted
	err = call(ctx, i, http.MethodPost, fmt.Sprintf("app/installations/%d/access_tokens", found.ID), body, &fresh)
	if err == nil && fresh.Token == "" {
		err = errors.New("GitHub's answer has no token")
	}
	return fresh, err
}

func (i *installation) sign() (string, error) {
	encoded, err := i.project.App.PrivateKey.Read()
	if err != nil {
		return "", err
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(encoded))
	if err != nil {
		return "", errors.New("its privateKey is not an RSA key in PEM")
	}
	now := i.clock.Now()
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: i.project.App.ID, IssuedAt: jwt.NewNumericDate(now.Add(-jwtBackdate)), ExpiresAt: jwt.NewNumericDate(now.Add(jwtLife)),
	}).SignedString(key)
}

var appHints = map[int]string{
	http.StatusUnauthorized:        " (check the app's id and privateKey, and this machine's clock)",
	http.StatusNotFound:            " (check that the app is installed on the repository)",
	http.StatusUnprocessableEntity: " (check that the installation has the repository, and the permission Contents)",
}

// call makes one request as the App itself.
func call[T any](ctx context.Context, i *installation, method, endpoint string, body []byte, into *T) error {
	api, err := API(i.project.Forge)
	if err != nil {
		return err
	}
	signed, err := i.sign()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, api.JoinPath(endpoint).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("Content-Type", "application/json")
	response, err := httpclient.Client(i.Transport(api, signed)).Do(request)
	if err != nil {
		return weburl.Cause(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer := json.NewDecoder(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode < http.StatusMultipleChoices {
		return answer.Decode(into)
	}
	var refusal struct{ Message string }
	_ = answer.Decode(&refusal) // the status will do
	words := text.Cut(text.Line(strings.ReplaceAll(refusal.Message, signed, "(secret)")), 200)
	return errors.New(strings.TrimSuffix("GitHub answered "+text.Line(response.Status)+": "+words, ": ") + appHints[response.StatusCode])
}

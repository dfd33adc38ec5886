package forgeauth

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"

	"github.com/pawl-dev/pawl/services/internal/config"
)

const (
	// renewAhead is how long before its expiry a token is replaced, so that a long fetch has time to finish.
	renewAhead = 10 * time.Minute
	// minFallbackLifetime is how long the previous token must stay valid to be used when renewing it fails.
	minFallbackLifetime = time.Minute

	// GitHub accepts a JWT that expires within ten minutes by its own clock, which may differ from Pawl's.
	jwtBackdate = time.Minute
	jwtLifetime = 8 * time.Minute
)

// installation creates and caches a GitHub App's token for one repository.
//
// It calls GitHub through go-github. The ghinstallation module does not fit: it takes only a numeric App ID where
// Pawl also accepts a client ID, reads the system clock, and links a second major version of go-github.
type installation struct {
	tokens  *Tokens
	project config.Project
	// lock is held while the token is checked or renewed. It is a channel so that a caller can stop waiting.
	lock   chan struct{}
	cached atomic.Pointer[github.InstallationToken]
}

// token returns the cached token, and renews it first if it is close to expiry.
func (i *installation) token(ctx context.Context) (string, error) {
	select {
	case i.lock <- struct{}{}:
		defer func() { <-i.lock }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	previous := i.cached.Load()
	if i.isValidFor(previous, renewAhead) {
		return previous.GetToken(), nil
	}
	renewed, err := i.createToken(ctx)
	if err == nil {
		i.cached.Store(renewed)
		return renewed.GetToken(), nil
	}
	if i.isValidFor(previous, minFallbackLifetime) {
		return previous.GetToken(), nil
	}
	return "", fmt.Errorf("logging in to %s as GitHub App %s: %w", i.project.Path, i.project.App.ID, err)
}

func (i *installation) isValidFor(token *github.InstallationToken, duration time.Duration) bool {
	return token != nil && i.tokens.clock.Until(token.GetExpiresAt().Time) > duration
}

// createToken asks GitHub for a token that is limited to the repository.
func (i *installation) createToken(ctx context.Context) (*github.InstallationToken, error) {
	api, err := API(i.project.Forge)
	if err != nil {
		return nil, err
	}
	appJWT, err := signJWT(i.project.App, i.tokens.clock.Now())
	if err != nil {
		return nil, err
	}
	client, err := newAppClient(api, i.tokens.Transport(api, appJWT), appJWT)
	if err != nil {
		return nil, err
	}
	id := int64(i.project.App.InstallationID)
	if id == 0 {
		// The id is not cached, because installing the App again gives the installation another id.
		id, err = client.installationID(ctx, i.project.Path)
		if err != nil {
			return nil, err
		}
	}
	scope := &github.InstallationTokenOptions{Repositories: []string{path.Base(i.project.Path)}}
	if i.tokens.access == Read {
		scope.Permissions = &github.InstallationPermissions{Contents: new("read")}
	}
	return client.createToken(ctx, id, scope)
}

// signJWT returns the JWT that identifies the App to GitHub. It reads the key each time, to pick up a rotated key.
func signJWT(app config.App, now time.Time) (string, error) {
	keyPEM, err := app.PrivateKey.Read()
	if err != nil {
		return "", err
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(keyPEM))
	if err != nil {
		return "", errors.New("its privateKey is not an RSA key in PEM")
	}
	claims := jwt.RegisteredClaims{
		Issuer:    app.ID,
		IssuedAt:  jwt.NewNumericDate(now.Add(-jwtBackdate)),
		ExpiresAt: jwt.NewNumericDate(now.Add(jwtLifetime)),
	}
	return jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
}

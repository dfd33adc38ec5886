package world

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const gitHubAppID, gitHubInstallation = "4711", 42

type gitHubApp struct {
	key    *rsa.PrivateKey
	tokens []AppToken
}

// AppToken is one that the stand-in has minted.
type AppToken struct {
	// Repositories is empty for all of the installation's.
	Repositories []string
	Writes       bool

	value string
	end   time.Time
}

// AppEntry is Entry for a GitHub App, which has to look its installation up.
func (g *GitHub) AppEntry() (entry string) {
	g.act(func() (err error) {
		if g.app.key == nil {
			g.app.key, err = rsa.GenerateKey(rand.Reader, 2048)
			if err != nil {
				return err
			}
		}
		key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(g.app.key)})
		entry = fmt.Sprintf("{url: %q, kind: github, app: {id: %q, privateKey: %q}}", g.URL, gitHubAppID, key)
		return nil
	})
	return entry
}

// AppTokens returns those minted so far.
func (g *GitHub) AppTokens() (tokens []AppToken) {
	g.act(func() error { tokens = slices.Clone(g.app.tokens); return nil })
	return tokens
}

func (g *GitHub) mayUse(token string, writes bool) int {
	at := slices.IndexFunc(g.app.tokens, func(minted AppToken) bool { return minted.value == token && g.Now().Before(minted.end) })
	switch {
	case token == g.Token:
		return http.StatusOK
	case at < 0:
		return http.StatusUnauthorized
	case writes && !g.app.tokens[at].Writes:
		return http.StatusForbidden
	}
	return http.StatusOK
}

func (g *GitHub) asApp(answer func(call) reply) func(call) reply {
	return func(c call) reply {
		if g.app.key == nil {
			return say(http.StatusUnauthorized, "Integration not found")
		}
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(c.token(), &claims, func(*jwt.Token) (any, error) { return &g.app.key.PublicKey, nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(gitHubAppID), jwt.WithIssuedAt(), jwt.WithExpirationRequired(), jwt.WithTimeFunc(g.Now))
		switch {
		case err != nil:
			return say(http.StatusUnauthorized, err.Error())
		case claims.IssuedAt == nil || claims.ExpiresAt.Sub(g.Now()) > 10*time.Minute:
			return say(http.StatusUnauthorized, "the JWT has no iat, or ends too far in the future")
		}
		return answer(c)
	}
}

func (*GitHub) installation(call) reply {
	return reply{http.StatusOK, object{"id": gitHubInstallation}}
}

func (g *GitHub) mint(c call) reply {
	given := form[struct {
		Repositories []string
		Permissions  map[string]string
	}](c)
	if slices.ContainsFunc(given.Repositories, func(name string) bool { return name != path.Base(ForgeProject) }) {
		return say(http.StatusUnprocessableEntity, "the installation does not have one of the repositories")
	}
	token := AppToken{
		Repositories: given.Repositories, Writes: given.Permissions == nil || given.Permissions["contents"] == "write",
		value: rand.Text(), end: g.Now().Add(time.Hour),
	}
	g.app.tokens = append(g.app.tokens, token)
	return reply{http.StatusCreated, object{"token": token.value, "expires_at": token.end}}
}

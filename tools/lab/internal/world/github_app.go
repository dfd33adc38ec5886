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

const (
	gitHubAppID        = "4711"
	gitHubInstallation = 42
)

type gitHubApp struct {
	key    *rsa.PrivateKey
	tokens []appToken
}

// appToken is an installation access token that the fake GitHub has issued.
type appToken struct {
	writes    bool
	value     string
	expiresAt time.Time
}

// AppConfigEntry returns a one-line item for the forges list in Pawl's configuration, which logs in as a GitHub App.
// The item names no installation, so Pawl has to look the installation up.
func (g *GitHub) AppConfigEntry() (entry string) {
	g.withLock(func() (err error) {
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

// authorize is GitHub's authorizer. It accepts Pawl's own token and the App tokens that have not expired.
func (g *GitHub) authorize(token string, writes bool) int {
	at := slices.IndexFunc(g.app.tokens, func(issued appToken) bool {
		return issued.value == token && g.Now().Before(issued.expiresAt)
	})
	switch {
	case token == g.Token:
		return http.StatusOK
	case at < 0:
		return http.StatusUnauthorized
	case writes && !g.app.tokens[at].writes:
		return http.StatusForbidden
	}
	return http.StatusOK
}

// requireAppJWT guards an endpoint that only the App itself may call, with a JWT signed by its key.
func (g *GitHub) requireAppJWT(answer endpoint) endpoint {
	return func(c apiCall) reply {
		if g.app.key == nil {
			return messageReply(http.StatusUnauthorized, "Integration not found")
		}
		var claims jwt.RegisteredClaims
		publicKey := func(*jwt.Token) (any, error) { return &g.app.key.PublicKey, nil }
		_, err := jwt.ParseWithClaims(c.token(), &claims, publicKey,
			jwt.WithValidMethods([]string{"RS256"}),
			jwt.WithIssuer(gitHubAppID),
			jwt.WithIssuedAt(),
			jwt.WithExpirationRequired(),
			jwt.WithTimeFunc(g.Now),
		)
		switch {
		case err != nil:
			return messageReply(http.StatusUnauthorized, err.Error())
		case claims.IssuedAt == nil || claims.ExpiresAt.Sub(g.Now()) > 10*time.Minute:
			return messageReply(http.StatusUnauthorized, "the JWT has no iat, or ends too far in the future")
		}
		return answer(c)
	}
}

func (*GitHub) getInstallation(apiCall) reply {
	return reply{http.StatusOK, object{"id": gitHubInstallation}}
}

func (g *GitHub) createAppToken(c apiCall) reply {
	params := decodeBody[struct {
		Repositories []string
		Permissions  map[string]string
	}](c)
	if slices.ContainsFunc(params.Repositories, func(name string) bool { return name != path.Base(ForgeProject) }) {
		return messageReply(http.StatusUnprocessableEntity, "the installation does not have one of the repositories")
	}
	token := appToken{
		writes:    params.Permissions == nil || params.Permissions["contents"] == "write",
		value:     rand.Text(),
		expiresAt: g.Now().Add(time.Hour),
	}
	g.app.tokens = append(g.app.tokens, token)
	return reply{http.StatusCreated, object{"token": token.value, "expires_at": token.expiresAt}}
}

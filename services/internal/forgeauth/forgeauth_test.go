package forgeauth

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/testutil/mounttest"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// newAppKey returns a new App key's public part, and its private part in PEM.
func newAppKey(t *testing.T) (*rsa.PublicKey, string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	block := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}
	return &key.PublicKey, string(pem.EncodeToMemory(block))
}

func bearerToken(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func hasValidJWT(r *http.Request, key *rsa.PublicKey, issuer string, clock clockwork.Clock) bool {
	getKey := func(*jwt.Token) (any, error) { return key, nil }
	_, err := jwt.Parse(bearerToken(r), getKey, jwt.WithIssuer(issuer), jwt.WithTimeFunc(clock.Now))
	return err == nil
}

// writeToken answers with a token that is valid for an hour.
func writeToken(w http.ResponseWriter, token string, clock clockwork.Clock) {
	expiry := clock.Now().Add(time.Hour).Format(time.RFC3339)
	_, _ = fmt.Fprintf(w, `{"token": %q, "expires_at": %q}`, token, expiry)
}

// serveGitHub starts a stand-in for GitHub, and returns a project on it that logs in as app.
func serveGitHub(t *testing.T, app config.App, handler http.HandlerFunc) config.Project {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return config.Project{
		Path:  "acme/fleet",
		Forge: config.Forge{URL: server.URL, Kind: config.GitHub, App: app},
	}
}

func newTokens(clock clockwork.Clock, access Access) *Tokens {
	settings := config.Default()
	return New(settings, httpclient.New(settings.Network), clock, access)
}

func expectToken(t *testing.T, tokens *Tokens, project config.Project, want string) {
	t.Helper()
	got, err := tokens.For(t.Context(), project)
	if got != want || err != nil {
		t.Errorf("got %q, %v, want %s", got, err, want)
	}
}

func TestAPI(t *testing.T) {
	for want, forge := range map[string]config.Forge{
		"https://api.github.com":         {Kind: config.GitHub, URL: "https://github.com/"},
		"https://api.acme.ghe.com":       {Kind: config.GitHub, URL: "https://acme.ghe.com"},
		"https://git.example/api/v3":     {Kind: config.GitHub, URL: "https://git.example"},
		"https://git.example/lab/api/v4": {Kind: config.GitLab, URL: "https://git.example/lab/"},
		"https://api.example/api/v1": {
			Kind: config.Gitea,
			URL:  "https://git.example",
			API:  "https://api.example/api/v1/",
		},
	} {
		if got, err := API(forge); err != nil || got.String() != want {
			t.Errorf("got %v, %v, want %s", got, err, want)
		}
	}
}

func TestAppTokensAreScopedCachedAndRenewed(t *testing.T) {
	const (
		clientID = "Iv1.abc"
		lookUp   = "GET /api/v3/repos/acme/fleet/installation"
		create   = "POST /api/v3/app/installations/42/access_tokens"
		scope    = `{"repositories":["fleet"],"permissions":{"contents":"read"}}`
	)
	publicKey, privateKey := newAppKey(t)
	clock := clockwork.NewFakeClock()
	var created atomic.Int32
	var isUninstalled atomic.Bool
	app := config.App{ID: clientID, PrivateKey: config.Literal(privateKey)}
	project := serveGitHub(t, app, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		call := strings.TrimSpace(r.Method + " " + r.URL.Path + " " + string(body))
		switch {
		case !hasValidJWT(r, publicKey, clientID, clock) || isUninstalled.Load():
			http.NotFound(w, r)
		case call == lookUp:
			_, _ = io.WriteString(w, `{"id": 42}`)
		case call == create+" "+scope:
			writeToken(w, fmt.Sprintf("t%d", created.Add(1)), clock)
		default:
			t.Errorf("got %s", call)
		}
	})
	tokens := newTokens(clock, Read)

	expectToken(t, tokens, project, "t1")
	clock.Advance(45 * time.Minute)
	expectToken(t, tokens, project, "t1")
	clock.Advance(10 * time.Minute)
	expectToken(t, tokens, project, "t2")
	tokens.Forget(project)
	expectToken(t, tokens, project, "t3")

	// While renewal fails, the previous token is used until it expires.
	isUninstalled.Store(true)
	clock.Advance(55 * time.Minute)
	expectToken(t, tokens, project, "t3")
	clock.Advance(5 * time.Minute)
	_, err := tokens.For(t.Context(), project)
	if err == nil || !strings.Contains(err.Error(), "check that the app is installed") {
		t.Errorf("got %v", err)
	}
}

func TestAppLoginErrors(t *testing.T) {
	_, privateKey := newAppKey(t)
	app := config.App{ID: "7", InstallationID: 42, PrivateKey: config.Literal(privateKey)}
	for name, test := range map[string]struct {
		status int
		// In body, JWT stands for the JWT that the request presented.
		body string
		want string
	}{
		"the message repeats the JWT": {
			status: http.StatusUnauthorized,
			body:   `{"message": "bad\nJWT"}`,
			want:   "GitHub answered 401 Unauthorized: bad (secret) (check the app's id",
		},
		"a web page": {
			status: http.StatusBadGateway,
			body:   "<html>",
			want:   "GitHub answered 502 Bad Gateway",
		},
		"no token": {
			status: http.StatusCreated,
			body:   "{}",
			want:   "GitHub's answer has no token",
		},
		"an oversized response": {
			status: http.StatusCreated,
			body:   strings.Repeat(" ", maxResponseBytes) + `{"token": "t"}`,
			want:   "too large",
		},
	} {
		t.Run(name, func(t *testing.T) {
			project := serveGitHub(t, app, func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, strings.ReplaceAll(test.body, "JWT", bearerToken(r)))
			})
			_, err := newTokens(clockwork.NewFakeClock(), Write).For(t.Context(), project)
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestRotatedTokensAndAppKeysAreUsed(t *testing.T) {
	var trustedKey atomic.Pointer[rsa.PublicKey]
	clock := clockwork.NewFakeClock()
	mount := mounttest.New(t)
	app := config.App{ID: "7", InstallationID: 42, PrivateKey: config.Secret{File: mount.Path("key")}}
	withApp := serveGitHub(t, app, func(w http.ResponseWriter, r *http.Request) {
		if !hasValidJWT(r, trustedKey.Load(), app.ID, clock) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		writeToken(w, "created", clock)
	})
	withToken := config.Project{
		Path:  "acme/fleet",
		Forge: config.Forge{Token: config.Secret{File: mount.Path("token")}},
	}
	tokens := newTokens(clock, Write)
	for _, token := range []string{"first", "second"} {
		publicKey, privateKey := newAppKey(t)
		trustedKey.Store(publicKey)
		mount.Swap(map[string]string{"token": token, "key": privateKey})
		expectToken(t, tokens, withToken, token)
		expectToken(t, tokens, withApp, "created")
		clock.Advance(time.Hour)
	}
}

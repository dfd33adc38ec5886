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

func TestAPI(t *testing.T) {
	for want, forge := range map[string]config.Forge{
		"https://api.github.com":         {Kind: config.GitHub, URL: "https://github.com/"},
		"https://api.acme.ghe.com":       {Kind: config.GitHub, URL: "https://acme.ghe.com"},
		"https://git.example/api/v3":     {Kind: config.GitHub, URL: "https://git.example"},
		"https://git.example/lab/api/v4": {Kind: config.GitLab, URL: "https://git.example/lab/"},
		"https://api.example/api/v1":     {Kind: config.Gitea, URL: "https://git.example", API: "https://api.example/api/v1/"},
	} {
		if got, err := API(forge); err != nil || got.String() != want {
			t.Errorf("got %v, %v, want %s", got, err, want)
		}
	}
}

func TestAppTokensAreScopedKeptAndRenewed(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	clock := clockwork.NewFakeClock()
	var count atomic.Int32
	var isUninstalled atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), func(*jwt.Token) (any, error) { return &key.PublicKey, nil },
			jwt.WithIssuer("7"), jwt.WithTimeFunc(clock.Now))
		body, _ := io.ReadAll(r.Body)
		switch call := r.Method + " " + r.URL.Path + " " + string(body); {
		case err != nil || isUninstalled.Load():
			http.NotFound(w, r)
		case call == "GET /api/v3/repos/acme/fleet/installation ":
			_, _ = io.WriteString(w, `{"id": 42}`)
		case call == `POST /api/v3/app/installations/42/access_tokens {"repositories":["fleet"],"permissions":{"contents":"read"}}`:
			_, _ = fmt.Fprintf(w, `{"token": "t%d", "expires_at": %q}`, count.Add(1), clock.Now().Add(time.Hour).Format(time.RFC3339))
		default:
			t.Errorf("got %s", call)
		}
	}))
	defer server.Close()
	encoded := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	project := config.Project{Path: "acme/fleet", Forge: config.Forge{URL: server.URL, Kind: config.GitHub, App: config.App{ID: "7", PrivateKey: config.Literal(string(encoded))}}}
	settings := config.Default()
	tokens := New(settings, httpclient.New(settings.Network), clock, Read)
	expect := func(after time.Duration, want string) {
		t.Helper()
		clock.Advance(after)
		if got, err := tokens.For(t.Context(), project); got != want || err != nil {
			t.Errorf("got %q, %v, want %s", got, err, want)
		}
	}
	expect(0, "t1")
	expect(45*time.Minute, "t1")
	expect(10*time.Minute, "t2")
	tokens.Forget(project)
	expect(0, "t3")
	isUninstalled.Store(true)
	expect(55*time.Minute, "t3")
	clock.Advance(5 * time.Minute)
	if _, err := tokens.For(t.Context(), project); err == nil || !strings.Contains(err.Error(), "check that the app is installed") {
		t.Errorf("got %v", err)
	}
}

func TestRotatedTokensAndAppKeysAreUsed(t *testing.T) {
	var trusted atomic.Pointer[rsa.PublicKey]
	clock := clockwork.NewFakeClock()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), func(*jwt.Token) (any, error) { return trusted.Load(), nil }, jwt.WithTimeFunc(clock.Now)); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = fmt.Fprintf(w, `{"token": "minted", "expires_at": %q}`, clock.Now().Add(time.Hour).Format(time.RFC3339))
	}))
	defer server.Close()
	mount := mounttest.New(t)
	settings := config.Default()
	tokens := New(settings, httpclient.New(settings.Network), clock, Write)
	plain := config.Forge{Token: config.Secret{File: mount.Path("token")}}
	app := config.Forge{URL: server.URL, Kind: config.GitHub, App: config.App{ID: "7", InstallationID: 42, PrivateKey: config.Secret{File: mount.Path("key")}}}
	for _, token := range []string{"first", "second"} {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			t.Fatal(err)
		}
		trusted.Store(&key.PublicKey)
		mount.Swap(map[string]string{"token": token, "key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))})
		for want, forge := range map[string]config.Forge{token: plain, "minted": app} {
			if got, err := tokens.For(t.Context(), config.Project{Forge: forge, Path: "acme/fleet"}); got != want || err != nil {
				t.Errorf("got %q, %v, want %s", got, err, want)
			}
		}
		clock.Advance(time.Hour)
	}
}

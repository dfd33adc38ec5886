package auth_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/config"
)

func gate(t *testing.T, settings string, options auth.Options) (*auth.Gate, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := config.Load(file)
	options.Log = slog.New(slog.DiscardHandler)
	return auth.New(loaded, options), err
}

// None of these gets as far as opening its port.
func TestWhatRefusesToListen(t *testing.T) {
	const token = "0123456789abcdef"
	for settings, want := range map[string]string{
		"":                                 "pass --allow-unauthenticated",
		"services: {token: " + token + "}": "pass --allow-unauthenticated",
		"api: {tokens: [{name: a, role: admin, token: short}]}":                                                        "fewer than 16 characters",
		"api: {tokens: [{name: a, role: admin, token: {file: absent}}]}":                                               "the token a: reading a secret",
		"api: {tokens: [{name: a, role: admin, token: " + token + "}, {name: b, role: viewer, token: " + token + "}]}": "a and b are the same",
		"api: {tokens: [{name: a, role: admn, token: x}]}":                                                             `config.yaml:1: role: "admn" is not valid; did you mean "admin"?`,
		"api: {tokens: [{name: a, token: x}]}":                                                                         "config.yaml:1: a token needs",
		"api: {tls: {certFile: a, keyFile: b}}":                                                                        "reading the certificate",
		"api: {tls: {clientCAFile: a}}":                                                                                "config.yaml:1: tls needs certFile",
		"api: {clients: [{name: a, role: admin}]}":                                                                     "config.yaml:1: clients needs tls.clientCAFile",
	} {
		g, err := gate(t, settings, auth.Options{IsFront: true})
		if err == nil {
			_, err = g.Listen(t.Context(), "0.0.0.0:-1")
		}
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", settings, err, want)
		}
	}
}

func TestRoutes(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	const both = "api: {tokens: [{name: a, role: viewer, token: 0123456789abcdef}], tls: {certFile: a, keyFile: b, clientCAFile: c, requireClientCertificate: true}}"
	for _, c := range []struct {
		settings, host string
		allowsAnyone   bool
		want           int
	}{
		{"", "localhost:7480", false, http.StatusOK},
		{"", "[::1]:7480", false, http.StatusOK},
		{"", "rebound.example:7480", false, http.StatusMisdirectedRequest},
		{"", "pawl.example", true, http.StatusOK},
		{"dashboard: {url: 'https://pawl.example/'}", "pawl.example", false, http.StatusOK},
		{both, "localhost", true, http.StatusUnauthorized},
	} {
		g, err := gate(t, c.settings, auth.Options{AllowUnauthenticated: c.allowsAnyone})
		request := httptest.NewRequest(http.MethodGet, "http://"+c.host+"/", nil)
		reply := httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer 0123456789abcdef")
		g.Guard(routes).ServeHTTP(reply, request)
		if err != nil || reply.Code != c.want {
			t.Errorf("%+v: %d, %v", c, reply.Code, err)
		}
	}
}

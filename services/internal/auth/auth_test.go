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

const token = "0123456789abcdef"

// newAuthorizer loads settings as a configuration file, and returns any error from loading it.
func newAuthorizer(t *testing.T, settings string, options auth.Options) (*auth.Authorizer, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := config.Load(file)
	if err != nil {
		return nil, err
	}
	options.Log = slog.New(slog.DiscardHandler)
	return auth.New(loaded, options), nil
}

func TestConfigurationsThatRefuseToListen(t *testing.T) {
	for _, test := range []struct{ name, settings, want string }{
		{"no credential", "", "pass --allow-unauthenticated"},
		{"only the token between services", "services: {token: " + token + "}", "pass --allow-unauthenticated"},
		{"a short token", "api: {tokens: [{name: a, role: admin, token: short}]}", "fewer than 16 characters"},
		{
			"an unreadable token",
			"api: {tokens: [{name: a, role: admin, token: {file: absent}}]}",
			"the token a: reading a secret",
		},
		{
			"a repeated token",
			"api: {tokens: [{name: a, role: admin, token: " + token + "}, " +
				"{name: b, role: viewer, token: " + token + "}]}",
			"a and b are the same",
		},
		{
			"an unknown role",
			"api: {tokens: [{name: a, role: admn, token: x}]}",
			`config.yaml:1: role: "admn" is not valid; did you mean "admin"?`,
		},
		{"a token without a role", "api: {tokens: [{name: a, token: x}]}", "config.yaml:1: a token needs"},
		{"an unreadable certificate", "api: {tls: {certFile: a, keyFile: b}}", "reading the certificate"},
		{"a client CA without a certificate", "api: {tls: {clientCAFile: a}}", "config.yaml:1: tls needs certFile"},
		{
			"clients without a client CA",
			"api: {clients: [{name: a, role: admin}]}",
			"config.yaml:1: clients needs tls.clientCAFile",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			authorizer, err := newAuthorizer(t, test.settings, auth.Options{IsUserFacing: true})
			if err == nil {
				// The port is invalid, so nothing is opened even if the configuration is accepted.
				_, err = authorizer.Listen(t.Context(), "0.0.0.0:-1")
			}
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestMiddleware(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	for _, test := range []struct {
		name, settings, host string
		options              auth.Options
		want                 int
	}{
		{name: "localhost", host: "localhost:7480", want: http.StatusOK},
		{name: "a loopback address", host: "[::1]:7480", want: http.StatusOK},
		{name: "another host", host: "rebound.example:7480", want: http.StatusMisdirectedRequest},
		{
			name:    "another host with --allow-unauthenticated",
			host:    "pawl.example",
			options: auth.Options{AllowUnauthenticated: true},
			want:    http.StatusOK,
		},
		{
			name:     "the dashboard's host",
			settings: "dashboard: {url: 'https://pawl.example/'}",
			host:     "pawl.example",
			want:     http.StatusOK,
		},
		{
			name: "a token without the required certificate",
			settings: "api: {tokens: [{name: a, role: viewer, token: " + token + "}], " +
				"tls: {certFile: a, keyFile: b, clientCAFile: c, requireClientCertificate: true}}",
			host:    "localhost",
			options: auth.Options{AllowUnauthenticated: true},
			want:    http.StatusUnauthorized,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			authorizer, err := newAuthorizer(t, test.settings, test.options)
			if err != nil {
				t.Fatal(err)
			}
			request := httptest.NewRequest(http.MethodGet, "http://"+test.host+"/", nil)
			request.Header.Set("Authorization", "Bearer "+token)
			response := httptest.NewRecorder()
			authorizer.Middleware(routes).ServeHTTP(response, request)
			if response.Code != test.want {
				t.Errorf("got the status %d, want %d", response.Code, test.want)
			}
		})
	}
}

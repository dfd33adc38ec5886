package auth

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// MetricsRoute is the only route that api.metricsToken gives access to.
const MetricsRoute = "GET /metrics"

// exemptRoutes reveal nothing, or check a credential of their own. Any other route needs the viewer role.
var exemptRoutes = []string{"GET /healthz", "GET /readyz", "POST /hooks/{name}", "POST /alerts/{cluster}"}

// WrapTLS adds TLS to the listener of an HTTP port, if the configuration has a certificate.
func (a *Authorizer) WrapTLS(listener net.Listener) net.Listener {
	if !a.servesTLS() {
		return listener
	}
	return tls.NewListener(listener, a.serverTLS("h2", "http/1.1"))
}

// Middleware returns a handler that authorizes each request, and then passes it to routes.
func (a *Authorizer) Middleware(routes *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := routes.Handler(r)
		if slices.Contains(exemptRoutes, pattern) {
			routes.ServeHTTP(w, r)
			return
		}
		caller, err := a.authenticate(requestToken(r), r.TLS)
		switch {
		case err != nil:
			const challenge = `Basic realm="Pawl: any user, with a token as the password", charset="UTF-8"`
			w.Header().Set("WWW-Authenticate", challenge)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case !caller.hasRole(config.Viewer) && pattern != MetricsRoute:
			http.Error(w, "that token is only for /metrics", http.StatusForbidden)
		case !a.allowsHost(r.Host):
			http.Error(w, "with no authentication, this answers only to localhost and to dashboard.url",
				http.StatusMisdirectedRequest)
		default:
			isStillAccepted := func() bool {
				again, err := a.authenticate(requestToken(r), r.TLS)
				return err == nil && again.role == caller.role
			}
			routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), recheckKey{}, isStillAccepted)))
		}
	})
}

// recheckKey is the key, in a request's context, of a function that checks the request's credential again.
type recheckKey struct{}

// IsRevoked reports whether the credential with which Middleware let a request in is no longer accepted. A handler
// whose response never ends must ask from time to time.
func IsRevoked(r *http.Request) bool {
	isStillAccepted, wasChecked := r.Context().Value(recheckKey{}).(func() bool)
	return wasChecked && !isStillAccepted()
}

// requestToken returns a request's token. A browser sends the token as the password of basic authentication, with any
// user name.
func requestToken(r *http.Request) string {
	if _, password, isBasic := r.BasicAuth(); isBasic && password != "" {
		return password
	}
	return bearerToken(r.Header.Get("Authorization"))
}

// allowsHost checks a request's Host header when the port is protected only by being on loopback. That stops DNS
// rebinding, in which a web page reads from loopback through a name of its own that resolves there.
func (a *Authorizer) allowsHost(host string) bool {
	if a.hasCredentials() || a.options.AllowUnauthenticated {
		return true
	}
	name := (&url.URL{Host: host}).Hostname()
	if grpcclient.IsLoopback(name) {
		return true
	}
	dashboard, err := url.Parse(string(a.config.Dashboard.URL))
	return err == nil && name != "" && strings.EqualFold(dashboard.Hostname(), name)
}

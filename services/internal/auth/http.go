package auth

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// MetricsRoute is the one route that is open to api.metricsToken.
const MetricsRoute = "GET /metrics"

// ownChecks are the routes that tell nothing, or that check a credential of their own. Any other needs a viewer.
var ownChecks = []string{"GET /healthz", "GET /readyz", "POST /hooks/{name}", "POST /alerts/{cluster}"}

// Secure adds TLS to an HTTP port, if there is to be any.
func (g *Gate) Secure(listener net.Listener) net.Listener {
	if config := g.serverTLS("h2", "http/1.1"); config != nil {
		return tls.NewListener(listener, config)
	}
	return listener
}

// Guard checks each request for routes. A browser gives its token as the password of any user.
func (g *Gate) Guard(routes *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := routes.Handler(r)
		if slices.Contains(ownChecks, pattern) {
			routes.ServeHTTP(w, r)
			return
		}
		token := bearerToken(r.Header.Get("Authorization"))
		if _, password, isBasic := r.BasicAuth(); isBasic && password != "" {
			token = password
		}
		switch caller, err := g.identify(token, r.TLS); {
		case err != nil:
			w.Header().Set("WWW-Authenticate", `Basic realm="Pawl: any user, with a token as the password", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case !caller.may(config.Viewer) && pattern != MetricsRoute:
			http.Error(w, "that token is only for /metrics", http.StatusForbidden)
		case !g.authenticates() && !g.allowsAnyone && !g.isOwnName(r.Host):
			http.Error(w, "with no authentication, this answers only to localhost and to dashboard.url", http.StatusMisdirectedRequest)
		default:
			routes.ServeHTTP(w, r)
		}
	})
}

// isOwnName keeps a web page from reading loopback through a name of its own that resolves there.
func (g *Gate) isOwnName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	public, err := url.Parse(string(g.config.Dashboard.URL))
	return grpcclient.IsLoopback(name) || err == nil && name != "" && strings.EqualFold(public.Hostname(), name)
}

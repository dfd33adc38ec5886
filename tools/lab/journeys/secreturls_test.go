package journeys

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// withOwnSource returns a release, and a HelmRepository of the same name.
func withOwnSource(name, url string, annotations ...string) string {
	manifests := world.HelmRepository(fmt.Sprintf("%q", url)) + "---\n" +
		world.HelmRelease(name, "1.4.2", append(annotations, "chart=~1.4")...)
	return strings.ReplaceAll(manifests, "name: charts", "name: "+name)
}

// provokeURLErrors answers in the ways that make a client quote a URL. The first path segment chooses the way.
func provokeURLErrors(w http.ResponseWriter, r *http.Request) {
	switch kind, _, _ := strings.Cut(r.URL.Path[1:], "/"); {
	case kind == "echo":
		body := fmt.Sprintf(`{"errors": [{"message": "%s has expired"}]}`, r.URL.Query().Get("token"))
		http.Error(w, body, http.StatusForbidden)
	case kind == "moved":
		http.Redirect(w, r, "/missing?signature=CANARY", http.StatusFound)
	case kind == "garbled":
		w.Header().Set("Location", "http://127.0.0.1:CANARY/%zz?signature=CANARY")
		w.WriteHeader(http.StatusFound)
	case strings.HasSuffix(r.URL.Path, "/index.yaml") && kind == "signed":
		_, _ = fmt.Fprintf(w, `{apiVersion: v1, entries: {signed: [
  {name: signed, version: 1.4.9, urls: ["http://reader:CANARY@%s/missing.tgz?signature=CANARY"]},
  {name: signed, version: 1.4.8, urls: ["http://reader:CANARY/x@%[1]s/missing.tgz"]},
  {name: signed, version: 1.4.7, urls: ["missing.tgz?signature=CANARY"]},
  {name: signed, version: 1.4.2, urls: ["oci://reader:CANARY@%[1]s/signed:1.4.2"]}]}}`, r.Host)
	default:
		http.NotFound(w, r)
	}
}

func TestCredentialsInSourceURLsAreNeverShown(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2", "1.4.9")
	charts.Publish("cart", "1.4.2", "1.4.9")
	charts.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Get("token") != canary {
			http.Error(w, "no token", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	other := world.NewServer(t, http.HandlerFunc(provokeURLErrors)).URL
	host := strings.TrimPrefix(other, "http://")
	fleet := world.Files{
		"clusters/prod/shop.yaml": withOwnSource("shop", charts.URL+"?token=CANARY"),
		"clusters/prod/cart.yaml": withOwnSource("cart", charts.URL+"/?token=CANARY#CANARY", "delivery=pull-request"),
	}
	brokenSources := map[string]string{
		"echo":     other + "/echo?token=CANARY",
		"moved":    other + "/moved",
		"garbled":  other + "/garbled",
		"signed":   other + "/signed",
		"slash":    "http://reader:CANARY/CANARY@" + host,
		"hash":     "http://reader:CANARY#CANARY@" + host,
		"comma":    "http://reader:CANARY,CANARY@" + host,
		"digits":   "http://reader:4711/CANARY@" + host,
		"escape":   "http://reader:%CANARY@" + host,
		"registry": "oci://reader:CANARY@" + host + "/charts?token=CANARY",
	}
	for name, url := range brokenSources {
		fleet["clusters/prod/"+name+".yaml"] = withOwnSource(name, url)
	}
	seen := startLeakProbe(t, fleet).collect("shop", "signed")
	seen.expectNoCanary(t)

	// The updates show that the requests for the index and the archives have carried the token.
	seen.expect(t, "Update shop chart to 1.4.9", "commits")
	seen.expect(t, "Update cart chart to 1.4.9", "pull requests")
	seen.expect(t, `"preflight": "passed"`, "diff --to 1.4.9 shop")
	seen.expect(t, other+"/echo/index.yaml answered 403 Forbidden: … has expired", "status", "/system", "log")
	seen.expect(t, "the server redirects to an invalid URL", "status")
	seen.expect(t, "the url of HelmRepository web/digits is invalid: it is unclear which part is the host", "plan")
	seen.expect(t, "the url of HelmRepository web/slash is invalid: invalid port after host; write a /", "plan")
}

func TestCredentialsInArgumentsAndConfigurationAreNeverShown(t *testing.T) {
	t.Parallel()
	host := strings.TrimPrefix(world.NewServer(t, http.HandlerFunc(provokeURLErrors)).URL, "http://")
	tests := []struct{ command, config, want string }{
		{"plan http://reader:CANARY/x@HOST/fleet.git", "", "a repository's URL is invalid"},
		{"plan http://reader:4711#CANARY@HOST/fleet.git", "", "unclear which part is the host"},
		{"plan http://reader:CANARY,CANARY@HOST/fleet.git", "", "not found"},
		{"plan http://HOST/fleet.git?token=CANARY", "", "put a token in a credentials entry"},
		{"plan http://HOST/garbled/fleet.git", "", "redirects to an invalid URL"},
		{"plan -o json git://reader:CANARY@HOST/fleet.git --timeout 1s", "", "git://" + host + "/fleet.git"},
		{"plan --mirror http://HOST=http://reader:CANARY/x@HOST", "", "a mirror's URL is invalid"},
		{"plan -o json --mirror http://HOST=http://HOST/echo?token=CANARY", "", "has expired"},
		{"status --server reader:CANARY@HOST", "", "takes no login"},
		{
			"plan", "repositories: [http://reader:4711,CANARY@HOST/fleet.git]",
			"config.yaml:1: a value with a comma needs quotes",
		},
		{
			"plan", "credentials: [{url: http://HOST, password: x,CANARY}]",
			"config.yaml:1: a value with a comma needs quotes",
		},
		{"plan", "standInKey: {CANARY}", "config.yaml:1: a value that starts with { needs quotes"},
		{"plan", "dashboard: {url: 'http://reader:CANARY/x@HOST'}", "config.yaml:1: url: invalid port"},
	}
	for _, c := range tests {
		dir := t.TempDir()
		world.Files{
			"shop.yaml":   withOwnSource("shop", "http://"+host),
			"config.yaml": strings.ReplaceAll(c.config, "HOST", host),
		}.Write(t, dir)
		args := strings.Fields(strings.ReplaceAll(c.command, "HOST", host))
		if c.config != "" {
			args = append(args, "--config", "config.yaml")
		}
		name := c.command + " " + c.config
		seen := outputs{name: combinedOutput(t, dir, args...)}
		seen.expectNoCanary(t)
		seen.expect(t, c.want, name)
	}
}

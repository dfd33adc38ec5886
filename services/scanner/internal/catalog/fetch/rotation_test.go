package fetch_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/testutil/mounttest"
)

// In these tests, the server answers with a version that is made of the credentials that it received.
func TestARepositoryGetsRotatedFilesAtOnce(t *testing.T) {
	server := mounttest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, secret, isBasic := r.BasicAuth()
		if !isBasic {
			secret = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		}
		reply(w, strings.Replace(shopIndex, "1.4.9", "1.0.0-"+mounttest.ClientName(r)+"-"+secret, 1))
	})
	mount := mounttest.New(t)
	f := newFetcher(t, strings.NewReplacer("URL", server.URL, "DIR", mount.Dir).Replace(`credentials:
- url: "URL/basic"
  caFile: DIR/cert
  certFile: DIR/cert
  keyFile: DIR/key
  username: reader
  password: {file: DIR/secret}
- {url: "URL/bearer", caFile: DIR/cert, token: {file: DIR/secret}}`))
	withNetworkCA := newFetcher(t, "network: {caFile: "+mount.Path("cert")+"}")
	t.Setenv("HELM_REPOSITORY_CONFIG", mount.Path("repositories.yaml"))
	for _, name := range []string{"first", "second", "third"} {
		cert, key := server.Renew(name)
		repositories := fmt.Sprintf("repositories: [{url: %q, username: u, password: %s}]", server.URL, name)
		mount.Swap(map[string]string{
			"cert":              cert,
			"key":               key,
			"secret":            name + "\n",
			"repositories.yaml": repositories,
		})
		// Try both cases: an open connection would hide an outdated CA, and a new connection would hide an
		// outdated client certificate.
		if name == "third" {
			server.CloseClientConnections()
		}
		f.expect(server.URL+"/basic", "1.0.0-"+name+"-"+name)
		f.expect(server.URL+"/bearer", "--"+name)
		withNetworkCA.expect(server.URL, "--"+name)
	}
}

func TestARegistryGetsARotatedLogin(t *testing.T) {
	var revoked atomic.Value
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case r.URL.Path == "/token":
			reply(w, fmt.Sprintf(`{"token": %q}`, password))
		case token == "" || revoked.Load() == token+" 401":
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		case revoked.Load() == token+" 403":
			w.WriteHeader(http.StatusForbidden)
		default:
			replyTags(w, token)
		}
	})
	mount := mounttest.New(t)
	rotate := func(password string) {
		auth := base64.StdEncoding.EncodeToString([]byte("reader:" + password))
		dockerConfig := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, server.Listener.Addr(), auth)
		mount.Swap(map[string]string{"password": password, "config.json": dockerConfig})
	}
	withPasswordFile := fmt.Sprintf("credentials: [{url: %q, username: reader, password: {file: %s}}]",
		oci(server), mount.Path("password"))
	for _, configuration := range []string{"", withPasswordFile} {
		f := newFetcher(t, configuration)
		if configuration == "" {
			t.Setenv("DOCKER_CONFIG", mount.Dir)
		}
		for _, step := range []struct {
			password, revoked string
			after             time.Duration
		}{
			{password: "first"},
			{password: "second", revoked: "first 401"},
			{password: "third", revoked: "second 403"},
			{password: "fourth", after: 5 * time.Minute},
		} {
			rotate(step.password)
			revoked.Store(step.revoked)
			f.clock.Advance(step.after)
			f.expect(oci(server), step.password)
		}
	}
}

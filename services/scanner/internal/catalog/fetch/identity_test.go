package fetch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// No registry is called, because a Basic challenge is answered from the login alone. Google's metadata server and
// its token endpoint are both replaced by tokenServer.
func TestWhenACloudsIdentityIsUsed(t *testing.T) {
	tokenServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"access_token": "identity", "expires_in": 3600}`)
	}))
	defer tokenServer.Close()
	t.Setenv("GCE_METADATA_HOST", tokenServer.Listener.Addr().String())
	const gar = "europe-docker.pkg.dev"
	account := fmt.Sprintf(`{"type": "authorized_user", "refresh_token": "r", "token_uri": %q}`, tokenServer.URL)
	docker := `{"auths": {"` + gar + `": {"username": "u", "password": "docker"}}}`
	for name, c := range map[string]struct {
		address         string
		entry           config.Credential
		account, docker string
		want, wantErr   string
	}{
		"on a laptop": {address: "oci://" + gar},
		"asked for": {
			address: "oci://" + gar,
			entry:   config.Credential{Identity: config.GCP},
			docker:  docker,
			want:    "identity",
		},
		"in the environment": {
			address: "oci://" + gar,
			account: account,
			want:    "identity",
		},
		"after Docker's": {
			address: "oci://" + gar,
			account: account,
			docker:  docker,
			want:    "docker",
		},
		"after an entry": {
			address: "oci://" + gar,
			account: account,
			entry:   config.Credential{Password: config.Literal("entry")},
			want:    "entry",
		},
		"for another host": {address: "oci://" + gar + ".example", account: account},
		"without TLS":      {address: "http://" + gar, account: account},
		"broken, and so anonymous": {
			address: "oci://" + gar,
			account: "{",
			wantErr: "logging in with the gcp identity",
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			for _, variable := range []string{
				"HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "REGISTRY_AUTH_FILE",
			} {
				t.Setenv(variable, filepath.Join(home, "none"))
			}
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
			setFileVariable(t, "GOOGLE_APPLICATION_CREDENTIALS", c.account)
			setFileVariable(t, "REGISTRY_AUTH_FILE", c.docker)
			settings := config.Default()
			c.entry.URL = c.address
			settings.Credentials = []strictyaml.At[config.Credential]{{Value: c.entry}}
			fetcher := New(settings, httpclient.New(settings.Network), clockwork.NewFakeClock())
			r, err := fetcher.newRegistryClient(c.address + "/acme/shop")
			if err != nil {
				t.Fatal(err)
			}
			header, err := r.answerChallenge(t.Context(), []string{"Basic"})
			_, password, _ := (&http.Request{Header: http.Header{"Authorization": {header}}}).BasicAuth()
			if err != nil || password != c.want {
				t.Errorf("got the password %q and %v, want %q", password, err, c.want)
			}
			if (r.loginErr == nil) != (c.wantErr == "") || !strings.Contains(fmt.Sprint(r.loginErr), c.wantErr) {
				t.Errorf("got the login error %v, want %q", r.loginErr, c.wantErr)
			}
		})
	}
}

// setFileVariable writes content to a file, and names the file in an environment variable. It does nothing if
// content is empty.
func setFileVariable(t *testing.T, variable, content string) {
	t.Helper()
	if content == "" {
		return
	}
	file := filepath.Join(t.TempDir(), variable)
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(variable, file)
}

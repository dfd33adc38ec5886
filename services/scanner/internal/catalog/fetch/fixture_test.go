package fetch_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const shopIndex = "apiVersion: v1\nentries:\n  shop:\n  - {name: shop, version: 1.4.9}\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// serveTLS starts an HTTPS server, and returns it and the path of its CA's certificate.
func serveTLS(t *testing.T, handler http.HandlerFunc) (*httptest.Server, string) {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return server, writeFile(t, t.TempDir(), "ca.pem", string(ca))
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o700)) //nolint:gosec // a credential helper must be executable
	return path
}

func reply(w http.ResponseWriter, body string) { _, _ = io.WriteString(w, body) }

// fetcher is a Fetcher with a fake clock and an empty home directory.
type fetcher struct {
	*fetch.Fetcher
	t     *testing.T
	clock *clockwork.FakeClock
	// home holds Helm's and Docker's files.
	home string
}

// newFetcher returns a fetcher that knows nothing of the user's own credentials or proxy.
func newFetcher(t *testing.T, configuration string) fetcher {
	t.Helper()
	home := t.TempDir()
	for _, variable := range []string{
		"HOME", "HELM_CONFIG_HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME",
	} {
		t.Setenv(variable, home)
	}
	for _, variable := range []string{"HELM_REPOSITORY_CONFIG", "REGISTRY_AUTH_FILE", "NO_PROXY", "no_proxy"} {
		t.Setenv(variable, "")
	}
	settings, err := config.Load(writeFile(t, home, "pawl.yaml", configuration))
	must(t, err)
	network := httpclient.New(settings.Network)
	clock := clockwork.NewFakeClock()
	t.Cleanup(network.Close)
	return fetcher{Fetcher: fetch.New(settings, network, clock), t: t, clock: clock, home: home}
}

func (f fetcher) source(address string) *pawlv1.Source {
	found, err := source.New(address, "shop")
	if err != nil {
		f.t.Error(err)
	}
	return found
}

// versions lists the chart "shop"; on a failure it returns the error's text.
func (f fetcher) versions(address string) string {
	listing, err := f.List(f.t.Context(), f.source(address), []string{"shop"}, nil)
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(lists.Map(listing.GetCatalogs()[0].GetVersions(), (*pawlv1.Version).GetVersion), " ")
}

// expect checks that the result of versions contains want.
func (f fetcher) expect(address, want string) {
	f.t.Helper()
	if got := f.versions(address); !strings.Contains(got, want) {
		f.t.Errorf("%s:\n got %s\nwant %s", address, got, want)
	}
}

// inBackground calls versions in a goroutine, for a scan that will wait on the clock.
func (f fetcher) inBackground(address string) <-chan string {
	result := make(chan string, 1)
	go func() { result <- f.versions(address) }()
	return result
}

func oci(server *httptest.Server) string { return "oci://" + server.Listener.Addr().String() }

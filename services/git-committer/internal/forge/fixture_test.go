package forge

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

const token = "sesame"

var allKinds = []config.ForgeKind{config.GitHub, config.GitLab, config.Gitea}

var start = time.Unix(1_800_000_000, 0)

// fixture is a Forge that calls a test server.
type fixture struct {
	Forge
	clock     ct.Clock
	tokenFile string

	mutex sync.Mutex
	// calls has the time of each call to the server, relative to start.
	calls []time.Duration
}

func serve(t *testing.T, kind config.ForgeKind, handler http.HandlerFunc) *fixture {
	t.Helper()
	f := &fixture{
		clock:     ct.Clock{FakeClock: clockwork.NewFakeClockAt(start)},
		tokenFile: filepath.Join(t.TempDir(), "token"),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.calls = append(f.calls, f.clock.Since(start))
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	ct.Must(t, os.WriteFile(f.tokenFile, []byte(token), 0o600))
	f.Forge = f.connect(t, config.Forge{URL: server.URL, Kind: kind, Token: config.Secret{File: f.tokenFile}})
	return f
}

func (f *fixture) connect(t *testing.T, forge config.Forge) Forge {
	t.Helper()
	settings := config.Default()
	options := Options{Config: settings, Network: httpclient.New(settings.Network), Clock: f.clock}
	connected, err := New(config.Project{Forge: forge, Path: "acme/fleet"}, options)
	ct.Must(t, err)
	return connected
}

func (f *fixture) expectCalls(t *testing.T, want ...time.Duration) {
	t.Helper()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !slices.Equal(f.calls, want) {
		t.Errorf("calls were made at %v, want %v", f.calls, want)
	}
}

// reply returns a handler that sends a fixed response. headers alternates names and values.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var replyOK = reply(http.StatusOK, `{"id": 1}`)

// inTurn uses one handler for each call, and then repeats the last handler.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[0](w, r)
		handlers = handlers[min(1, len(handlers)-1):]
	}
}

// bySuffix answers with the body whose key is a suffix of the path, or with 404 if there is no such key.
func bySuffix(bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for suffix, body := range bodies {
			if strings.HasSuffix(r.URL.Path, suffix) {
				reply(http.StatusOK, body)(w, r)
				return
			}
		}
		http.NotFound(w, r)
	}
}

func (f *fixture) getFirst(ctx context.Context) error {
	_, err := f.Get(ctx, 1)
	return err
}

func (f *fixture) listNumbers(t *testing.T, query Query) (numbers []int) {
	t.Helper()
	for request, err := range f.List(t.Context(), query) {
		ct.Must(t, err)
		numbers = append(numbers, request.Number)
	}
	return numbers
}

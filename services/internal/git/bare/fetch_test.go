package bare

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // serves the real git http-backend, on loopback
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	identity := []string{"-C", dir, "-c", "user.name=Ann", "-c", "user.email=ann@example.com"}
	command := exec.CommandContext(t.Context(), "git", append(identity, args...)...)
	command.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// serveLikeAzure serves the repositories below root. Like Azure DevOps, it refuses a fetch without multi_ack.
func serveLikeAzure(t *testing.T, root string) string {
	t.Helper()
	git, err := exec.LookPath("git")
	must(t, err)
	env := []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: env}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost && !bytes.Contains(body, []byte("multi_ack")) {
			http.Error(w, "Clients must support multi-ack.", http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func openClone(t *testing.T, address string) *Clone {
	t.Helper()
	target, err := config.Repository{URL: address}.Locate()
	must(t, err)
	settings := config.Default()
	network := httpclient.New(settings.Network)
	t.Cleanup(network.Close)
	clone, err := Open(t.Context(), filepath.Join(t.TempDir(), "clone"), target, settings, network, nil)
	must(t, err)
	t.Cleanup(func() { _ = clone.Close() })
	return clone
}

// A local repository stands in for SSH here, because go-git holds the same conversation with both.
func TestEveryKindOfFetchWorksWithMultiACK(t *testing.T) {
	root := t.TempDir()
	for name, base := range map[string]string{"http": serveLikeAzure(t, root), "local": "file://" + root} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(root, name)
			runGit(t, root, "init", "--initial-branch=main", name)
			commit := func(subject string) string {
				runGit(t, dir, "commit", "--allow-empty", "--message", subject)
				return runGit(t, dir, "rev-parse", "HEAD")
			}
			commit("Start")
			clone := openClone(t, base+"/"+name+"/.git")
			for i, subject := range []string{"First", "Second", "Third"} {
				want := commit(subject)
				must(t, clone.fetch(t.Context(), tipOnly))
				packs, err := clone.storage.ObjectPacks()
				must(t, err)
				// A clone that was made again would have one pack.
				if clone.tip.Hash.String() != want || len(packs) != i+1 {
					t.Fatalf("after %s, the tip is %s in %d packs", subject, clone.tip.Hash, len(packs))
				}
			}
			runGit(t, dir, "switch", "--create", "topic")
			topic := commit("Propose")
			_, err := clone.ReadBranchTip(t.Context(), topic)
			must(t, err)
			must(t, clone.fetchRef(t.Context(), "refs/heads/topic", plumbing.NewHash(topic)))
		})
	}
}

func TestASHA256RepositoryIsRefused(t *testing.T) {
	root := t.TempDir()
	runGit(t, root, "init", "--object-format=sha256", "work")
	runGit(t, filepath.Join(root, "work"), "commit", "--allow-empty", "--message", "Start")
	runGit(t, root, "clone", "--bare", "work", "fleet.git")
	for _, base := range []string{root, "file://" + root, serveLikeAzure(t, root)} {
		_, err := openClone(t, base+"/fleet.git").Tip(t.Context())
		if err == nil || !strings.HasPrefix(err.Error(), "the repository uses SHA-256") {
			t.Errorf("%s: got %v", base, err)
		}
	}
}

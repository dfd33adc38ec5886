package embedded

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// peer is an HTTP server whose behaviour can be swapped.
type peer struct {
	*httptest.Server
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int32
}

func newPeer(t *testing.T, handler http.HandlerFunc) *peer {
	t.Helper()
	s := &peer{}
	s.become(handler)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		(*s.handler.Load())(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *peer) become(handler http.HandlerFunc) { s.handler.Store(&handler) }

func index(chart, version string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "apiVersion: v1\nentries:\n  %[1]s:\n  - {name: %[1]s, version: %[2]s}\n", chart, version)
	}
}

func accept(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

const manifests = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: %[1]s}
spec: {url: %[2]q}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %[1]s, annotations: {pawl.dev/chart: minor, pawl.dev/preflight: "off"}}
spec: {chart: {spec: {chart: %[1]s, version: 1.0.0, sourceRef: {kind: HelmRepository, name: %[1]s}}}}
`

// installation is a running Pawl on a clock that only the test moves. Its first round is over.
type installation struct {
	*client.Client
	t                 *testing.T
	clock             *clockwork.FakeClock
	shop, cart, slack *peer
	bare, id          string
	options           Options
	pawl              *Pawl
}

// installed is a Monday.
var installed = time.Date(2025, 1, 6, 12, 0, 0, 0, time.UTC)

// install has shop and cart at 1.0.0, each from a source of its own.
func install(t *testing.T) *installation {
	t.Helper()
	shop := newPeer(t, index("shop", "1.0.0"))
	cart := newPeer(t, index("cart", "1.0.0"))
	slack := newPeer(t, accept)
	i := newInstallation(t, clockwork.NewFakeClockAt(installed), map[string]string{
		"shop.yaml": fmt.Sprintf(manifests, "shop", shop.URL), "cart.yaml": fmt.Sprintf(manifests, "cart", cart.URL),
	}, fmt.Sprintf("slack: {webhook: %q}", slack.URL))
	i.shop = shop
	i.cart = cart
	i.slack = slack
	return i.launch()
}

func newInstallation(t *testing.T, clock *clockwork.FakeClock, files map[string]string, config string) *installation {
	t.Helper()
	dir := t.TempDir()
	i := &installation{t: t, clock: clock, bare: filepath.Join(dir, "fleet", ".git")}
	i.options = Options{ConfigFile: filepath.Join(dir, "config.yaml"), Repositories: []string{i.bare}, DataDir: filepath.Join(dir, "data")}
	must(t, os.MkdirAll(i.bare, 0o700))
	must(t, os.WriteFile(i.options.ConfigFile, []byte(config), 0o600))
	i.git("init", "--quiet", "--initial-branch=main")
	i.git("config", "core.bare", "true")
	i.git("config", "gc.auto", "0")
	i.git("config", "core.hooksPath", filepath.Join(i.bare, "hooks"))
	i.push("Add the fleet", files)
	return i
}

func (i *installation) launch() *installation {
	i.start()
	i.t.Cleanup(i.stop)
	i.await("the repository is read", func() bool { return i.head().GetSweep() > 0 })
	i.id = i.head().GetRepository().GetId()
	i.settle(i.head().GetSweep())
	return i
}

func (i *installation) start() {
	var err error
	i.pawl, err = start(i.t.Context(), i.options, i.clock)
	must(i.t, err)
	i.Client = client.New(i.pawl.Conn())
}

func (i *installation) stop() { must(i.t, i.pawl.Close()) }

// push commits files to the bare repository, as a person.
func (i *installation) push(subject string, files map[string]string) {
	if i.tip() != "" {
		i.git("read-tree", "HEAD")
	}
	for name, content := range files {
		path := filepath.Join(filepath.Dir(i.bare), name)
		must(i.t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(i.t, os.WriteFile(path, []byte(content), 0o600))
	}
	i.git(slices.AppendSeq([]string{"--work-tree=.", "add"}, maps.Keys(files))...)
	i.git("--work-tree=.", "commit", "--quiet", "--message", subject)
}

func (i *installation) tip() string {
	hash, _ := os.ReadFile(filepath.Join(i.bare, "refs", "heads", "main")) // absent at first
	return strings.TrimSpace(string(hash))
}

// rest waits for a round on the tip that has nothing to write, and that the clock has not overtaken.
func (i *installation) rest(sweep uint64) {
	i.await("it has nothing left to do", func() bool {
		response, err := i.ListDecisions(i.t.Context(), &pawlv1.ListDecisionsRequest{RepositoryId: i.id, PageSize: 1})
		must(i.t, err)
		round := response.GetRound()
		return round.GetSweep() >= sweep && round.GetChangeBlob() == "" && round.GetRevision() == i.tip() &&
			(round.GetValidUntil() == nil || round.GetValidUntil().AsTime().After(i.clock.Now()))
	})
}

func (i *installation) git(args ...string) string {
	i.t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=Platform team", "-c", "user.email=platform@example.org"}, args...)...)
	command.Dir = filepath.Dir(i.bare)
	command.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH"), "GIT_COMMITTER_DATE=" + i.clock.Now().Format(time.RFC3339)}
	output, err := command.CombinedOutput()
	if err != nil {
		i.t.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (i *installation) expectCommits(subjects ...string) {
	i.t.Helper()
	if got, want := i.git("log", "--reverse", "--format=%s"), strings.Join(append([]string{"Add the fleet"}, subjects...), "\n"); got != want {
		i.t.Errorf("commits:\n%s\nwant:\n%s", got, want)
	}
}

func (i *installation) await(what string, condition func() bool) {
	i.t.Helper()
	poll := time.Tick(5 * time.Millisecond)
	for giveUp := time.Now().Add(time.Minute); !condition(); <-poll {
		if time.Now().After(giveUp) {
			i.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (i *installation) head() *pawlv1.InventoryHead {
	response, err := i.ListRepositories(i.t.Context(), &pawlv1.ListRepositoriesRequest{})
	must(i.t, err)
	return response.GetRepositories()[0]
}

// tick lets one interval pass, and returns the sweep that this starts.
func (i *installation) tick() uint64 {
	before := i.head().GetSweep()
	i.clock.Advance(time.Minute)
	i.await("a sweep starts", func() bool { return i.head().GetSweep() > before })
	return i.head().GetSweep()
}

// round lets one interval pass, and waits for its round and for the look that follows a push.
func (i *installation) round() *pawlv1.WatchRoundResponse {
	settled := i.settle(i.tick())
	i.await("the push is read back", func() bool { return i.head().GetRevision() == i.git("rev-parse", "HEAD") })
	return settled
}

func (i *installation) settle(sweep uint64) *pawlv1.WatchRoundResponse {
	i.t.Helper()
	stream, err := i.WatchRound(i.t.Context(), &pawlv1.WatchRoundRequest{RepositoryId: i.id, Sweep: sweep})
	for must(i.t, err); ; {
		progress, err := stream.Recv()
		must(i.t, err)
		if progress.GetPhase() == pawlv1.Phase_PHASE_SETTLED {
			return progress
		}
	}
}

func (i *installation) source(s *peer) *pawlv1.SourceHead {
	response, err := i.ListSources(i.t.Context(), &pawlv1.ListSourcesRequest{})
	must(i.t, err)
	for _, head := range response.GetSources() {
		if head.GetSource().GetUrl() == s.URL {
			return head
		}
	}
	return nil
}

func (i *installation) drainSlack() *pawlv1.Destination {
	response, err := i.ListDestinations(i.t.Context(), &pawlv1.ListDestinationsRequest{Drain: true})
	must(i.t, err)
	return response.GetDestinations()[0]
}

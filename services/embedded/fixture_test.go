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

// mockServer is an HTTP server that counts its requests, and whose handler can be replaced.
type mockServer struct {
	*httptest.Server
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int32
}

func newMockServer(t *testing.T, handler http.HandlerFunc) *mockServer {
	t.Helper()
	s := &mockServer{}
	s.setHandler(handler)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		current := *s.handler.Load()
		current(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *mockServer) setHandler(handler http.HandlerFunc) { s.handler.Store(&handler) }

// serveIndex returns the handler of a Helm repository that lists one version of one chart.
func serveIndex(chart, version string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "apiVersion: v1\nentries:\n  %[1]s:\n  - {name: %[1]s, version: %[2]s}\n", chart, version)
	}
}

func serveOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

// releaseManifests returns a HelmRelease at version 1.0.0 that allows minor updates, and its HelmRepository.
func releaseManifests(chart string, source *mockServer) string {
	return fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: %[1]s}
spec: {url: %[2]q}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %[1]s, annotations: {pawl.dev/chart: minor, pawl.dev/preflight: "off"}}
spec: {chart: {spec: {chart: %[1]s, version: 1.0.0, sourceRef: {kind: HelmRepository, name: %[1]s}}}}
`, chart, source.URL)
}

// installation is a Pawl with one bare repository, and a clock that only the test advances.
type installation struct {
	*client.Client
	t       *testing.T
	clock   *clockwork.FakeClock
	options Options
	pawl    *Pawl
	// gitDir is the bare repository. Its parent directory is the work tree for the test's own commits.
	gitDir       string
	repositoryID string
	// shop and cart are chart repositories, and slack is a Slack webhook. Not every test sets them.
	shop, cart, slack *mockServer
}

// startTime is a Monday.
var startTime = time.Date(2025, 1, 6, 12, 0, 0, 0, time.UTC)

// anyGeneration makes awaitIdle accept a round of any scan generation.
const anyGeneration = 0

// launchShopAndCart returns a running installation with the releases shop and cart at 1.0.0. Each has its own source.
func launchShopAndCart(t *testing.T) *installation {
	t.Helper()
	shop := newMockServer(t, serveIndex("shop", "1.0.0"))
	cart := newMockServer(t, serveIndex("cart", "1.0.0"))
	slack := newMockServer(t, serveOK)
	files := map[string]string{
		"shop.yaml": releaseManifests("shop", shop),
		"cart.yaml": releaseManifests("cart", cart),
	}
	i := newInstallation(t, startTime, files, fmt.Sprintf("slack: {webhook: %q}", slack.URL))
	i.shop = shop
	i.cart = cart
	i.slack = slack
	i.launch()
	return i
}

// newInstallation creates the repository and the configuration file, and does not start Pawl.
func newInstallation(t *testing.T, now time.Time, files map[string]string, configYAML string) *installation {
	t.Helper()
	dir := t.TempDir()
	gitDir := filepath.Join(dir, "fleet", ".git")
	i := &installation{
		t:      t,
		clock:  clockwork.NewFakeClockAt(now),
		gitDir: gitDir,
		options: Options{
			ConfigFile:   filepath.Join(dir, "config.yaml"),
			Repositories: []string{gitDir},
			DataDir:      filepath.Join(dir, "data"),
		},
	}
	must(t, os.MkdirAll(gitDir, 0o700))
	must(t, os.WriteFile(i.options.ConfigFile, []byte(configYAML), 0o600))
	i.git("init", "--quiet", "--initial-branch=main")
	i.git("config", "core.bare", "true")
	i.git("config", "gc.auto", "0")
	i.git("config", "core.hooksPath", filepath.Join(gitDir, "hooks"))
	i.commit("Add the fleet", files)
	return i
}

// launch starts Pawl for the rest of the test, and waits for its first round.
func (i *installation) launch() {
	i.start()
	i.t.Cleanup(i.stop)
	i.await("the repository is read", func() bool { return i.inventoryHead().GetSweep() > 0 })
	i.repositoryID = i.inventoryHead().GetRepository().GetId()
	i.awaitRound(i.inventoryHead().GetSweep())
}

func (i *installation) start() {
	var err error
	i.pawl, err = start(i.t.Context(), i.options, i.clock)
	must(i.t, err)
	i.Client = client.New(i.pawl.Conn())
}

func (i *installation) stop() { must(i.t, i.pawl.Close()) }

// commit commits files to the repository, as a person would.
func (i *installation) commit(subject string, files map[string]string) {
	if i.tip() != "" {
		i.git("read-tree", "HEAD")
	}
	for name, content := range files {
		file := filepath.Join(filepath.Dir(i.gitDir), name)
		must(i.t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(i.t, os.WriteFile(file, []byte(content), 0o600))
	}
	i.git(slices.AppendSeq([]string{"--work-tree=.", "add"}, maps.Keys(files))...)
	i.git("--work-tree=.", "commit", "--quiet", "--message", subject)
}

// tip returns the hash of the branch's last commit, or "" before the first commit.
func (i *installation) tip() string {
	hash, _ := os.ReadFile(filepath.Join(i.gitDir, "refs", "heads", "main"))
	return strings.TrimSpace(string(hash))
}

func (i *installation) git(args ...string) string {
	i.t.Helper()
	identity := []string{"-c", "user.name=Platform team", "-c", "user.email=platform@example.org"}
	command := exec.Command("git", slices.Concat(identity, args)...)
	command.Dir = filepath.Dir(i.gitDir)
	command.Env = []string{
		"GIT_CONFIG_NOSYSTEM=1",
		"PATH=" + os.Getenv("PATH"),
		"GIT_COMMITTER_DATE=" + i.clock.Now().Format(time.RFC3339),
	}
	output, err := command.CombinedOutput()
	if err != nil {
		i.t.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// expectCommits checks the subjects of all the commits after the first, oldest first.
func (i *installation) expectCommits(subjects ...string) {
	i.t.Helper()
	got := i.git("log", "--reverse", "--format=%s")
	want := strings.Join(append([]string{"Add the fleet"}, subjects...), "\n")
	if got != want {
		i.t.Errorf("commits:\n%s\nwant:\n%s", got, want)
	}
}

// await polls until the condition holds, and fails the test after a minute.
func (i *installation) await(description string, condition func() bool) {
	i.t.Helper()
	poll := time.Tick(5 * time.Millisecond)
	deadline := time.Now().Add(time.Minute)
	for !condition() {
		if time.Now().After(deadline) {
			i.t.Fatalf("gave up waiting until %s", description)
		}
		<-poll
	}
}

// awaitIdle waits until Pawl has nothing left to do: its latest round is of at least the given scan generation, was
// decided on the branch's tip, has nothing to write, and is still valid at the clock's time.
func (i *installation) awaitIdle(generation uint64) {
	var round *pawlv1.Round
	isIdle := false
	defer func() {
		if !isIdle {
			i.t.Logf("at %s, with the tip %s, the last round is %v", i.clock.Now(), i.tip(), round)
		}
	}()
	i.await("Pawl has nothing left to do", func() bool {
		request := &pawlv1.ListDecisionsRequest{RepositoryId: i.repositoryID, PageSize: 1}
		response, err := i.ListDecisions(i.t.Context(), request)
		must(i.t, err)
		round = response.GetRound()
		isValid := round.GetValidUntil() == nil || round.GetValidUntil().AsTime().After(i.clock.Now())
		isLatest := round.GetSweep() >= generation && round.GetRevision() == i.tip()
		isIdle = isLatest && isValid && round.GetChangeBlob() == ""
		return isIdle
	})
}

// awaitRound waits until a round of the given scan generation has settled.
func (i *installation) awaitRound(generation uint64) *pawlv1.WatchRoundResponse {
	i.t.Helper()
	request := &pawlv1.WatchRoundRequest{RepositoryId: i.repositoryID, Sweep: generation}
	stream, err := i.WatchRound(i.t.Context(), request)
	must(i.t, err)
	for {
		response, err := stream.Recv()
		must(i.t, err)
		if response.GetPhase() == pawlv1.Phase_PHASE_SETTLED {
			return response
		}
	}
}

// startNextScan advances the clock by one scan interval, and returns the scan generation that this starts.
func (i *installation) startNextScan() uint64 {
	before := i.inventoryHead().GetSweep()
	i.clock.Advance(time.Minute)
	i.await("a scan starts", func() bool { return i.inventoryHead().GetSweep() > before })
	return i.inventoryHead().GetSweep()
}

// runNextRound advances the clock by one scan interval. It waits for the round, and until the scanner has read whatever
// that round pushed.
func (i *installation) runNextRound() *pawlv1.WatchRoundResponse {
	settled := i.awaitRound(i.startNextScan())
	i.await("the push is read back", func() bool {
		return i.inventoryHead().GetRevision() == i.git("rev-parse", "HEAD")
	})
	return settled
}

func (i *installation) inventoryHead() *pawlv1.InventoryHead {
	response, err := i.ListRepositories(i.t.Context(), &pawlv1.ListRepositoriesRequest{})
	must(i.t, err)
	return response.GetRepositories()[0]
}

func (i *installation) sourceHead(source *mockServer) *pawlv1.SourceHead {
	response, err := i.ListSources(i.t.Context(), &pawlv1.ListSourcesRequest{})
	must(i.t, err)
	for _, head := range response.GetSources() {
		if head.GetSource().GetUrl() == source.URL {
			return head
		}
	}
	return nil
}

// firstReason returns the reason of the first decision in the latest round.
func (i *installation) firstReason() string {
	response, err := i.ListDecisions(i.t.Context(), &pawlv1.ListDecisionsRequest{RepositoryId: i.repositoryID})
	must(i.t, err)
	return response.GetDecisions()[0].GetReason()
}

// drainSlack waits until Slack has had every notification or keeps failing, and returns the destination's state.
func (i *installation) drainSlack() *pawlv1.Destination {
	response, err := i.ListDestinations(i.t.Context(), &pawlv1.ListDestinationsRequest{Drain: true})
	must(i.t, err)
	return response.GetDestinations()[0]
}

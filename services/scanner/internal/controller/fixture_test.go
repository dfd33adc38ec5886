package controller_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
	"github.com/pawl-dev/pawl/services/scanner/internal/controller"
)

// awaitTimeout only ends a test that would otherwise hang.
const awaitTimeout = time.Minute

var (
	startTime     = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	installation  = runmode.Mode{}
	singleCommand = runmode.Mode{Once: true}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// chartServer is an HTTP chart repository with one chart, shop.
type chartServer struct {
	url string

	mutex sync.Mutex
	// archives is keyed by version. While it is empty, the index is missing too.
	archives  map[string][]byte
	downloads int
}

func newChartServer(t *testing.T) *chartServer {
	t.Helper()
	charts := &chartServer{}
	running := httptest.NewServer(charts)
	t.Cleanup(running.Close)
	charts.url = running.URL
	charts.publish(t, "1.0.0", "1.1.0")
	return charts
}

// publish replaces the published versions. With no versions, every request fails.
func (c *chartServer) publish(t *testing.T, versions ...string) {
	t.Helper()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.archives = map[string][]byte{}
	for _, version := range versions {
		c.archives[version] = packChart(t, version)
	}
}

func (c *chartServer) downloadCount() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.downloads
}

func (c *chartServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if r.URL.Path == "/index.yaml" && len(c.archives) > 0 {
		index := "apiVersion: v1\nentries:\n  shop:\n"
		for version, archive := range c.archives {
			index += fmt.Sprintf("  - name: shop\n    version: %s\n    digest: %x\n    urls:\n    - %s.tgz\n",
				version, sha256.Sum256(archive), version)
		}
		_, _ = w.Write([]byte(index))
		return
	}
	archive := c.archives[strings.TrimSuffix(r.URL.Path[1:], ".tgz")]
	if archive == nil {
		http.NotFound(w, r)
		return
	}
	c.downloads++
	_, _ = w.Write(archive)
}

func packChart(t *testing.T, version string) []byte {
	t.Helper()
	manifest := "apiVersion: v2\nname: shop\nversion: " + version + "\n"
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	must(t, archive.WriteHeader(&tar.Header{Name: "shop/Chart.yaml", Mode: 0o644, Size: int64(len(manifest))}))
	_, err := archive.Write([]byte(manifest))
	must(t, err)
	must(t, archive.Close())
	must(t, zipped.Close())
	return packed.Bytes()
}

const manifests = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: web}
spec: {url: %q}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: web}
spec:
  chart:
    spec:
      chart: shop
      version: %s
      sourceRef: {kind: HelmRepository, name: charts}
`

// fixture is a git repository with one release, its chart repository, and a scanner that reads both.
type fixture struct {
	t       *testing.T
	clock   *clockwork.FakeClock
	config  *config.Config
	charts  *chartServer
	gitDir  string
	dataDir string
	// id is the repository's id.
	id string

	// start sets these.
	bus    *bus.Bus
	view   *bus.View
	client pawlv1.ScannerServiceClient
	stop   func()
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{
		t:       t,
		clock:   clockwork.NewFakeClockAt(startTime),
		config:  config.Default(),
		charts:  newChartServer(t),
		gitDir:  t.TempDir(),
		dataDir: t.TempDir(),
	}
	f.git("init", "--initial-branch=main")
	f.commitVersion("1.0.0")
	f.config.Network.RequestsPerSecond = 0 // a rate limit would wait on the fake clock
	f.config.Repositories = []strictyaml.At[config.Repository]{{Value: config.Repository{URL: "file://" + f.gitDir}}}
	targets, err := f.config.Targets()
	must(t, err)
	f.id = targets[0].Repository.GetId()
	return f
}

// startInstallation returns a running installation that has finished its first scan generation.
func startInstallation(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	f.start(installation)
	f.awaitGeneration(1)
	return f
}

func (f *fixture) git(args ...string) string {
	f.t.Helper()
	args = append([]string{"-C", f.gitDir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)
	command := exec.CommandContext(f.t.Context(), "git", args...)
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	output, err := command.CombinedOutput()
	if err != nil {
		f.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// commitVersion pins the release to a chart version, and returns the commit's hash.
func (f *fixture) commitVersion(version string) string {
	f.t.Helper()
	content := fmt.Sprintf(manifests, f.charts.url, version)
	must(f.t, os.WriteFile(filepath.Join(f.gitDir, "shop.yaml"), []byte(content), 0o600))
	f.git("add", ".")
	f.git("commit", "--message", "Pin "+version)
	return f.git("rev-parse", "HEAD")
}

// start runs a scanner on a new, empty bus. The data directory stays the same from one start to the next.
func (f *fixture) start(mode runmode.Mode) {
	t := f.t
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	options := bus.Options{Durability: bus.PersistNothing, Replicas: 1, LeaseTTL: time.Minute, IsOwner: true, Log: log}
	var err error
	f.bus, err = bus.Open(t.Context(), natstest.Start(t)(), options)
	must(t, err)
	f.view, err = f.bus.Watch(t.Context())
	must(t, err)

	listener := bufconn.Listen(1 << 20)
	env := server.Env{
		Config:     f.config,
		Mode:       mode,
		Bus:        f.bus,
		Clock:      f.clock,
		Log:        log,
		Dir:        f.dataDir,
		Authorizer: auth.New(f.config, auth.Options{Log: log}),
		Listeners:  []net.Listener{listener},
		Started:    func() {},
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := controller.Run(ctx, env); err != nil {
			t.Errorf("the scanner failed: %v", err)
		}
	})
	f.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(f.stop)

	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	conn, err := grpc.NewClient("passthrough:///scanner",
		grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	f.client = pawlv1.NewScannerServiceClient(conn)
}

func (f *fixture) await(what string, condition func() bool) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), awaitTimeout)
	defer cancel()
	if err := f.view.Await(ctx, condition); err != nil {
		f.t.Fatalf("waiting for %s: %v", what, err)
	}
}

// awaitGeneration waits until the repository is read for that generation or a later one, and its sources are scanned.
func (f *fixture) awaitGeneration(generation uint64) {
	f.t.Helper()
	isUnanswered := func(need *pawlv1.SourceNeed) bool {
		return !source.Satisfies(bus.Sources.FromView(f.view, need.GetSource().GetId()), need)
	}
	f.await("a scan generation", func() bool {
		head := f.inventoryHead()
		return head.GetSweep() >= generation && !slices.ContainsFunc(head.GetNeeds(), isUnanswered)
	})
}

// tick advances the clock by one scan interval, and waits for the scheduled generation that this starts.
func (f *fixture) tick() {
	f.t.Helper()
	next := f.inventoryHead().GetSweep() + 1
	f.clock.Advance(time.Minute)
	f.awaitGeneration(next)
}

// scan forces a generation through the API, and waits for it.
func (f *fixture) scan(request *pawlv1.ScanRequest) {
	f.t.Helper()
	response, err := f.client.Scan(f.t.Context(), request)
	must(f.t, err)
	f.awaitGeneration(response.GetSweep())
}

func (f *fixture) inventoryHead() *pawlv1.InventoryHead {
	return bus.Inventories.FromView(f.view, f.id)
}

// release returns the only release of the current inventory.
func (f *fixture) release() *pawlv1.Release {
	f.t.Helper()
	found, err := bus.GetBlob[*pawlv1.Inventory](f.t.Context(), f.bus, f.inventoryHead().GetInventoryBlob())
	must(f.t, err)
	if len(found.GetReleases()) != 1 {
		f.t.Fatalf("want one release, got the inventory %v and the head %v", found, f.inventoryHead())
	}
	return found.GetReleases()[0]
}

func (f *fixture) sourceHead() *pawlv1.SourceHead {
	f.t.Helper()
	return bus.Sources.FromView(f.view, f.release().GetSource().GetId())
}

// catalog returns the chart's known versions, by version.
func (f *fixture) catalog() map[string]*pawlv1.Version {
	f.t.Helper()
	catalogs, err := bus.GetBlob[*pawlv1.Catalogs](f.t.Context(), f.bus, f.sourceHead().GetCatalogsBlob())
	must(f.t, err)
	versions := map[string]*pawlv1.Version{}
	for _, version := range source.Catalog(catalogs, "shop").GetVersions() {
		versions[version.GetVersion()] = version
	}
	return versions
}

// updateRequests changes the repository's fetch requests, as the policy-engine does.
func (f *fixture) updateRequests(change func(*pawlv1.FetchRequests)) {
	f.t.Helper()
	_, err := bus.FetchRequests.Update(f.t.Context(), f.bus, f.id, change)
	must(f.t, err)
}

//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// smallInstallation is pawl up with its data directory on a small disk.
type smallInstallation struct {
	t       *testing.T
	disk    *world.Disk
	charts  *world.Charts
	remote  *world.Remote
	running *world.Process
}

func newSmallInstallation(t *testing.T) *smallInstallation {
	t.Helper()
	i := &smallInstallation{t: t, disk: world.NewDisk(t), charts: world.NewCharts(t)}
	i.charts.Publish("shop", "1.4.2")
	i.remote = world.NewRemote(t, world.Shop(i.charts.URL))
	return i
}

func (i *smallInstallation) up() {
	i.running = i.disk.Start(world.Env(i.t.TempDir()), filepath.Join(bin, "pawl"), "up", i.remote.Address,
		"--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--interval", "1h", "--data-dir", i.disk.Dir)
	i.running.LogOnFailure(i.t, "pawl up")
}

// pawl checks a command's exit code, and returns all that it printed.
func (i *smallInstallation) pawl(code int, args ...string) string {
	i.t.Helper()
	result := world.Run(i.t, bin, filepath.Join(bin, "pawl"), append(args, "--server", i.running.Address(i.t, "api"))...)
	if result.Code != code {
		i.t.Fatalf("pawl %q: %+v, want exit code %d", args, result, code)
	}
	return result.Stdout + result.Stderr
}

// awaitProbe waits until a process answers a probe with that status, and a body that has that text.
func awaitProbe(t *testing.T, process *world.Process, path string, status int, text string) {
	t.Helper()
	url := "http://" + process.Address(t, "http") + path
	world.Await(t, fmt.Sprintf("%s answers %d with %q", path, status, text), func() bool {
		response, err := http.Get(url) //nolint:gosec // the address is the test's own
		if err != nil {
			return false
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		return err == nil && response.StatusCode == status && strings.Contains(string(body), text)
	})
}

func expectText(t *testing.T, what, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%s lacks %q:\n%s", what, want, text)
	}
}

// expectRecovery frees the disk, and checks that the suspension is still there and the update is made once.
func (i *smallInstallation) expectRecovery() {
	i.t.Helper()
	i.disk.Free()
	world.Await(i.t, "the services run again", func() bool { return strings.Contains(i.running.Log(), "running again") })
	awaitProbe(i.t, i.running, "/readyz", http.StatusOK, "ok")
	awaitProbe(i.t, i.running, "/metrics", http.StatusOK, "\npawl_disk_full 0\n")
	expectText(i.t, "the plan", i.pawl(0, "scan", "--wait"), "suspended by on-call until pawl resume: Incident")
	want := []string{"Add the fleet", "Update shop chart to 1.4.9"}
	if got := i.remote.Subjects(); !slices.Equal(got, want) {
		i.t.Errorf("the commits are %q, want %q", got, want)
	}
	expectText(i.t, "prod", i.remote.File("clusters/prod/shop.yaml"), "1.4.2")
	if log := i.running.Log(); strings.Contains(log, "damaged") {
		i.t.Error("the full disk has damaged the store")
	}
}

func TestAFullDiskIsNamedAndRecoveredFrom(t *testing.T) {
	i := newSmallInstallation(t)
	i.up()
	i.pawl(0, "scan", "--wait")
	i.pawl(0, "suspend", "--cluster", "prod", "--by", "on-call", "--reason", "Incident")
	i.disk.Fill(0)
	full := "the disk that holds " + i.disk.Dir
	awaitProbe(t, i.running, "/readyz", http.StatusServiceUnavailable, full)
	awaitProbe(t, i.running, "/healthz", http.StatusOK, "ok")
	awaitProbe(t, i.running, "/metrics", http.StatusOK, "\npawl_disk_full 1\n")
	i.charts.Publish("shop", "1.4.9")
	expectText(t, "a control's error", i.pawl(1, "suspend", "--reason", "Refused"), full)
	expectText(t, "the status", i.pawl(1, "status"), full)
	expectText(t, "the log", i.running.Log(), "is full (no space left on device)")
	i.expectRecovery()
}

// TestADiskThatFillsDuringAWrite leaves room for small writes, so that the caches and NATS are the first to fail.
func TestADiskThatFillsDuringAWrite(t *testing.T) {
	i := newSmallInstallation(t)
	i.up()
	i.pawl(0, "scan", "--wait")
	i.pawl(0, "suspend", "--cluster", "prod", "--by", "on-call", "--reason", "Incident")
	i.disk.Fill(300 << 10)
	noise := make([]byte, 800<<10)
	_, _ = rand.Read(noise) // it never fails
	i.charts.PublishArchive("shop", "1.4.9", world.Archive(t, "shop", "1.4.9", world.Files{
		"noise.bin":          string(noise),
		"templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n",
	}))
	expectText(t, "a call under way", i.pawl(1, "scan", "--wait"), "is full (no space left on device)")
	awaitProbe(t, i.running, "/readyz", http.StatusServiceUnavailable, "is full")
	expectText(t, "the log", i.running.Log(), "NATS reports an error")
	i.expectRecovery()
}

func TestStartingOnAFullDiskSaysSo(t *testing.T) {
	i := newSmallInstallation(t)
	i.disk.Fill(0)
	i.up()
	world.Await(t, "it has ended", i.running.HasEnded)
	expectText(t, "its ending", i.running.Ending(), "exit status 1")
	expectText(t, "its output", i.running.Log(), "the disk that holds "+i.disk.Dir+" is full")
}

func TestServicesAreNotReadyWhileTheDiskOfNATSIsFull(t *testing.T) {
	disk := world.NewDisk(t)
	home := t.TempDir()
	address := world.FreeAddresses(t, 1)[0]
	world.BuildNATS(t, home)
	settings := fmt.Sprintf("listen: %q\njetstream {store_dir: %q, max_file_store: 1GB, sync_interval: always}\n",
		address, disk.Dir)
	world.Files{"nats.conf": settings}.Write(t, home)
	startNATS := func() *world.Process {
		return disk.Start(world.Env(home), filepath.Join(home, "nats-server"), "-c", filepath.Join(home, "nats.conf"))
	}
	nats := startNATS()
	nats.LogOnFailure(t, "NATS")
	i := install(t, address)
	i.pawl("suspend", "--by", "on-call", "--reason", "Incident")

	disk.Fill(0)
	engine := i.processes["policy-engine"]
	awaitProbe(t, engine, "/readyz", http.StatusServiceUnavailable, "its disk may be full")
	world.Await(t, "the log names the disk", func() bool { return strings.Contains(engine.Log(), "its disk may be full") })

	// Kubernetes restarts the server, as its health check fails.
	disk.Free()
	nats.Kill()
	startNATS()
	awaitProbe(t, engine, "/readyz", http.StatusOK, "ok")
	expectText(t, "the status", i.pawl("status"), "Incident")
}

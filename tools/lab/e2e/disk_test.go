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

// smallDiskInstallation is pawl up with its data directory on a small disk.
type smallDiskInstallation struct {
	t       *testing.T
	disk    *world.Disk
	charts  *world.Charts
	remote  *world.Remote
	process *world.Process
}

func newSmallDiskInstallation(t *testing.T) *smallDiskInstallation {
	t.Helper()
	i := &smallDiskInstallation{t: t, disk: world.NewDisk(t), charts: world.NewCharts(t)}
	i.charts.Publish("shop", "1.4.2")
	i.remote = world.NewRemote(t, world.Shop(i.charts.URL))
	return i
}

func (i *smallDiskInstallation) up() {
	i.process = i.disk.Start(world.Env(i.t.TempDir()), pawlBinary(), "up", i.remote.Address,
		"--listen", anyPort, "--http", anyPort, "--interval", "1h", "--data-dir", i.disk.Dir)
	i.process.LogOnFailure(i.t, "pawl up")
}

// pawl runs a command, checks its exit code, and returns its standard output and standard error.
func (i *smallDiskInstallation) pawl(code int, args ...string) string {
	i.t.Helper()
	result := runClient(i.t, i.process.Address(i.t, "api"), args...)
	if result.Code != code {
		i.t.Fatalf("pawl %q: %+v, want exit code %d", args, result, code)
	}
	return result.Stdout + result.Stderr
}

// awaitProbe waits until a process answers a GET of path with the given status and a body that contains text.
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

// expectRecovery frees the disk, and checks that the suspension is still there and the update is made once.
func (i *smallDiskInstallation) expectRecovery() {
	i.t.Helper()
	i.disk.Free()
	world.Await(i.t, "the services run again", func() bool {
		return strings.Contains(i.process.Log(), "running again")
	})
	awaitProbe(i.t, i.process, "/readyz", http.StatusOK, "ok")
	awaitProbe(i.t, i.process, "/metrics", http.StatusOK, "\npawl_disk_full 0\n")
	expectText(i.t, "the plan", i.pawl(0, "scan", "--wait"), "suspended by on-call until pawl resume: Incident")
	want := []string{"Add the fleet", "Update shop chart to 1.4.9"}
	if got := i.remote.Subjects(); !slices.Equal(got, want) {
		i.t.Errorf("the commits are %q, want %q", got, want)
	}
	expectText(i.t, "prod", i.remote.File("clusters/prod/shop.yaml"), "1.4.2")
	if log := i.process.Log(); strings.Contains(log, "damaged") {
		i.t.Error("the full disk has damaged the store")
	}
}

func TestAFullDiskIsNamedAndRecoveredFrom(t *testing.T) {
	i := newSmallDiskInstallation(t)
	i.up()
	i.pawl(0, "scan", "--wait")
	i.pawl(0, "suspend", "--cluster", "prod", "--by", "on-call", "--reason", "Incident")
	i.disk.Fill(0)
	full := "the disk that holds " + i.disk.Dir
	awaitProbe(t, i.process, "/readyz", http.StatusServiceUnavailable, full)
	awaitProbe(t, i.process, "/healthz", http.StatusOK, "ok")
	awaitProbe(t, i.process, "/metrics", http.StatusOK, "\npawl_disk_full 1\n")
	i.charts.Publish("shop", "1.4.9")
	expectText(t, "a control's error", i.pawl(1, "suspend", "--reason", "Refused"), full)
	expectText(t, "the status", i.pawl(1, "status"), full)
	expectText(t, "the log", i.process.Log(), "is full (no space left on device)")
	i.expectRecovery()
}

// TestADiskThatFillsDuringAWrite leaves room for small writes, so that the caches and NATS are the first to fail.
func TestADiskThatFillsDuringAWrite(t *testing.T) {
	i := newSmallDiskInstallation(t)
	i.up()
	i.pawl(0, "scan", "--wait")
	i.pawl(0, "suspend", "--cluster", "prod", "--by", "on-call", "--reason", "Incident")
	i.disk.Fill(300 << 10)
	// The chart is too large for the room that is left, and small enough for the Secret in which Helm stores it.
	noise := make([]byte, 600<<10)
	_, _ = rand.Read(noise) // it never fails
	i.charts.PublishArchive("shop", "1.4.9", world.Archive(t, "shop", "1.4.9", world.Files{
		"noise.bin":          string(noise),
		"templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n",
	}))
	expectText(t, "a call under way", i.pawl(1, "scan", "--wait"), "is full (no space left on device)")
	awaitProbe(t, i.process, "/readyz", http.StatusServiceUnavailable, "is full")
	expectText(t, "the log", i.process.Log(), "NATS reports an error")
	i.expectRecovery()
}

func TestStartingOnAFullDiskReportsTheCause(t *testing.T) {
	i := newSmallDiskInstallation(t)
	i.disk.Fill(0)
	i.up()
	world.Await(t, "pawl up has ended", i.process.HasEnded)
	expectText(t, "the exit status", i.process.WaitStatus(), "exit status 1")
	expectText(t, "the output", i.process.Log(), "the disk that holds "+i.disk.Dir+" is full")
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
	world.Await(t, "the log names the disk", func() bool {
		return strings.Contains(engine.Log(), "its disk may be full")
	})

	// In Kubernetes the server's health check would fail, and the kubelet would restart the server.
	disk.Free()
	nats.Kill()
	startNATS()
	awaitProbe(t, engine, "/readyz", http.StatusOK, "ok")
	expectText(t, "the status", i.pawl("status"), "Incident")
}

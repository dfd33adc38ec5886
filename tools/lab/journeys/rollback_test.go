package journeys

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// listOnly makes a repository's index list only those versions of shop. The repository still serves every archive.
func listOnly(t *testing.T, charts *world.Charts, versions ...string) {
	t.Helper()
	shorter := world.NewCharts(t)
	shorter.Publish("shop", versions...)
	index := world.Answer(http.StatusOK, world.Get(t, shorter.URL+"/index.yaml"))
	charts.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/index.yaml" {
			index(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// startInstallation starts pawl up and waits for its first round. It returns a function that runs a command against
// the installation, and checks the command's exit code.
func startInstallation(t *testing.T, remote *world.Remote) func(code int, args ...string) world.Result {
	t.Helper()
	dir := t.TempDir()
	process := world.Start(t, world.Env(dir), pawlPath(),
		"up", remote.Address, "--interval", "1h", "--data-dir", filepath.Join(dir, "data"), "--listen", "127.0.0.1:0")
	run := func(code int, args ...string) world.Result {
		t.Helper()
		return pawl(t, "", code, append(args, "--server", process.Address(t, "api"))...)
	}
	run(0, "scan", "--wait")
	return run
}

func TestARollbackAsksTheSourceItself(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2", "1.4.8", "1.4.9")
	remote := world.NewRemote(t, world.Files{
		"clusters/staging/charts.yaml": world.HelmRepository(charts.URL),
		"clusters/staging/shop.yaml":   world.HelmRelease("shop", "1.4.2", "chart=patch"),
		"clusters/prod/charts.yaml":    world.HelmRepository(charts.URL),
		"clusters/prod/shop.yaml":      world.HelmRelease("shop", "1.4.2", "chart=patch", "hold=Not yet"),
	})
	run := startInstallation(t, remote)

	// 1.4.2 disappears from the index without a scan noticing. Pawl still keeps its archive, because prod runs it.
	listOnly(t, charts, "1.4.8", "1.4.9")
	expectStderr(t, run(1, "rollback", "shop"), "lists no version 1.4.2 of shop")

	// The bad version itself may disappear. Preflight compares its kept archive, and the rollback bars 1.4.8 too.
	listOnly(t, charts, "1.4.2", "1.4.8")
	run(0, "scan", "--wait")
	run(0, "rollback", "shop")
	if message := remote.Git("log", "-1", "main"); !strings.Contains(message, "Preflight: passed") {
		t.Errorf("the commit is:\n%s", message)
	}
	const bar = "1.4.8 is quarantined: staging went back from 1.4.9 to 1.4.2"
	if plan := run(0, "scan", "--wait").Stdout; !strings.Contains(plan, bar) {
		t.Errorf("the installation says:\n%s", plan)
	}
	if plan := pawl(t, "", 0, "plan", remote.Address).Stdout; !strings.Contains(plan, bar) {
		t.Errorf("with nothing remembered, the plan is:\n%s", plan)
	}
}

func TestARollbackNeedsTheOldDigest(t *testing.T) {
	t.Parallel()
	registry := world.NewRegistry(t)
	old := registry.PushImages("api", "stable")
	image := registry.Listener.Addr().String() + "/api:stable@" + old
	remote := world.NewRemote(t, world.Files{"api.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: web, annotations: {pawl.dev/image.api: digest}}
spec: {template: {spec: {containers: [{name: api, image: "` + image + `"}]}}}
`})
	registry.PushImages("api", "stable")
	run := startInstallation(t, remote)

	registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, old) {
			http.NotFound(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	expectStderr(t, run(1, "rollback", "api", "--image", "api"), "no longer has "+old)
	registry.Intercept(nil)
	run(0, "rollback", "api", "--image", "api")
	if manifest := remote.File("api.yaml"); !strings.Contains(manifest, old) {
		t.Errorf("git has:\n%s", manifest)
	}
}

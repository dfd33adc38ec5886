package journeys

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// listOnly has a repository serve the index of another, whose archives are the same. Its own archives stay.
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

// upOn returns a way to ask an installation that has made its first round.
func upOn(t *testing.T, remote *world.Remote) func(code int, args ...string) world.Result {
	t.Helper()
	dir := t.TempDir()
	process := world.Start(t, world.Env(dir), filepath.Join(bin, "pawl"),
		"up", remote.Address, "--interval", "1h", "--data-dir", filepath.Join(dir, "data"), "--listen", "127.0.0.1:0")
	ask := func(code int, args ...string) world.Result {
		t.Helper()
		return pawl(t, "", code, append(args, "--server", process.Address(t, "api"))...)
	}
	ask(0, "scan", "--wait")
	return ask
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
	ask := upOn(t, remote)

	// No scan has seen 1.4.2 go, and Pawl keeps its archive for prod.
	listOnly(t, charts, "1.4.8", "1.4.9")
	if refusal := ask(1, "rollback", "shop").Stderr; !strings.Contains(refusal, "lists no version 1.4.2 of shop") {
		t.Errorf("the refusal is: %s", refusal)
	}

	// The bad version may be the one that is gone. Its kept archive is compared, and its bar covers the rest.
	listOnly(t, charts, "1.4.2", "1.4.8")
	ask(0, "scan", "--wait")
	ask(0, "rollback", "shop")
	if message := remote.Git("log", "-1", "main"); !strings.Contains(message, "Preflight: passed") {
		t.Errorf("the commit is:\n%s", message)
	}
	const bar = "1.4.8 is quarantined: staging went back from 1.4.9 to 1.4.2"
	if plan := ask(0, "scan", "--wait").Stdout; !strings.Contains(plan, bar) {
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
	remote := world.NewRemote(t, world.Files{"api.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: web, annotations: {pawl.dev/image.api: digest}}
spec: {template: {spec: {containers: [{name: api, image: "` + registry.Listener.Addr().String() + "/api:stable@" + old + `"}]}}}
`})
	registry.PushImages("api", "stable")
	ask := upOn(t, remote)

	registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, old) {
			http.NotFound(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	if refusal := ask(1, "rollback", "api", "--image", "api").Stderr; !strings.Contains(refusal, "no longer has "+old) {
		t.Errorf("the refusal is: %s", refusal)
	}
	registry.Intercept(nil)
	ask(0, "rollback", "api", "--image", "api")
	if manifest := remote.File("api.yaml"); !strings.Contains(manifest, old) {
		t.Errorf("git has:\n%s", manifest)
	}
}

package journeys

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestASlowArchiveJoinsALaterRound(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	home := t.TempDir()
	release := make(chan struct{})
	charts.Publish("shop", "1.4.2", "1.4.9")
	healthy := world.NewCharts(t)
	healthy.Publish("cart", "1.0.0", "1.0.1")
	charts.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	files := world.Shop(charts.URL)
	files["clusters/other/cart.yaml"] = world.HelmRelease("cart", "1.0.0", "chart=patch") + "---\n" + world.HelmRepository(healthy.URL)
	for i := range 20 { // more than are downloaded from one host at once
		name := fmt.Sprint("slow", i)
		charts.Publish(name, "1.0.0")
		charts.PublishArchive(name, "1.0.1", nil)
		files["clusters/prod/"+name+".yaml"] = world.HelmRelease(name, "1.0.0", "chart=patch")
	}
	remote := world.NewRemote(t, files)
	world.Files{"config.yaml": "{roundTimeout: 1s, interval: 1h, network: {timeout: 5m}}"}.Write(t, home)
	up := world.Start(t, world.Env(home), filepath.Join(bin, "pawl"), "up", remote.Address, "--listen", "127.0.0.1:0", "--config", filepath.Join(home, "config.yaml"))
	world.Await(t, "cart is updated", func() bool { return slices.Contains(remote.Subjects(), "Update cart chart to 1.0.1") })
	if out := pawl(t, home, 0, "plan", "--server", up.Address(t, "api")).Stdout; strings.Count(out, "the preflight of 1.4.9 has not ended yet") != 2 {
		t.Errorf("meanwhile:\n%s", out)
	}
	close(release)
	world.Await(t, "shop is updated, with no further scan", func() bool { return slices.Contains(remote.Subjects(), updated) })
	expectSubjects(t, remote, added, "Update cart chart to 1.0.1", updated)
}

func TestValuesThatMoveWithThePinAreRenderedMoved(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	dir := t.TempDir()
	for _, version := range []string{"1.4.2", "1.4.9"} {
		charts.PublishArchive("shop", version, world.Archive(t, "shop", version, world.Files{
			"templates/guard.yaml": `{{ if ne .Values.tag .Chart.Version }}{{ fail "the tag must be the chart's version" }}{{ end }}`,
		}))
	}
	world.Files{"charts.yaml": world.HelmRepository(charts.URL), "shop.yaml": world.HelmRelease("shop", "&v 1.4.2", "chart=patch") + "  values: {tag: *v}\n"}.Write(t, dir)
	if d := decodePlan(t, pawl(t, dir, 0, "plan", "-o", "json")).Decisions[0]; d.Target != "1.4.9" || d.Preflight != "passed" {
		t.Errorf("decision %+v", d)
	}
}

func TestAnIndexThatNamesARegistry(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	registry := world.NewRegistry(t)
	dir := t.TempDir()
	registry.Push("shop", "1.4.2")
	digest := registry.Push("shop", "1.4.9")
	const entry = "  - {name: shop, version: %s, digest: 0a1b, urls: ['%s/shop:%[1]s']}\n"
	charts.Intercept(world.Answer(http.StatusOK, "apiVersion: v1\nentries:\n  shop:\n"+fmt.Sprintf(entry, "1.4.2", registry.Address)+fmt.Sprintf(entry, "1.4.9", registry.Address)))
	world.Files{"charts.yaml": world.HelmRepository(charts.URL), "shop.yaml": world.HelmRelease("shop", "1.4.2", "chart=patch")}.Write(t, dir)
	cache := t.TempDir()
	expect := func(state string) {
		t.Helper()
		if d := decodePlan(t, pawl(t, dir, 0, "plan", "--data-dir", cache, "-o", "json")).Decisions[0]; d.State != state || registry.Count("/manifests/"+digest) != 1 {
			t.Errorf("decision %+v after %d downloads, want %s after 1", d, registry.Count("/manifests/"+digest), state)
		}
	}
	expect("update")
	expect("update")
	// The digests in the index stay as they were.
	digest = registry.PushArchive("shop", "1.4.9", world.Archive(t, "shop", "1.4.9", world.Files{"templates/a.yaml": `{{ fail "broken" }}`}))
	expect("blocked")
}

func TestCheckFitsAPullRequestComment(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	dir := t.TempDir()
	fleetAt := func(version string) world.Files {
		files := world.Files{"charts.yaml": world.HelmRepository(charts.URL)}
		for i := range 12 {
			name := fmt.Sprint("app", i)
			files[name+".yaml"] = world.HelmRelease(name, version)
			charts.PublishArchive(name, version, world.Archive(t, name, version, world.Files{
				"templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n{{ range until 400 }}\n  k{{ . }}: v{{ $.Chart.Version }}{{ end }}",
			}))
		}
		return files
	}
	fleetAt("1.0.0").Write(t, dir)
	checkIn(t, dir)
	fleetAt("1.1.0").Write(t, dir)
	comment := pawl(t, dir, 0, "check", "--base", "before", "-o", "markdown").Stdout
	if len(comment) > 65536 || strings.Count(comment, "preflight passed") != 12 || !strings.Contains(comment, "did not fit") ||
		strings.Count(comment, "<details>") != strings.Count(comment, "</details>") {
		t.Errorf("%d bytes:\n%.2000s", len(comment), comment)
	}
}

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
	unblockArchives := make(chan struct{})
	charts.Publish("shop", "1.4.2", "1.4.9")
	healthy := world.NewCharts(t)
	healthy.Publish("cart", "1.0.0", "1.0.1")
	charts.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			select {
			case <-unblockArchives:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	files := world.Shop(charts.URL)
	cart := world.HelmRelease("cart", "1.0.0", "chart=patch")
	files["clusters/other/cart.yaml"] = cart + "---\n" + world.HelmRepository(healthy.URL)
	for i := range 20 { // more than are downloaded from one host at once
		name := fmt.Sprint("slow", i)
		charts.Publish(name, "1.0.0")
		charts.PublishArchive(name, "1.0.1", nil)
		files["clusters/prod/"+name+".yaml"] = world.HelmRelease(name, "1.0.0", "chart=patch")
	}
	remote := world.NewRemote(t, files)
	world.Files{"config.yaml": "{roundTimeout: 1s, interval: 1h, network: {timeout: 5m}}"}.Write(t, home)
	up := world.Start(t, world.Env(home), pawlPath(), "up", remote.Address,
		"--listen", "127.0.0.1:0", "--config", filepath.Join(home, "config.yaml"))
	world.Await(t, "cart is updated", func() bool {
		return slices.Contains(remote.Subjects(), "Update cart chart to 1.0.1")
	})
	out := pawl(t, home, 0, "plan", "--server", up.Address(t, "api")).Stdout
	if strings.Count(out, "the preflight of 1.4.9 has not ended yet") != 2 {
		t.Errorf("meanwhile:\n%s", out)
	}
	close(unblockArchives)
	world.Await(t, "shop is updated, with no further scan", func() bool {
		return slices.Contains(remote.Subjects(), updateSubject)
	})
	expectSubjects(t, remote, initialSubject, "Update cart chart to 1.0.1", updateSubject)
}

func TestValuesThatMoveWithThePinAreRenderedMoved(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	dir := t.TempDir()
	const guard = `{{ if ne .Values.tag .Chart.Version }}{{ fail "the tag must be the chart's version" }}{{ end }}`
	chart := world.Files{"templates/guard.yaml": guard}
	for _, version := range []string{"1.4.2", "1.4.9"} {
		charts.PublishArchive("shop", version, world.Archive(t, "shop", version, chart))
	}
	world.Files{
		"charts.yaml": world.HelmRepository(charts.URL),
		"shop.yaml":   world.HelmRelease("shop", "&v 1.4.2", "chart=patch") + "  values: {tag: *v}\n",
	}.Write(t, dir)
	if d := firstDecision(t, dir, "plan"); d.Target != "1.4.9" || d.Preflight != "passed" {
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
	index := "apiVersion: v1\nentries:\n  shop:\n" +
		fmt.Sprintf(entry, "1.4.2", registry.Address) +
		fmt.Sprintf(entry, "1.4.9", registry.Address)
	charts.Intercept(world.Answer(http.StatusOK, index))
	world.Files{
		"charts.yaml": world.HelmRepository(charts.URL),
		"shop.yaml":   world.HelmRelease("shop", "1.4.2", "chart=patch"),
	}.Write(t, dir)
	cache := t.TempDir()
	expect := func(state string) {
		t.Helper()
		d := firstDecision(t, dir, "plan", "--data-dir", cache)
		downloads := registry.Count("/manifests/" + digest)
		if d.State != state || downloads != 1 {
			t.Errorf("decision %+v after %d downloads, want %s after 1", d, downloads, state)
		}
	}
	expect("update")
	expect("update")
	// The tag is replaced in the registry, while the digests in the index stay the same.
	broken := world.Archive(t, "shop", "1.4.9", world.Files{"templates/a.yaml": `{{ fail "broken" }}`})
	digest = registry.PushArchive("shop", "1.4.9", broken)
	expect("blocked")
}

func TestCheckFitsAPullRequestComment(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	dir := t.TempDir()
	chart := world.Files{
		"templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n" +
			"{{ range until 400 }}\n  k{{ . }}: v{{ $.Chart.Version }}{{ end }}",
	}
	fleetAt := func(version string) world.Files {
		files := world.Files{"charts.yaml": world.HelmRepository(charts.URL)}
		for i := range 12 {
			name := fmt.Sprint("app", i)
			files[name+".yaml"] = world.HelmRelease(name, version)
			charts.PublishArchive(name, version, world.Archive(t, name, version, chart))
		}
		return files
	}
	fleetAt("1.0.0").Write(t, dir)
	initRepository(t, dir)
	fleetAt("1.1.0").Write(t, dir)
	comment := pawl(t, dir, 0, "check", "--base", "before", "-o", "markdown").Stdout
	fits := len(comment) <= 65536
	hasEveryVerdict := strings.Count(comment, "preflight passed") == 12
	mentionsTheCut := strings.Contains(comment, "did not fit")
	closesEveryTag := strings.Count(comment, "<details>") == strings.Count(comment, "</details>")
	if !fits || !hasEveryVerdict || !mentionsTheCut || !closesEveryTag {
		t.Errorf("%d bytes:\n%.2000s", len(comment), comment)
	}
}

package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/reference"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	hookSecret = "bench"
	samples    = 20
	// pace is longer than webhooks are debounced for.
	pace = 2200 * time.Millisecond
)

// installation is pawl up on the tenfold fleet, with nothing left to do.
type installation struct {
	*bench
	fleet *reference.Fleet
	up    *world.Process
}

func (b *bench) running() {
	shape := reference.Tenfold
	shape.HasSolo = true
	i := &installation{bench: b, fleet: reference.New(b, shape)}
	home := b.TempDir()
	world.Files{"config.yaml": "interval: 1h\nwebhooks: [{name: ci, kind: generic, secret: " + hookSecret + "}]\n"}.Write(b, home)
	i.up = world.Start(b, world.Env(home), b.program("pawl"), "up", i.fleet.Remote.Address, "--config", filepath.Join(home, "config.yaml"), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	for i.settle(); i.fleet.Updated() < i.fleet.Releases(); {
		i.settle()
	}
	i.settle()
	i.idle()
	i.touchOneCluster()
	i.webhooks()
}

func (i *installation) settle() {
	if result := world.Run(i, i.bin, i.program("pawl"), "scan", "--wait", "--server", i.up.Address(i, "api")); result.Code != 0 {
		i.Fatalf("pawl scan: %s", result.Stderr)
	}
}

// work is what an installation has done so far.
type work struct {
	indexRequests, downloads, listings, gitRequests, builds, renders int
	took                                                             time.Duration
}

// during returns what a round does after act.
func (i *installation) during(act func()) work {
	count := func() (w work) {
		for _, r := range i.fleet.Repositories {
			w.indexRequests = w.indexRequests + r.Count("")
			w.downloads = w.downloads + r.Downloads()
		}
		metrics := world.Scrape(i, i.up.Address(i, "http"))
		w.listings = i.fleet.Remote.Count("/info/refs")
		w.gitRequests = i.fleet.Remote.Count("")
		w.builds = int(metrics.Sum("pawl_builds_total"))
		w.renders = int(metrics.Sum("pawl_preflight_duration_seconds_count"))
		return w
	}
	before := count()
	act()
	started := time.Now()
	i.settle()
	took := time.Since(started)
	after := count()
	return work{
		after.indexRequests - before.indexRequests, after.downloads - before.downloads, after.listings - before.listings,
		after.gitRequests - before.gitRequests, after.builds - before.builds, after.renders - before.renders, took,
	}
}

func (i *installation) idle() {
	w := i.during(func() {})
	i.expect(w.indexRequests == reference.Repositories && w.downloads == 0, "one conditional request a source", "idle: %d requests to %d sources, %d downloads", w.indexRequests, reference.Repositories, w.downloads)
	i.expect(w.listings == 1 && w.gitRequests == 1, "one ref listing", "idle: %d ref listings, %d other requests to git", w.listings, w.gitRequests-w.listings)
	i.expect(w.builds+w.renders == 0, "none", "idle: %d builds, %d renders, %.2f s", w.builds, w.renders, w.took.Seconds())
}

func (i *installation) touchOneCluster() {
	file := reference.ClusterDir(7) + "settings.yaml"
	w := i.during(func() {
		i.fleet.Remote.Commit("Move a cluster", world.Files{file: strings.Replace(i.fleet.Files[file], "region-", "zone-", 1)})
	})
	i.expect(w.builds == 1, "1", "a commit to one of %d clusters: %d built, %.2f s", i.fleet.Clusters, w.builds, w.took.Seconds())
}

// webhooks times each from its sending until git has taken the push.
func (i *installation) webhooks() {
	pushed := make(chan time.Time, 1)
	i.fleet.Remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(w, r)
		if strings.HasSuffix(r.URL.Path, world.PushSuffix) {
			pushed <- time.Now()
		}
	})
	var took []time.Duration
	for n := range samples {
		version := fmt.Sprint("1.4.", 10+n)
		i.fleet.Repositories[reference.Repositories-1].Publish(reference.Solo, version)
		sent := time.Now()
		world.SendWebhook(i, "http://"+i.up.Address(i, "http")+"/hooks/ci", http.Header{"Authorization": {"Bearer " + hookSecret}}, `{"sources": ["`+reference.Solo+`"]}`)
		select {
		case at := <-pushed:
			took = append(took, at.Sub(sent))
		case <-time.After(time.Minute):
			i.Fatalf("%s was not pushed", version)
		}
		if !strings.Contains(i.fleet.Remote.File(reference.ClusterDir(0)+reference.Solo+".yaml"), "version: "+version+"\n") {
			i.Fatalf("the push was not of %s", version)
		}
		time.Sleep(pace)
	}
	slices.Sort(took)
	p95 := took[samples*95/100-1]
	i.expect(p95 < time.Second, "1 s", "webhook to push: median %.2f s, 95th percentile %.2f s", took[samples/2].Seconds(), p95.Seconds())
}

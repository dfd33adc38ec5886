package main

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/reference"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	hookSecret = "bench"
	samples    = 20
	// webhookPause is the time between two webhooks. It is longer than Pawl's debounce time.
	webhookPause = 2200 * time.Millisecond
	// settleTime lets an installation give back the memory of its first updates, whose peak is printed separately.
	settleTime = 20 * time.Second
)

// installation is a pawl up process on a reference fleet.
type installation struct {
	*bench
	fleet *reference.Fleet
	home  string
	up    *world.Process
	api   *client.Client
}

// startInstallation starts pawl up on a new fleet with overlays.
func (b *bench) startInstallation(clusters int) *installation {
	return b.startInstallationOf(reference.Shape{Clusters: clusters, HasOverlays: true})
}

func (b *bench) startInstallationOf(shape reference.Shape) *installation {
	shape.HasSolo = true
	i := &installation{bench: b, fleet: reference.New(b, shape), home: b.TempDir()}
	config := "interval: 1h\nwebhooks: [{name: ci, kind: generic, secret: " + hookSecret + "}]\n"
	world.Files{"config.yaml": config}.Write(b, i.home)
	i.up = world.Start(b, world.Env(i.home), b.program("pawl"), "up", i.fleet.Remote.Address,
		"--config", filepath.Join(i.home, "config.yaml"), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	i.api = world.Dial(b, i.up.Address(b, "api"))
	return i
}

// awaitUpdates returns once the installation has pushed every update, and has read its own commits.
func (i *installation) awaitUpdates() {
	started := time.Now()
	i.scanAndWait()
	for i.fleet.Updated() < i.fleet.Releases() {
		i.scanAndWait()
	}
	i.scanAndWait()
	fmt.Printf("  %d updates were pushed and read again after %.1f s\n",
		i.fleet.Releases(), time.Since(started).Seconds())
}

// running measures an installation of 4,500 releases: an idle round, a small commit, and webhooks.
func (b *bench) running() {
	i := b.startInstallation(150)
	i.awaitUpdates()
	i.idle()
	w := i.touchOneCluster(0)
	i.expect(w.builds == 1, "1",
		"a commit to one of %d clusters: %d built, %.2f s", i.fleet.Clusters, w.builds, w.took.Seconds())
	i.webhooks()
}

// large measures an installation, of 45,000 releases by default, and compares it with one of 450.
func (b *bench) large() {
	large := b.startInstallationOf(b.largeShape)
	stop := samplePeakMemory(large.up.ID(), 2*time.Second)
	large.awaitUpdates()
	fmt.Printf("  until then, all processes together needed %d MiB\n", stop().total)

	small := b.startInstallationOf(reference.Shape{Clusters: 15, HasOverlays: b.largeShape.HasOverlays})
	small.awaitUpdates()
	time.Sleep(settleTime)
	stop = samplePeakMemory(large.up.ID(), 2*time.Second)
	commits := 0
	commitTo := func(i *installation) contender {
		return contender{fmt.Sprintf("a commit to one of %d clusters", i.fleet.Clusters), func() usage {
			commits++
			return usage{wall: i.touchOneCluster(commits).took}
		}}
	}
	ratio := b.pairedRatio(commitTo(large), commitTo(small))
	b.expect(ratio <= 2, "2 times", "a commit takes %.1f times as long as among 15 clusters", ratio)
	large.webhooks()
	total := stop().total
	b.expect(total < 1024, "1024 MiB", "all processes, while running: %d MiB", total)
}

// scanAndWait starts a scan, and returns once its round has been decided and written. Unlike pawl scan --wait, it does
// not fetch the round's decisions, which takes a large fleet longer than the round does.
func (i *installation) scanAndWait() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	scan, err := i.api.Scan(ctx, &pawlv1.ScanRequest{})
	world.Must(i, err)
	request := &pawlv1.WatchRoundRequest{RepositoryId: scan.GetRepositories()[0].GetId(), Sweep: scan.GetSweep()}
	phases, err := i.api.WatchRound(ctx, request)
	world.Must(i, err)
	for {
		response, err := phases.Recv()
		world.Must(i, err)
		if response.GetPhase() == pawlv1.Phase_PHASE_SETTLED {
			return
		}
	}
}

// work counts what an installation has done.
type work struct {
	indexRequests, downloads, listings, gitRequests, builds, renders int
	took                                                             time.Duration
}

func (i *installation) workSoFar() work {
	var w work
	for _, r := range i.fleet.Repositories {
		w.indexRequests += r.Count("")
		w.downloads += r.Downloads()
	}
	metrics := world.Scrape(i, i.up.Address(i, "http"))
	w.listings = i.fleet.Remote.Count("/info/refs")
	w.gitRequests = i.fleet.Remote.Count("")
	w.builds = int(metrics.Sum("pawl_builds_total"))
	w.renders = int(metrics.Sum("pawl_preflight_duration_seconds_count"))
	return w
}

// measureRound calls prepare, runs one round, and returns the work that this took.
func (i *installation) measureRound(prepare func()) work {
	before := i.workSoFar()
	prepare()
	started := time.Now()
	i.scanAndWait()
	took := time.Since(started)
	after := i.workSoFar()
	return work{
		indexRequests: after.indexRequests - before.indexRequests,
		downloads:     after.downloads - before.downloads,
		listings:      after.listings - before.listings,
		gitRequests:   after.gitRequests - before.gitRequests,
		builds:        after.builds - before.builds,
		renders:       after.renders - before.renders,
		took:          took,
	}
}

// idle measures a round in which nothing has changed.
func (i *installation) idle() {
	w := i.measureRound(func() {})
	i.expect(w.indexRequests == reference.Repositories && w.downloads == 0, "one conditional request a source",
		"idle: %d requests to %d sources, %d downloads", w.indexRequests, reference.Repositories, w.downloads)
	i.expect(w.listings == 1 && w.gitRequests == 1, "one ref listing",
		"idle: %d ref listings, %d other requests to git", w.listings, w.gitRequests-w.listings)
	i.expect(w.builds+w.renders == 0, "none",
		"idle: %d builds, %d renders, %.2f s", w.builds, w.renders, w.took.Seconds())
}

// touchOneCluster measures the round after a commit that changes one cluster's value. Each n gives another value.
func (i *installation) touchOneCluster(n int) work {
	file := reference.ClusterDir(i.fleet.Clusters/2) + "settings.yaml"
	edited := strings.Replace(i.fleet.Files[file], "region-", fmt.Sprintf("zone-%d-", n), 1)
	return i.measureRound(func() {
		i.fleet.Remote.Import("Move a cluster", 1, func(int) world.Files { return world.Files{file: edited} })
	})
}

// hasSolo reports whether git has a version of the chart that has one pin.
func (i *installation) hasSolo(version string) bool {
	return strings.Contains(i.fleet.Remote.File(i.fleet.SoloFile()), "version: "+version+"\n")
}

// webhooks measures the time from sending a webhook until git has accepted the resulting push.
func (i *installation) webhooks() {
	pushed := make(chan time.Time, 1)
	i.fleet.Remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(w, r)
		if strings.HasSuffix(r.URL.Path, world.PushSuffix) {
			pushed <- time.Now()
		}
	})
	url := "http://" + i.up.Address(i, "http") + "/hooks/ci"
	header := http.Header{"Authorization": {"Bearer " + hookSecret}}
	var took []time.Duration
	for n := range samples {
		version := fmt.Sprint("1.4.", 10+n)
		i.fleet.Repositories[reference.Repositories-1].Publish(reference.Solo, version)
		sent := time.Now()
		world.SendWebhook(i, url, header, `{"sources": ["`+reference.Solo+`"]}`)
		select {
		case at := <-pushed:
			took = append(took, at.Sub(sent))
		case <-time.After(time.Minute):
			i.Fatalf("%s was not pushed", version)
		}
		if !i.hasSolo(version) {
			i.Fatalf("the push was not of %s", version)
		}
		time.Sleep(webhookPause)
	}
	slices.Sort(took)
	p95 := took[samples*95/100-1]
	i.expect(p95 < time.Second, "1 s",
		"webhook to push: median %.2f s, 95th percentile %.2f s", took[samples/2].Seconds(), p95.Seconds())
}

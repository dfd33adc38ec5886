//go:build e2e

package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// Two more charts test Pawl's promises: whatever the faults, certain versions of them must never be committed.
const (
	// revertedChart is reverted over several versions, none of which may return.
	revertedChart = "mail"
	// harmfulChart deletes a volume in every version after its first, so it must never be updated.
	harmfulChart = "db"
)

const volumeClaim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

// publishGuardedCharts publishes revertedChart and harmfulChart. The harmful version comes before the running
// version in the index, so that a truncated index may list only the harmful version.
func (h *harness) publishGuardedCharts() {
	h.charts.Publish(revertedChart, "1.0.0")
	h.publish(harmfulChart)
	running := world.Archive(h.t, harmfulChart, "1.0.0", world.Files{"templates/claim.yaml": volumeClaim})
	h.charts.PublishArchive(harmfulChart, "1.0.0", running)
}

// revertSeveral lets Pawl update revertedChart by three versions, and then has a person revert it to 1.0.0.
func revertSeveral(h *harness, random *rand.Rand) {
	h.publish(revertedChart)
	h.publish(revertedChart)
	newest := h.publish(revertedChart)
	h.await(revertedChart+" "+newest+" has landed", func() bool { return h.hasLanded(revertedChart, newest) })
	work := h.t.TempDir()
	world.Git(h.t, work, "clone", "--quiet", h.remote.Dir, ".")
	h.await("the revert is pushed", func() bool {
		world.Git(h.t, work, "fetch", "--quiet")
		world.Git(h.t, work, "reset", "--quiet", "--hard", "origin/main")
		for _, cluster := range clusters {
			release := world.HelmRelease(revertedChart, "1.0.0", "chart=patch")
			world.Files{fileOf(cluster, revertedChart): release}.Write(h.t, work)
		}
		world.Git(h.t, work, "commit", "--quiet", "--all", "--message", "Take "+revertedChart+" back")
		push := exec.Command("git", "push", "--quiet", "origin", "HEAD:main")
		push.Dir = work
		push.Env = world.Env(work)
		return push.Run() == nil // the push fails if somebody else has pushed first
	})
	h.signal(fmt.Sprint("policy-engine-", random.IntN(2)), syscall.SIGKILL)
	h.awaitState(revertedChart, newest, pawlv1.State_STATE_BLOCKED)
}

// pruneArchive deletes the running version of the harmful chart, and publishes a version that has no verdict yet.
func pruneArchive(h *harness, _ *rand.Rand) {
	h.charts.Unpublish(harmfulChart, "1.0.0")
	h.awaitState(harmfulChart, h.publish(harmfulChart), pawlv1.State_STATE_BLOCKED)
}

// truncateIndex cuts the next three index replies short: just before the harmful chart's running version, or at a
// random point.
func truncateIndex(h *harness, random *rand.Rand, hit func()) func() {
	share := random.Float64()
	var served atomic.Int32
	h.charts.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != "/index.yaml" {
			next.ServeHTTP(w, r)
			return
		}
		count := served.Add(1)
		if count > 3 {
			hit()
			next.ServeHTTP(w, r)
			return
		}
		r.Header.Del("If-None-Match")
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, r)
		index := whole.Body.String()
		end := strings.Index(index, "  - apiVersion: v2\n    name: "+harmfulChart+"\n    version: \"1.0.0\"")
		if count == 3 || end < 0 {
			end = int(share * float64(len(index)))
		}
		_, _ = w.Write([]byte(index[:end]))
	})
	return func() { h.charts.Intercept(nil) }
}

// checkPromises reads from git that every rollback has held, and that no harmful version was ever committed.
func (h *harness) checkPromises() {
	for _, cluster := range clusters {
		if got := h.patchesOf(cluster, harmfulChart); !slices.Equal(got, []int{0}) {
			h.fail("%s in %s has gone through %v, although every later version deletes a volume",
				harmfulChart, cluster, got)
		}
		// Each revert goes back to patch 0, and so bars every version that was committed before it.
		got := h.patchesOf(cluster, revertedChart)
		highest := 0
		for _, patch := range got {
			if patch != 0 && patch <= highest {
				h.fail("%s in %s has gone through %v, so a rollback did not hold", revertedChart, cluster, got)
			}
			highest = max(highest, patch)
		}
	}
}

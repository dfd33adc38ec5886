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

// Two further charts must stay where they are, whatever faults follow.
const (
	// reverted is taken back over several versions, and none of those may return.
	reverted = "mail"
	// harmful deletes a volume in each version after its first, so it may never move.
	harmful = "db"
)

const volumeClaim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

// publishGuardedCharts lists the harmful version first, so that an index that is cut may have only that.
func (s *stage) publishGuardedCharts() {
	s.charts.Publish(reverted, "1.0.0")
	s.publish(harmful)
	running := world.Archive(s.t, harmful, "1.0.0", world.Files{"templates/claim.yaml": volumeClaim})
	s.charts.PublishArchive(harmful, "1.0.0", running)
}

// revertSeveral lets the chart rise by three versions, and has a person take it back to the first.
func revertSeveral(s *stage, random *rand.Rand) {
	s.publish(reverted)
	s.publish(reverted)
	newest := s.publish(reverted)
	s.await(reverted+" "+newest+" has landed", func() bool { return s.hasLanded(reverted, newest) })
	work := s.t.TempDir()
	world.Git(s.t, work, "clone", "--quiet", s.remote.Dir, ".")
	s.await("the revert is pushed", func() bool {
		world.Git(s.t, work, "fetch", "--quiet")
		world.Git(s.t, work, "reset", "--quiet", "--hard", "origin/main")
		for _, cluster := range clusters {
			world.Files{fileOf(cluster, reverted): world.HelmRelease(reverted, "1.0.0", "chart=patch")}.Write(s.t, work)
		}
		world.Git(s.t, work, "commit", "--quiet", "--all", "--message", "Take "+reverted+" back")
		push := exec.Command("git", "push", "--quiet", "origin", "HEAD:main")
		push.Dir = work
		push.Env = world.Env(work)
		return push.Run() == nil // or else someone was first
	})
	s.signal(fmt.Sprint("policy-engine-", random.IntN(2)), syscall.SIGKILL)
	s.awaitState(reverted, newest, pawlv1.State_STATE_BLOCKED)
}

// pruneArchive deletes the running version of the harmful chart, and offers a version that has no verdict yet.
func pruneArchive(s *stage, _ *rand.Rand) {
	s.charts.Unpublish(harmful, "1.0.0")
	s.awaitState(harmful, s.publish(harmful), pawlv1.State_STATE_BLOCKED)
}

// cutIndex ends the next few copies of the index early: just before the harmful chart's running version, or anywhere.
func cutIndex(s *stage, random *rand.Rand, hit func()) func() {
	share := random.Float64()
	var served atomic.Int32
	s.charts.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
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
		end := strings.Index(index, "  - apiVersion: v2\n    name: "+harmful+"\n    version: \"1.0.0\"")
		if count == 3 || end < 0 {
			end = int(share * float64(len(index)))
		}
		_, _ = w.Write([]byte(index[:end]))
	})
	return func() { s.charts.Intercept(nil) }
}

// checkPromises reads from git that every rollback has held, and that no harmful version was ever committed.
func (s *stage) checkPromises() {
	for _, cluster := range clusters {
		if got := s.patchesOf(cluster, harmful); !slices.Equal(got, []int{0}) {
			s.fail("%s in %s has gone through %v, although every later version deletes a volume", harmful, cluster, got)
		}
		// Each revert goes back to 0, and so bars all that came before it.
		got := s.patchesOf(cluster, reverted)
		highest := 0
		for _, patch := range got {
			if patch != 0 && patch <= highest {
				s.fail("%s in %s has gone through %v, so a rollback did not hold", reverted, cluster, got)
			}
			highest = max(highest, patch)
		}
	}
}

package journeys

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	claimIsLost = "data-loss: Helm would delete PersistentVolumeClaim data"
	notCompared = "it was not compared with the running version"
)

func chartWithClaim(t *testing.T, version string) []byte {
	t.Helper()
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}"
	return world.Archive(t, "shop", version, world.Files{"templates/claim.yaml": claim})
}

func shopFleet(t *testing.T, chartsURL string, annotations ...string) *world.Remote {
	t.Helper()
	repository := world.HelmRepository(chartsURL)
	if strings.HasPrefix(chartsURL, "oci://") {
		repository += "  type: oci\n"
	}
	release := world.HelmRelease("shop", "1.4.2", append(annotations, "chart=patch")...)
	return world.NewRemote(t, world.Files{"charts.yaml": repository, "shop.yaml": release})
}

// onPath has a fault answer the requests whose path matches.
func onPath(pattern string, fault world.Interceptor) world.Interceptor {
	matches := regexp.MustCompile(pattern).MatchString
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if matches(r.URL.Path) {
			fault(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// without cuts what matches out of every reply.
func without(pattern string) world.Interceptor {
	cut := regexp.MustCompile(pattern)
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("If-None-Match")
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, r)
		_, _ = io.WriteString(w, cut.ReplaceAllString(whole.Body.String(), ""))
	}
}

func both(outer, inner world.Interceptor) world.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		outer(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { inner(w, r, next) }))
	}
}

var (
	answerNotFound = world.Answer(http.StatusNotFound, "")
	answerSignIn   = world.Answer(http.StatusOK, "<html>Sign in</html>")
	halfAnIndex    = onPath("index", without(`  - apiVersion: v2\n.*\n.*"1\.4\.2"\n(    .*\n)*`))
	prunedFrom142  = both(halfAnIndex, onPath(`1\.4\.2\.tgz`, answerNotFound))
)

// applyOnce returns the fleet's only decision.
func applyOnce(t *testing.T, remote *world.Remote, data string) decision {
	t.Helper()
	return decodePlan(t, pawl(t, t.TempDir(), 0, "apply", remote.Address, "--data-dir", data, "-o", "json")).Decisions[0]
}

func expectBlocked(t *testing.T, d decision, verdict, reason string) {
	t.Helper()
	if d.State != "blocked" || d.Preflight != verdict || !strings.Contains(d.Reason, reason) {
		t.Errorf("got %s, %s: %s\nwant blocked, %s: %s", d.State, d.Preflight, d.Reason, verdict, reason)
	}
}

func TestABlockedUpgradeStaysBlockedWhenTheRunningChartGoes(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]world.Interceptor{
		"it is pruned":                   prunedFrom142,
		"it answers 404":                 onPath(`1\.4\.2\.tgz`, answerNotFound),
		"a sign-in page":                 onPath(`1\.4\.2\.tgz`, answerSignIn),
		"a sign-in page, and no digests": both(onPath("index", without(`    digest: .*\n`)), onPath(`1\.4\.2\.tgz`, answerSignIn)),
		"half an index":                  halfAnIndex,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			charts := world.NewCharts(t)
			charts.PublishArchive("shop", "1.4.2", chartWithClaim(t, "1.4.2"))
			remote := shopFleet(t, charts.URL)
			sawNoUpdate := t.TempDir()
			sawTheBlock := t.TempDir()
			cold := t.TempDir()
			applyOnce(t, remote, sawNoUpdate)
			charts.Publish("shop", "1.4.9")
			expectBlocked(t, applyOnce(t, remote, sawTheBlock), "failed", claimIsLost)

			charts.Intercept(fault)
			expectBlocked(t, applyOnce(t, remote, sawTheBlock), "failed", claimIsLost)
			expectBlocked(t, applyOnce(t, remote, sawNoUpdate), "failed", claimIsLost)
			expectBlocked(t, applyOnce(t, remote, cold), "unverified", "set pawl.dev/accept: 1.4.9")

			charts.Intercept(nil)
			expectBlocked(t, applyOnce(t, remote, cold), "failed", claimIsLost)
			expectSubjects(t, remote, added)
		})
	}
}

func TestAHarmlessUpgradeGoesOnFromAVersionThatARegistryHasDropped(t *testing.T) {
	t.Parallel()
	registry := world.NewRegistry(t)
	data := t.TempDir()
	registry.Push("shop", "1.4.2")
	remote := shopFleet(t, registry.Address)
	applyOnce(t, remote, data)
	// The second time, the running version has been seen only as a candidate.
	for _, step := range []struct{ dropped, next string }{{`1\.4\.2`, "1.4.8"}, {`1\.4\.[28]`, "1.4.9"}} {
		registry.Push("shop", step.next)
		registry.Intercept(both(onPath("tags/list", without(`"`+step.dropped+`",`)), onPath(step.dropped, answerNotFound)))
		if d := applyOnce(t, remote, data); d.Target != step.next || d.Preflight != "passed" {
			t.Errorf("decision %+v", d)
		}
	}
	expectSubjects(t, remote, added, "Update shop chart to 1.4.8", updated)
}

// startUp runs an installation that scans often.
func startUp(t *testing.T, remote *world.Remote, data string) *world.Process {
	t.Helper()
	home := t.TempDir()
	world.Files{"config.yaml": "interval: 1s"}.Write(t, home)
	return world.Start(t, world.Env(home), filepath.Join(bin, "pawl"),
		"up", remote.Address, "--listen", "127.0.0.1:0", "--data-dir", data, "--config", filepath.Join(home, "config.yaml"))
}

func awaitPlan(t *testing.T, up *world.Process, pattern string) {
	t.Helper()
	shown := regexp.MustCompile(pattern)
	dir := t.TempDir()
	world.Await(t, "the plan has "+pattern, func() bool {
		return shown.MatchString(world.Run(t, dir, filepath.Join(bin, "pawl"), "plan", "--server", up.Address(t, "api")).Stdout)
	})
}

func TestAnInstallationKeepsTheRunningChart(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	data := t.TempDir()
	charts.PublishArchive("shop", "1.4.2", chartWithClaim(t, "1.4.2"))
	remote := shopFleet(t, charts.URL)
	up := startUp(t, remote, data)
	world.Await(t, "the chart is downloaded, with no update in view", func() bool {
		kept, _ := filepath.Glob(filepath.Join(data, "scanner", "archives-v1", "[0-9a-f]*"))
		return len(kept) > 0
	})
	charts.Intercept(prunedFrom142)
	charts.Publish("shop", "1.4.9")
	awaitPlan(t, up, "blocked .*1.4.9 fails preflight .*"+claimIsLost)

	// The scanner's folder is only a cache, and another replica would not have it.
	up.Stop()
	world.Must(t, os.RemoveAll(filepath.Join(data, "scanner")))
	charts.PublishArchive("shop", "1.4.10", chartWithClaim(t, "1.4.10"))
	awaitPlan(t, startUp(t, remote, data), `current +shop +1\.4\.10`)
	expectSubjects(t, remote, added, "Update shop chart to 1.4.10")
	if message := remote.Git("log", "-1", "main"); !strings.Contains(message, "Preflight: passed") {
		t.Errorf("the commit:\n%s", message)
	}
}

func TestAnInstallationThatNeverHadTheRunningChartBlocksUntilItHas(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	charts.PublishArchive("shop", "1.4.2", chartWithClaim(t, "1.4.2"))
	charts.Publish("shop", "1.4.9")
	charts.Intercept(prunedFrom142)
	remote := shopFleet(t, charts.URL)
	up := startUp(t, remote, t.TempDir())
	awaitPlan(t, up, "blocked .*"+notCompared+".*does not list shop 1.4.2")
	charts.Intercept(onPath(`1\.4\.2\.tgz`, answerNotFound))
	awaitPlan(t, up, "blocked .*"+notCompared+".*answered 404")
	charts.Intercept(nil)
	awaitPlan(t, up, "blocked .*"+claimIsLost)
	expectSubjects(t, remote, added)
}

func TestOnlyChartsThatMayBeComparedAreKeptAndOnlyOnce(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	dir := t.TempDir()
	data := t.TempDir()
	files := world.Files{"charts.yaml": world.HelmRepository(charts.URL)}
	downloads := map[string]int{"managed": 1, "held": 1, "unmanaged": 0, "unchecked": 0}
	for name, annotations := range map[string][]string{
		"managed": {"chart=patch"}, "held": {"chart=patch", "hold=Not now"}, "unmanaged": nil, "unchecked": {"chart=patch", "preflight=off"},
	} {
		charts.Publish(name, "1.0.0")
		files[name+".yaml"] = world.HelmRelease(name, "1.0.0", annotations...)
	}
	files.Write(t, dir)
	pawl(t, dir, 0, "plan", "--data-dir", data)
	pawl(t, dir, 0, "plan", "--data-dir", data)
	for name, want := range downloads {
		if got := charts.Count("/" + name + "-1.0.0.tgz"); got != want {
			t.Errorf("%s was asked for %d times, want %d", name, got, want)
		}
	}
}

func TestACachedPassDoesNotCommitADeletedChart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		isRegistry bool
		fault      world.Interceptor
		finding    string
	}{
		"404":            {false, onPath(`1\.4\.9\.tgz`, answerNotFound), "missing-chart"},
		"a sign-in page": {false, onPath(`1\.4\.9\.tgz`, answerSignIn), "digest"},
		"no manifest":    {true, onPath(`manifests/1\.4\.9`, answerNotFound), "missing-chart"},
		"no layer":       {true, onPath(`blobs/`, answerNotFound), "missing-chart"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			charts := world.NewCharts(t)
			registry := world.NewRegistry(t)
			data := t.TempDir()
			for _, version := range []string{"1.4.2", "1.4.9"} {
				charts.Publish("shop", version)
				registry.Push("shop", version)
			}
			server := charts.Server
			address := charts.URL
			if c.isRegistry {
				server = registry.Server
				address = registry.Address
			}
			remote := shopFleet(t, address)
			if d := decodePlan(t, pawl(t, data, 0, "plan", remote.Address, "--data-dir", data, "-o", "json")).Decisions[0]; d.Preflight != "passed" {
				t.Fatalf("decision %+v", d)
			}
			server.Intercept(c.fault)
			expectBlocked(t, applyOnce(t, remote, data), "failed", c.finding+": ")
			expectSubjects(t, remote, added)

			// That it is back costs no download to learn.
			server.Intercept(onPath(`\.tgz|blobs/`, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodHead {
					t.Errorf("%s %s", r.Method, r.URL.Path)
				}
				next.ServeHTTP(w, r)
			}))
			applyOnce(t, remote, data)
			expectSubjects(t, remote, added, updated)
		})
	}
}

func TestAChartThatIsDeletedWhileItWaitsForAWindowIsNotCommitted(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2", "1.4.8", "1.4.9")
	closed := fmt.Sprintf("window=0 %d * * * for 1h UTC", time.Now().UTC().Add(12*time.Hour).Hour())
	remote := shopFleet(t, charts.URL, closed)
	up := startUp(t, remote, t.TempDir())
	awaitPlan(t, up, `waiting +shop +1\.4\.2 +1\.4\.9 .*window`)
	scans := charts.Count("index.yaml")
	world.Await(t, "further scans", func() bool { return charts.Count("index.yaml") >= scans+2 })
	if asked := charts.Count("1.4.9.tgz"); asked != 1 {
		t.Errorf("the candidate was asked for %d times while it waited", asked)
	}

	charts.Intercept(onPath(`1\.4\.9\.tgz`, answerNotFound))
	remote.Commit("Open the window", world.Files{"shop.yaml": world.HelmRelease("shop", "1.4.2", "chart=patch")})
	awaitPlan(t, up, `blocked +shop +1\.4\.8 .*missing-chart`)
	expectSubjects(t, remote, added, "Open the window", "Update shop chart to 1.4.8")
}

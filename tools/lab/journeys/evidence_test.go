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
	volumeClaim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	claimIsLost = "data-loss: Helm would delete PersistentVolumeClaim data"
	notCompared = "it was not compared with the running version"
)

func chartWithClaim(t *testing.T, version string) []byte {
	t.Helper()
	return world.Archive(t, "shop", version, world.Files{"templates/claim.yaml": volumeClaim})
}

// shopFleet returns a remote with a single release: shop 1.4.2, which takes patch updates.
func shopFleet(t *testing.T, chartsURL string, annotations ...string) *world.Remote {
	t.Helper()
	repository := world.HelmRepository(chartsURL)
	if strings.HasPrefix(chartsURL, "oci://") {
		repository += "  type: oci\n"
	}
	release := world.HelmRelease("shop", "1.4.2", append(annotations, "chart=patch")...)
	return world.NewRemote(t, world.Files{"charts.yaml": repository, "shop.yaml": release})
}

// onPath applies an interceptor only to the requests whose path matches pattern.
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

// removeFromReplies cuts every match of pattern out of every reply.
func removeFromReplies(pattern string) world.Interceptor {
	cut := regexp.MustCompile(pattern)
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("If-None-Match")
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, r)
		_, _ = io.WriteString(w, cut.ReplaceAllString(whole.Body.String(), ""))
	}
}

// chain passes a request through outer, and then through inner.
func chain(outer, inner world.Interceptor) world.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		outer(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { inner(w, r, next) }))
	}
}

var (
	answerNotFound = world.Answer(http.StatusNotFound, "")
	answerSignIn   = world.Answer(http.StatusOK, "<html>Sign in</html>")
	// hide142FromIndex drops version 1.4.2 from the index, but still serves its archive.
	hide142FromIndex = onPath("index", removeFromReplies(`  - apiVersion: v2\n.*\n.*"1\.4\.2"\n(    .*\n)*`))
	// prune142 drops both the index entry and the archive of version 1.4.2.
	prune142 = chain(hide142FromIndex, onPath(`1\.4\.2\.tgz`, answerNotFound))
)

// applyOnce runs pawl apply with the data directory data, and returns the fleet's only decision.
func applyOnce(t *testing.T, remote *world.Remote, data string) decision {
	t.Helper()
	return firstDecision(t, t.TempDir(), "apply", remote.Address, "--data-dir", data)
}

func expectBlocked(t *testing.T, d decision, verdict, reason string) {
	t.Helper()
	if d.State != "blocked" || d.Preflight != verdict || !strings.Contains(d.Reason, reason) {
		t.Errorf("got %s, %s: %s\nwant blocked, %s: %s", d.State, d.Preflight, d.Reason, verdict, reason)
	}
}

func TestABlockedUpgradeStaysBlockedWhenTheRunningChartGoes(t *testing.T) {
	t.Parallel()
	withoutDigests := onPath("index", removeFromReplies(`    digest: .*\n`))
	faults := map[string]world.Interceptor{
		"it is pruned":                   prune142,
		"it answers 404":                 onPath(`1\.4\.2\.tgz`, answerNotFound),
		"a sign-in page":                 onPath(`1\.4\.2\.tgz`, answerSignIn),
		"a sign-in page, and no digests": chain(withoutDigests, onPath(`1\.4\.2\.tgz`, answerSignIn)),
		"half an index":                  hide142FromIndex,
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			charts := world.NewCharts(t)
			charts.PublishArchive("shop", "1.4.2", chartWithClaim(t, "1.4.2"))
			remote := shopFleet(t, charts.URL)
			// These are three data directories, named for what Pawl has seen with each before the fault.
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
			expectSubjects(t, remote, initialSubject)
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
	// In the second step, Pawl has seen the running version, 1.4.8, only as a candidate.
	for _, step := range []struct{ dropped, next string }{{`1\.4\.2`, "1.4.8"}, {`1\.4\.[28]`, "1.4.9"}} {
		registry.Push("shop", step.next)
		unlisted := onPath("tags/list", removeFromReplies(`"`+step.dropped+`",`))
		registry.Intercept(chain(unlisted, onPath(step.dropped, answerNotFound)))
		if d := applyOnce(t, remote, data); d.Target != step.next || d.Preflight != "passed" {
			t.Errorf("decision %+v", d)
		}
	}
	expectSubjects(t, remote, initialSubject, "Update shop chart to 1.4.8", updateSubject)
}

// startFrequentScans starts pawl up with a scan interval of one second.
func startFrequentScans(t *testing.T, remote *world.Remote, data string) *world.Process {
	t.Helper()
	home := t.TempDir()
	world.Files{"config.yaml": "interval: 1s"}.Write(t, home)
	return world.Start(t, world.Env(home), pawlPath(), "up", remote.Address,
		"--listen", "127.0.0.1:0", "--data-dir", data, "--config", filepath.Join(home, "config.yaml"))
}

func awaitPlan(t *testing.T, up *world.Process, pattern string) {
	t.Helper()
	shown := regexp.MustCompile(pattern)
	dir := t.TempDir()
	world.Await(t, "the plan has "+pattern, func() bool {
		result := world.Run(t, dir, pawlPath(), "plan", "--server", up.Address(t, "api"))
		return shown.MatchString(result.Stdout)
	})
}

func TestAnInstallationKeepsTheRunningChart(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	data := t.TempDir()
	charts.PublishArchive("shop", "1.4.2", chartWithClaim(t, "1.4.2"))
	remote := shopFleet(t, charts.URL)
	up := startFrequentScans(t, remote, data)
	world.Await(t, "the chart is downloaded, with no update in view", func() bool {
		kept, _ := filepath.Glob(filepath.Join(data, "scanner", "archives-v1", "[0-9a-f]*"))
		return len(kept) > 0
	})
	charts.Intercept(prune142)
	charts.Publish("shop", "1.4.9")
	awaitPlan(t, up, "blocked .*1.4.9 fails preflight .*"+claimIsLost)

	// The scanner's folder is only a cache, and another replica would not have it.
	up.Stop()
	world.Must(t, os.RemoveAll(filepath.Join(data, "scanner")))
	charts.PublishArchive("shop", "1.4.10", chartWithClaim(t, "1.4.10"))
	awaitPlan(t, startFrequentScans(t, remote, data), `current +shop +1\.4\.10`)
	expectSubjects(t, remote, initialSubject, "Update shop chart to 1.4.10")
	if message := remote.Git("log", "-1", "main"); !strings.Contains(message, "Preflight: passed") {
		t.Errorf("the commit:\n%s", message)
	}
}

func TestAnInstallationThatNeverHadTheRunningChartBlocksUntilItHas(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	charts.PublishArchive("shop", "1.4.2", chartWithClaim(t, "1.4.2"))
	charts.Publish("shop", "1.4.9")
	charts.Intercept(prune142)
	remote := shopFleet(t, charts.URL)
	up := startFrequentScans(t, remote, t.TempDir())
	awaitPlan(t, up, "blocked .*"+notCompared+".*does not list shop 1.4.2")
	charts.Intercept(onPath(`1\.4\.2\.tgz`, answerNotFound))
	awaitPlan(t, up, "blocked .*"+notCompared+".*answered 404")
	charts.Intercept(nil)
	awaitPlan(t, up, "blocked .*"+claimIsLost)
	expectSubjects(t, remote, initialSubject)
}

func TestOnlyChartsThatMayBeComparedAreKeptAndOnlyOnce(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	dir := t.TempDir()
	data := t.TempDir()
	files := world.Files{"charts.yaml": world.HelmRepository(charts.URL)}
	releases := map[string]struct {
		annotations   []string
		wantDownloads int
	}{
		"managed":   {annotations: []string{"chart=patch"}, wantDownloads: 1},
		"held":      {annotations: []string{"chart=patch", "hold=Not now"}, wantDownloads: 1},
		"unmanaged": {wantDownloads: 0},
		"unchecked": {annotations: []string{"chart=patch", "preflight=off"}, wantDownloads: 0},
	}
	for name, release := range releases {
		charts.Publish(name, "1.0.0")
		files[name+".yaml"] = world.HelmRelease(name, "1.0.0", release.annotations...)
	}
	files.Write(t, dir)
	pawl(t, dir, 0, "plan", "--data-dir", data)
	pawl(t, dir, 0, "plan", "--data-dir", data)
	for name, release := range releases {
		if got := charts.Count("/" + name + "-1.0.0.tgz"); got != release.wantDownloads {
			t.Errorf("%s was requested %d times, want %d", name, got, release.wantDownloads)
		}
	}
}

func TestACachedPassDoesNotCommitADeletedChart(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		isRegistry bool
		fault      world.Interceptor
		finding    string
	}{
		"404":            {fault: onPath(`1\.4\.9\.tgz`, answerNotFound), finding: "missing-chart"},
		"a sign-in page": {fault: onPath(`1\.4\.9\.tgz`, answerSignIn), finding: "digest"},
		"no manifest": {
			isRegistry: true, fault: onPath(`manifests/1\.4\.9`, answerNotFound), finding: "missing-chart",
		},
		"no layer": {isRegistry: true, fault: onPath(`blobs/`, answerNotFound), finding: "missing-chart"},
	}
	for name, c := range tests {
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
			if d := firstDecision(t, data, "plan", remote.Address, "--data-dir", data); d.Preflight != "passed" {
				t.Fatalf("decision %+v", d)
			}
			server.Intercept(c.fault)
			expectBlocked(t, applyOnce(t, remote, data), "failed", c.finding+": ")
			expectSubjects(t, remote, initialSubject)

			// Pawl learns that the chart is back from HEAD requests, without downloading it again.
			server.Intercept(onPath(`\.tgz|blobs/`, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodHead {
					t.Errorf("%s %s", r.Method, r.URL.Path)
				}
				next.ServeHTTP(w, r)
			}))
			applyOnce(t, remote, data)
			expectSubjects(t, remote, initialSubject, updateSubject)
		})
	}
}

func TestAChartThatIsDeletedWhileItWaitsForAWindowIsNotCommitted(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2", "1.4.8", "1.4.9")
	closed := fmt.Sprintf("window=0 %d * * * for 1h UTC", time.Now().UTC().Add(12*time.Hour).Hour())
	remote := shopFleet(t, charts.URL, closed)
	up := startFrequentScans(t, remote, t.TempDir())
	awaitPlan(t, up, `waiting +shop +1\.4\.2 +1\.4\.9 .*window`)
	scans := charts.Count("index.yaml")
	world.Await(t, "further scans", func() bool { return charts.Count("index.yaml") >= scans+2 })
	if requests := charts.Count("1.4.9.tgz"); requests != 1 {
		t.Errorf("the candidate was requested %d times while it waited", requests)
	}

	charts.Intercept(onPath(`1\.4\.9\.tgz`, answerNotFound))
	remote.Commit("Open the window", world.Files{"shop.yaml": world.HelmRelease("shop", "1.4.2", "chart=patch")})
	awaitPlan(t, up, `blocked +shop +1\.4\.8 .*missing-chart`)
	expectSubjects(t, remote, initialSubject, "Open the window", "Update shop chart to 1.4.8")
}

package embedded

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// httpAddressRecorder is a log handler that discards every record, but keeps the address of the HTTP port.
type httpAddressRecorder struct {
	slog.Handler
	address atomic.Pointer[string]
}

func (*httpAddressRecorder) Enabled(context.Context, slog.Level) bool { return true }

func (r *httpAddressRecorder) Handle(_ context.Context, record slog.Record) error {
	for attribute := range record.Attrs {
		if attribute.Key == "http" {
			r.address.Store(new(attribute.Value.String()))
		}
	}
	return nil
}

// alertFixture is an installation that learns about its clusters only from Flux's alerts. It has just committed shop
// 1.1.0 to staging, and prod is waiting for the soak.
type alertFixture struct {
	*installation
	recorder *httpAddressRecorder
}

const (
	updateShopSubject = "Update shop chart to 1.1.0"

	alertPolicy = "waves: [{name: staging, match: {cluster: staging}, soak: 24h}, {name: prod}]\n" +
		"rules: [{autoRollback: true}]"
	alertConfig = "interval: 1000h\n" +
		"clusters: [{name: staging, alertToken: staging-token}, {name: prod, alertToken: prod-token}]"
)

// newAlertFixture adds the given fields to the spec of the release in staging.
func newAlertFixture(t *testing.T, stagingSpec ...string) alertFixture {
	t.Helper()
	shop := newMockServer(t, func(w http.ResponseWriter, r *http.Request) {
		serveIndex("shop", "1.1.0")(w, r)
		// A rollback needs its target to be published.
		_, _ = fmt.Fprintln(w, "  - {name: shop, version: 1.0.0, urls: [shop-1.0.0.tgz]}")
	})
	spec := "spec: {" + strings.Join(append(stagingSpec, "chart:"), ", ")
	files := map[string]string{
		"clusters/staging/shop.yaml": strings.Replace(releaseManifests("shop", shop), "spec: {chart:", spec, 1),
		"clusters/prod/shop.yaml":    releaseManifests("shop", shop),
		"pawl.yaml":                  alertPolicy,
	}
	f := alertFixture{
		installation: newInstallation(t, startTime, files, alertConfig),
		recorder:     &httpAddressRecorder{Handler: slog.DiscardHandler},
	}
	f.options.HTTP = "127.0.0.1:0"
	f.options.Logger = slog.New(f.recorder)
	f.launch()
	f.awaitIdle(anyGeneration)
	f.expectCommits(updateShopSubject)
	return f
}

// alertBody returns a Flux event about the release shop, at the clock's time.
func (f alertFixture) alertBody(reason, version string) string {
	const format = `{"involvedObject": {"kind": "HelmRelease", "namespace": "web", "name": "shop"}, ` +
		`"reason": %q, "timestamp": %q, "metadata": {"revision": %q}}`
	return fmt.Sprintf(format, reason, f.clock.Now().Format(time.RFC3339), version)
}

// postAlert posts a body that is signed with the token, and returns the response's status code.
func (f alertFixture) postAlert(t *testing.T, cluster, token, body string) int {
	t.Helper()
	url := "http://" + *f.recorder.address.Load() + "/alerts/" + cluster
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	must(t, err)
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(body))
	request.Header.Set("X-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}

func (f alertFixture) sendStagingAlert(reason, version string) {
	f.t.Helper()
	if code := f.postAlert(f.t, "staging", "staging-token", f.alertBody(reason, version)); code != http.StatusOK {
		f.t.Fatalf("the alert %s got status %d", reason, code)
	}
}

// awaitProdReason waits until prod's decision has the reason. That is the first decision, as prod sorts before staging.
func (f alertFixture) awaitProdReason(reason string) {
	f.t.Helper()
	f.await(reason, func() bool { return strings.Contains(f.firstReason(), reason) })
	f.awaitIdle(anyGeneration)
}

func TestSoakCountsFromTheAlert(t *testing.T) {
	t.Parallel()
	f := newAlertFixture(t)
	f.clock.Advance(48 * time.Hour)
	f.awaitProdReason("for wave staging, as cluster staging has not reported yet")
	f.sendStagingAlert("UpgradeSucceeded", "1.1.0+0123456789ab")
	f.awaitProdReason("for its soak in wave staging to end on Thu 2025-01-09 12:00 UTC")
	f.stop()
	f.start()
	f.clock.Advance(24*time.Hour - time.Second)
	f.awaitIdle(anyGeneration)
	f.expectCommits(updateShopSubject)
	f.clock.Advance(time.Second)
	f.awaitIdle(anyGeneration)
	f.expectCommits(updateShopSubject, updateShopSubject)
}

func TestAnAlertOfFailureRollsBackOnce(t *testing.T) {
	t.Parallel()
	f := newAlertFixture(t)
	_, err := f.Suspend(t.Context(), &pawlv1.SuspendRequest{Scope: &pawlv1.Scope{Cluster: "staging"}, Author: onCall})
	must(t, err)
	f.sendStagingAlert("UpgradeSucceeded", "1.1.0")
	f.sendStagingAlert("TestFailed", "1.1.0")
	f.awaitProdReason("1.1.0 is quarantined: the upgrade to it failed in staging")
	f.expectCommits(updateShopSubject)

	_, err = f.Resume(t.Context(), &pawlv1.ResumeRequest{Author: onCall, All: true})
	must(t, err)
	f.awaitProdReason("staging went back from it to 1.0.0")

	// Neither a late success of the upgrade nor a failure of the rollback causes another commit.
	laterAlerts := []struct{ reason, version string }{{"UpgradeSucceeded", "1.1.0"}, {"UpgradeFailed", "1.0.0"}}
	for _, alert := range laterAlerts {
		f.clock.Advance(48 * time.Hour)
		f.sendStagingAlert(alert.reason, alert.version)
		scan, err := f.Scan(t.Context(), &pawlv1.ScanRequest{})
		must(t, err)
		f.awaitIdle(scan.GetSweep())
	}
	f.expectCommits(updateShopSubject, "Roll back shop chart to 1.0.0")
}

func TestAnAlertOfFailedTestsCountsOnlyIfFluxCountsIt(t *testing.T) {
	t.Parallel()
	const (
		ignore = "test: {enable: true, ignoreFailures: true}"
		soaks  = "for its soak in wave staging to end"
	)
	for name, c := range map[string]struct{ spec, action, want string }{
		"ignored":                  {ignore, "Upgrade", soaks},
		"ignored after an upgrade": {"upgrade: {remediation: {ignoreTestFailures: true}}", "Upgrade", soaks},
		"ignored after an install": {"install: {remediation: {ignoreTestFailures: true}}", "Install", soaks},
		"overridden": {
			ignore + ", upgrade: {remediation: {ignoreTestFailures: false}}", "Upgrade", "1.1.0 is quarantined",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newAlertFixture(t, c.spec)
			f.sendStagingAlert(c.action+"Succeeded", "1.1.0")
			f.sendStagingAlert("TestFailed", "1.1.0")
			scan, err := f.Scan(t.Context(), &pawlv1.ScanRequest{})
			must(t, err)
			f.awaitIdle(scan.GetSweep())
			f.awaitProdReason(c.want)
			if c.want == soaks {
				f.expectCommits(updateShopSubject)
			}
		})
	}
}

func TestOnlySignedAndRecentAlertsCount(t *testing.T) {
	t.Parallel()
	f := newAlertFixture(t)
	old := f.alertBody("UpgradeFailed", "1.1.0")
	f.clock.Advance(2 * time.Hour)
	failure := f.alertBody("UpgradeFailed", "1.1.0")
	tooLarge := failure + strings.Repeat(" ", 1<<20)
	otherKind := strings.Replace(failure, "HelmRelease", "Kustomization", 1)
	tests := []struct {
		name, cluster, token, body string
		wantStatus                 int
	}{
		{"another cluster's token", "staging", "prod-token", failure, http.StatusUnauthorized},
		{"no token", "staging", "", failure, http.StatusUnauthorized},
		{"no such cluster", "lab", "", failure, http.StatusUnauthorized},
		{"a replay", "staging", "staging-token", old, http.StatusBadRequest},
		{"no event", "staging", "staging-token", "[]", http.StatusBadRequest},
		{"no version", "staging", "staging-token", f.alertBody("UpgradeFailed", ""), http.StatusBadRequest},
		{"too large", "staging", "staging-token", tooLarge, http.StatusRequestEntityTooLarge},
		{"another kind", "staging", "staging-token", otherKind, http.StatusNoContent},
		{"not an upgrade", "staging", "staging-token", f.alertBody("DriftDetected", "1.1.0"), http.StatusNoContent},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := f.postAlert(t, test.cluster, test.token, test.body); got != test.wantStatus {
				t.Errorf("status = %d, want %d", got, test.wantStatus)
			}
		})
	}
	clusters, err := f.ListClusters(t.Context(), &pawlv1.ListClustersRequest{})
	must(t, err)
	if clusters.GetClusters()[0].GetHeardAt() != nil {
		t.Errorf("an alert was recorded: %v", clusters)
	}
}

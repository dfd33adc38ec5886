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

	"github.com/jonboulle/clockwork"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// httpAddress learns from the log which port was opened.
type httpAddress struct {
	slog.Handler
	atomic.Pointer[string]
}

func (*httpAddress) Enabled(context.Context, slog.Level) bool { return true }

func (a *httpAddress) Handle(_ context.Context, record slog.Record) error {
	for attribute := range record.Attrs {
		if attribute.Key == "http" {
			a.Store(new(attribute.Value.String()))
		}
	}
	return nil
}

// alerted has shop 1.1.0 just committed to staging, of which only alerts tell.
type alerted struct {
	*installation
	address *httpAddress
}

const toStaging = "Update shop chart to 1.1.0"

func newAlerted(t *testing.T) alerted {
	t.Helper()
	shop := newPeer(t, func(w http.ResponseWriter, r *http.Request) {
		index("shop", "1.1.0")(w, r)
		// A rollback needs its target to be published.
		_, _ = fmt.Fprintln(w, "  - {name: shop, version: 1.0.0, urls: [shop-1.0.0.tgz]}")
	})
	release := fmt.Sprintf(manifests, "shop", shop.URL)
	a := alerted{address: &httpAddress{Handler: slog.DiscardHandler}, installation: newInstallation(t, clockwork.NewFakeClockAt(installed), map[string]string{
		"clusters/staging/shop.yaml": release, "clusters/prod/shop.yaml": release,
		"pawl.yaml": "waves: [{name: staging, match: {cluster: staging}, soak: 24h}, {name: prod}]\nrules: [{autoRollback: true}]",
	}, "interval: 1000h\nclusters: [{name: staging, alertToken: staging-token}, {name: prod, alertToken: prod-token}]")}
	a.options.HTTP, a.options.Logger = "127.0.0.1:0", slog.New(a.address)
	a.launch().rest(0)
	a.expectCommits(toStaging)
	return a
}

func (a alerted) event(reason, version string) string {
	return fmt.Sprintf(`{"involvedObject": {"kind": "HelmRelease", "namespace": "web", "name": "shop"}, "reason": %q, "timestamp": %q, "metadata": {"revision": %q}}`,
		reason, a.clock.Now().Format(time.RFC3339), version)
}

func (a alerted) post(cluster, token, body string) int {
	request, err := http.NewRequestWithContext(a.t.Context(), http.MethodPost, "http://"+*a.address.Load()+"/alerts/"+cluster, strings.NewReader(body))
	must(a.t, err)
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(body))
	request.Header.Set("X-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	must(a.t, err)
	must(a.t, response.Body.Close())
	return response.StatusCode
}

func (a alerted) send(reason, version string) {
	a.t.Helper()
	if code := a.post("staging", "staging-token", a.event(reason, version)); code != http.StatusOK {
		a.t.Fatalf("%s got %d", reason, code)
	}
}

// awaitProd goes by the first decision, as prod sorts before staging.
func (a alerted) awaitProd(reason string) {
	a.t.Helper()
	a.await(reason, func() bool { return strings.Contains(a.reason(), reason) })
	a.rest(0)
}

func TestSoakCountsFromTheAlert(t *testing.T) {
	t.Parallel()
	a := newAlerted(t)
	a.clock.Advance(48 * time.Hour)
	a.awaitProd("for wave staging, as cluster staging has not reported yet")
	a.send("UpgradeSucceeded", "1.1.0+0123456789ab")
	a.awaitProd("for its soak in wave staging to end on Thu 2025-01-09 12:00 UTC")
	a.stop()
	a.start()
	a.clock.Advance(24*time.Hour - time.Second)
	a.rest(0)
	a.expectCommits(toStaging)
	a.clock.Advance(time.Second)
	a.rest(0)
	a.expectCommits(toStaging, toStaging)
}

func TestAnAlertOfFailureRollsBackOnce(t *testing.T) {
	t.Parallel()
	a := newAlerted(t)
	_, err := a.Suspend(t.Context(), &pawlv1.SuspendRequest{Scope: &pawlv1.Scope{Cluster: "staging"}, Author: onCall})
	must(t, err)
	a.send("UpgradeSucceeded", "1.1.0")
	a.send("TestFailed", "1.1.0")
	a.awaitProd("1.1.0 is quarantined: the upgrade to it failed in staging")
	a.expectCommits(toStaging)

	_, err = a.Resume(t.Context(), &pawlv1.ResumeRequest{Author: onCall, All: true})
	must(t, err)
	a.awaitProd("staging went back from it to 1.0.0")
	// Neither a success that comes too late, nor a failure of the way back, moves anything again.
	for _, event := range [][2]string{{"UpgradeSucceeded", "1.1.0"}, {"UpgradeFailed", "1.0.0"}} {
		a.clock.Advance(48 * time.Hour)
		a.send(event[0], event[1])
		scan, err := a.Scan(t.Context(), &pawlv1.ScanRequest{})
		must(t, err)
		a.rest(scan.GetSweep())
	}
	a.expectCommits(toStaging, "Roll back shop chart to 1.0.0")
}

func TestOnlySignedAndRecentAlertsCount(t *testing.T) {
	t.Parallel()
	a := newAlerted(t)
	old := a.event("UpgradeFailed", "1.1.0")
	a.clock.Advance(2 * time.Hour)
	failure := a.event("UpgradeFailed", "1.1.0")
	for name, c := range map[string]struct {
		cluster, token, body string
		want                 int
	}{
		"another cluster's token": {"staging", "prod-token", failure, http.StatusUnauthorized},
		"no token":                {"staging", "", failure, http.StatusUnauthorized},
		"no such cluster":         {"lab", "", failure, http.StatusUnauthorized},
		"a replay":                {"staging", "staging-token", old, http.StatusBadRequest},
		"no event":                {"staging", "staging-token", "[]", http.StatusBadRequest},
		"no version":              {"staging", "staging-token", a.event("UpgradeFailed", ""), http.StatusBadRequest},
		"too large":               {"staging", "staging-token", failure + strings.Repeat(" ", 1<<20), http.StatusRequestEntityTooLarge},
		"another kind":            {"staging", "staging-token", strings.Replace(failure, "HelmRelease", "Kustomization", 1), http.StatusNoContent},
		"no outcome":              {"staging", "staging-token", a.event("DriftDetected", "1.1.0"), http.StatusNoContent},
	} {
		if got := a.post(c.cluster, c.token, c.body); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
	clusters, err := a.ListClusters(t.Context(), &pawlv1.ListClustersRequest{})
	must(t, err)
	if clusters.GetClusters()[0].GetHeardAt() != nil {
		t.Errorf("one was recorded: %v", clusters)
	}
}

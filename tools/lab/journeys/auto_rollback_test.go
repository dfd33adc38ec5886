package journeys

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// autoRollback is an installation that has upgraded shop from 1.4.2 to 1.4.9 in a cluster that sends it alerts.
type autoRollback struct {
	t       *testing.T
	charts  *world.Charts
	remote  *world.Remote
	slack   *world.Slack
	process *world.Process
}

const (
	alertToken    = "staging-token"
	upgradeToBad  = "Update shop chart to 1.4.9"
	rollbackToOld = "Roll back shop chart to 1.4.2"
)

// startAutoRollback starts the installation and waits for the upgrade. bad holds the chart files of version 1.4.9.
func startAutoRollback(t *testing.T, bad world.Files) *autoRollback {
	t.Helper()
	a := &autoRollback{t: t, charts: world.NewCharts(t), slack: world.NewSlack(t)}
	a.charts.Publish("shop", "1.4.2", "1.4.5", "1.4.8")
	a.charts.PublishArchive("shop", "1.4.9", world.Archive(t, "shop", "1.4.9", bad))
	a.remote = world.NewRemote(t, world.Files{
		"pawl.yaml":                    "rules: [{chart: patch, autoRollback: true}]",
		"clusters/staging/charts.yaml": world.HelmRepository(a.charts.URL),
		"clusters/staging/shop.yaml":   world.HelmRelease("shop", "1.4.2"),
	})
	dir := t.TempDir()
	config := fmt.Sprintf("interval: 1h\nclusters: [{name: staging, alertToken: %s}]", alertToken)
	world.Files{"config.yaml": config}.Write(t, dir)
	env := append(world.Env(dir), "PAWL_SLACK_WEBHOOK="+a.slack.Webhook)
	a.process = world.Start(t, env, pawlPath(), "up", a.remote.Address,
		"--config", filepath.Join(dir, "config.yaml"), "--data-dir", filepath.Join(dir, "data"),
		"--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	a.pawl("scan", "--wait")
	a.expectCommits(upgradeToBad)
	return a
}

func (a *autoRollback) pawl(args ...string) string {
	a.t.Helper()
	return pawl(a.t, "", 0, append(args, "--server", a.process.Address(a.t, "api"))...).Stdout
}

// alert sends a signed Flux alert about a version of shop.
func (a *autoRollback) alert(reason, version string) {
	a.t.Helper()
	const event = `{"involvedObject": {"kind": "HelmRelease", "namespace": "web", "name": "shop"},
		"reason": %q, "timestamp": %q, "metadata": {"revision": %q}}`
	body := fmt.Sprintf(event, reason, time.Now().Format(time.RFC3339), version)
	signature := hmac.New(sha256.New, []byte(alertToken))
	signature.Write([]byte(body))
	address := "http://" + a.process.Address(a.t, "http") + "/alerts/staging"
	request, err := http.NewRequestWithContext(a.t.Context(), http.MethodPost, address, strings.NewReader(body))
	world.Must(a.t, err)
	request.Header.Set("X-Signature", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	world.Must(a.t, err)
	world.Must(a.t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		a.t.Fatalf("the alert got %s", response.Status)
	}
}

func (a *autoRollback) expectCommits(subjects ...string) {
	a.t.Helper()
	if got := a.remote.Subjects()[1:]; !slices.Equal(got, subjects) {
		a.t.Fatalf("the commits are %q, want %q", got, subjects)
	}
}

func TestAnAutomaticRollbackHolds(t *testing.T) {
	t.Parallel()
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	a := startAutoRollback(t, world.Files{"templates/a.yaml": configMap})
	a.alert("UpgradeFailed", "1.4.9")
	world.Await(t, "it is rolled back", func() bool { return len(a.remote.Subjects()) > 2 })
	if message := a.remote.Git("log", "-1", "main"); !strings.Contains(message, "Preflight: passed") {
		t.Errorf("the commit is:\n%s", message)
	}
	a.alert("UpgradeSucceeded", "1.4.2")
	world.Await(t, "Pawl knows that it is healthy", func() bool {
		return strings.Contains(a.pawl("status", "-o", "json"), `"health": "healthy"`)
	})
	if plan := a.pawl("scan", "--wait"); !strings.Contains(plan, "bars every version above 1.4.2 up to 1.4.9") {
		t.Errorf("the plan is:\n%s", plan)
	}
	a.expectCommits(upgradeToBad, rollbackToOld)

	a.charts.Publish("shop", "1.4.10")
	a.pawl("scan", "--wait")
	a.expectCommits(upgradeToBad, rollbackToOld, "Update shop chart to 1.4.10")
}

func TestARefusedAutomaticRollbackIsReported(t *testing.T) {
	t.Parallel()
	a := startAutoRollback(t, world.Files{"templates/a.yaml": volumeClaim})
	const refusal = "is not rolled back: 1.4.2 fails preflight in staging: data-loss"
	slackRefusals := func() int { return strings.Count(strings.Join(a.slack.Messages(), "\n"), refusal) }

	// The failure is reported while a suspension delays the rollback. The later refusal must still be reported.
	a.pawl("suspend")
	a.alert("UpgradeFailed", "1.4.9")
	world.Await(t, "the failure is in the history", func() bool {
		return strings.Contains(a.pawl("history"), "UpgradeFailed")
	})
	a.pawl("resume")
	world.Await(t, "Slack has the refusal", func() bool { return slackRefusals() > 0 })
	a.pawl("scan", "--wait")
	a.expectCommits(upgradeToBad)
	if status := a.pawl("status"); !strings.Contains(status, refusal) || !strings.Contains(status, "--force") {
		t.Errorf("the status is:\n%s", status)
	}

	a.pawl("rollback", "shop", "--force")
	a.expectCommits(upgradeToBad, rollbackToOld)
	world.Await(t, "Slack has the commit", func() bool {
		return strings.Contains(strings.Join(a.slack.Messages(), "\n"), "a rollback")
	})
	if history := a.pawl("history"); strings.Count(history, refusal) != 1 || slackRefusals() != 1 {
		t.Errorf("Slack got the refusal %d times, and the history is:\n%s", slackRefusals(), history)
	}
}

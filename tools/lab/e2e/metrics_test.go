//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const monitoringDir = "../../../deploy/helm/pawl/monitoring"

// get returns the body of a page on a service's HTTP port.
func (i *installation) get(service, path string) string {
	i.t.Helper()
	return world.Get(i.t, "http://"+i.processes[service].Address(i.t, "http")+path)
}

// awaitMetric waits until a whole line of a service's metrics matches pattern.
func (i *installation) awaitMetric(service, pattern string) {
	i.t.Helper()
	line := regexp.MustCompile(`(?m)^` + pattern + `$`)
	world.Await(i.t, "the "+service+" reports "+pattern, func() bool {
		return line.MatchString(i.get(service, "/metrics"))
	})
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	world.Must(t, err)
	return string(content)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	skipUnlessInstalled(t, "promtool")
	command := exec.Command("promtool", args...)
	command.Stdin = strings.NewReader(input)
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

func TestMetricsFollowAnUpdate(t *testing.T) {
	t.Parallel()
	i := install(t, world.NewNATS(t), webhookConfig, "clusters: [{name: elsewhere, agent: true, staleAfter: 1s}]\n")
	i.remote.Protect("not yet")
	i.charts.Publish("shop", "1.4.9")
	i.sendWebhook("")
	i.awaitMetric("git-committer", `pawl_write_failures\{repository=".+"\} 1`)
	i.awaitMetric("policy-engine", `pawl_pins\{repository=".+",state="update"\} 2`)
	i.remote.Protect("")
	i.pawl("scan")
	i.awaitMetric("git-committer", `pawl_commits_total\{repository=".+"\} 1`)
	i.awaitMetric("git-committer", `pawl_write_failures\{repository=".+"\} 0`)
	i.awaitMetric("policy-engine", `pawl_pins\{repository=".+",state="current"\} 2`)
	i.awaitMetric("notifier", `pawl_notifications_total\{destination="slack",result="sent"\} 2`)
	i.charts.Intercept(world.Answer(http.StatusNotFound, ""))
	i.pawl("scan")
	i.pawl("suspend", "--all", "--reason", "a test", "--by", "a test")
	i.awaitMetric("scanner", `pawl_sources\{state="failing"\} 1`)
	i.awaitMetric("scanner", `pawl_cluster_in_doubt\{cluster="elsewhere"\} 1`)
	i.awaitMetric("policy-engine", `pawl_suspensions\{cause="person"\} 1`)

	var all string
	for service := range i.processes {
		all += i.get(service, "/metrics")
	}
	if strings.Contains(all, "shop") {
		t.Errorf("a label names a release or a chart:\n%s", all)
	}
	manual := readFile(t, "../../../docs/telemetry.md")
	mentions := readFile(t, monitoringDir, "alerts.yaml") + readFile(t, monitoringDir, "dashboard.json") + manual
	for _, name := range regexp.MustCompile(`\b(pawl|process)_\w+`).FindAllString(mentions, -1) {
		if !strings.Contains(all, "\n"+name) {
			t.Errorf("no service has %s", name)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (pawl_\w+)`).FindAllStringSubmatch(all, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("the manual lacks %s", match[1])
		}
	}
	for service := range i.processes {
		promtool(t, i.get(service, "/metrics"), "check", "metrics")
	}
}

func TestPromtoolAcceptsTheRulesAndTheDashboardsQueries(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	world.Must(t, json.Unmarshal([]byte(readFile(t, monitoringDir, "dashboard.json")), &dashboard))
	queries := "groups:\n- name: panels\n  rules:\n"
	variables := strings.NewReplacer("$__rate_interval", "5m")
	for n, panel := range dashboard.Panels {
		queries += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", n, variables.Replace(panel.Targets[0].Expr))
	}
	dir := t.TempDir()
	world.Files{"panels.yaml": queries}.Write(t, dir)
	promtool(t, "", "check", "rules", filepath.Join(monitoringDir, "alerts.yaml"), filepath.Join(dir, "panels.yaml"))
	promtool(t, "", "test", "rules", "testdata/alerts_test.yaml")
	manual := readFile(t, "../../../docs/operations.md")
	alerts := readFile(t, monitoringDir, "alerts.yaml")
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(alerts, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("the manual does not say what %s means", match[1])
		}
	}
}

func TestAPoisonJobIsParkedAndShown(t *testing.T) {
	t.Parallel()
	address := world.NewNATS(t)
	i := install(t, address)
	conn, err := nats.Connect(address)
	world.Must(t, err)
	defer conn.Close()
	world.Must(t, conn.Publish("$KV.pawl_state.cursor.poison", []byte{0xff}))
	world.Must(t, conn.Publish("pawl.jobs.write.poison", nil))
	i.awaitMetric("scanner", "pawl_parked_work 1")
	for place, shown := range map[string]string{
		"pawl status":   i.pawl("status"),
		"the dashboard": i.get("notifier", "/system"),
	} {
		if !containsAll(shown, "write.poison", "decoding a stored pawl.v1.PendingPush") {
			t.Errorf("%s does not show the parked job:\n%s", place, shown)
		}
	}
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	i.expectSingleUpdate()
	i.awaitMetric("scanner", "pawl_parked_work 0")
}

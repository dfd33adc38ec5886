//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/testutil/fakeslack"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestApplying450UpdatesNotifiesEachChannelOnce(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	slack := world.NewSlack(t)
	home := t.TempDir()
	fleet := world.Files{"pawl.yaml": "version: 1\nclusters: [{name: c14, labels: {env: prod}}]\n"}
	for n := range 30 {
		chart := fmt.Sprint("chart", n)
		charts.Publish(chart, "1.4.2", "1.4.9")
		for cluster := range 15 {
			folder := fmt.Sprintf("clusters/c%d/", cluster)
			fleet[folder+"charts.yaml"] = world.HelmRepository(charts.URL)
			fleet[folder+chart+".yaml"] = world.HelmRelease(chart, "1.4.2", "chart=~1.4", "preflight=off")
		}
	}
	remote := world.NewRemote(t, fleet)
	world.Files{"config.yaml": fmt.Sprintf(`dashboard: {url: "https://pawl.example"}
slack: {webhook: %q}
notifications: [{name: prod, slack: {api: %q, token: %s, channel: prod}, match: {labels: {env: prod}}}]
`, slack.Webhook, slack.API, fakeslack.Token)}.Write(t, home)
	if result := runPawl(t, home, "apply", remote.Address, "--config", "config.yaml"); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	hashes := strings.Fields(remote.Git("log", "--format=%H", "--author=Pawl", "main"))
	if len(hashes) != 30 || slack.Refusals() != nil {
		t.Fatalf("%d commits, and Slack has refused %q", len(hashes), slack.Refusals())
	}
	for channel, clusters := range map[string]string{fakeslack.WebhookChannel: " and 10 more", "prod": "1.4.9 in c14"} {
		messages := slack.MessagesIn(channel)
		if len(messages) != 1 {
			t.Fatalf("%s has %v", channel, messages)
		}
		for _, hash := range hashes {
			if !strings.Contains(messages[0].Shown, clusters+" (`"+hash[:8]+"`)") {
				t.Fatalf("%s lacks %s:\n%s", channel, hash, messages[0])
			}
		}
	}
}

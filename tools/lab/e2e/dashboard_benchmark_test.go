//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// newLargeFleet returns a repository with 4,500 releases: 30 in each of 150 clusters.
func newLargeFleet(b *testing.B) *world.Remote {
	b.Helper()
	const otherApps = 29
	charts := world.NewCharts(b)
	charts.PublishArchive("shop", "1.4.2", ingressChart(b, "1.4.2", "class"))
	charts.PublishArchive("shop", "1.4.9", ingressChart(b, "1.4.9", "className"))
	for app := range otherApps {
		charts.Publish(fmt.Sprintf("app-%02d", app), "1.4.2", "1.4.9")
	}
	const waves = `waves: [{name: staging, match: {cluster: "staging-*"}}, ` +
		`{name: canary, match: {cluster: "canary-*"}}, {name: prod}]`
	fleet := world.Files{"pawl.yaml": gatesPolicy("prod-*") + waves}
	for n := range 150 {
		wave := "prod"
		if n < 3 {
			wave = "staging"
		} else if n < 9 {
			wave = "canary"
		}
		folder := fmt.Sprintf("clusters/%s-%03d/", wave, n)
		fleet[folder+"charts.yaml"] = world.HelmRepository(charts.URL)
		shop := world.HelmRelease("shop", "1.4.9", "chart=~1.4")
		if n%10 == 9 {
			shop = world.HelmRelease("shop", "1.4.2", "chart=~1.4") + "  values: {class: internal}\n"
		}
		fleet[folder+"shop.yaml"] = shop
		for app := range otherApps {
			name := fmt.Sprintf("app-%02d", app)
			version := "1.4.9"
			annotations := []string{"chart=~1.4"}
			if wave == "prod" && app%6 == 1 {
				version = "1.4.2"
				annotations = append(annotations, "window=weekly")
			} else if wave == "prod" && app == 4 && n%5 == 0 {
				version = "1.4.2"
				annotations = append(annotations, "hold=Migration")
			}
			fleet[folder+name+".yaml"] = world.HelmRelease(name, version, annotations...)
		}
	}
	return world.NewRemote(b, fleet)
}

// BenchmarkDashboard loads and draws the dashboard's pages for a fleet of 4,500 releases.
func BenchmarkDashboard(b *testing.B) {
	findChromium(b)
	remote := newLargeFleet(b)
	up := startPawlUp(b, b.TempDir(), remote.Address, "--interval", "1h", "--listen", anyPort, "--http", anyPort)
	pawl := func(args ...string) string {
		return runClient(b, up.Address(b, "api"), args...).Stdout
	}
	pawl("scan", "--wait")
	tab := newBrowser(b, "http://"+up.Address(b, "http")+"/")
	tab.open("")
	tab.expect(`document.querySelectorAll(".cell").length`, "4500")
	tab.press(kb.Tab, kb.Enter, kb.Tab, kb.End, kb.PageDown, kb.PageDown, kb.PageDown)
	tab.expect(focusedLink, "web/shop?repo=fleet&cluster=prod-149.")
	tab.screenshot("large-corner")
	const nextFrame = `new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))`
	for name, page := range map[string]string{
		"all":      "",
		"by-wave":  "?by=wave",
		"blocked":  "?state=blocked",
		"release":  "releases/web/shop",
		"schedule": "schedule",
	} {
		b.Run(name, func(b *testing.B) {
			tab.t = b
			for b.Loop() {
				tab.open(page)
				tab.do(chromedp.Evaluate[chromedp.Void](nextFrame, chromedp.EvalAwaitPromise))
			}
			for unit, field := range map[string]string{"server-ms": "responseStart", "sent-bytes": "transferSize"} {
				measured := tab.evaluate(`performance.getEntriesByType("navigation")[0].` + field)
				value, err := strconv.ParseFloat(measured, 64)
				world.Must(b, err)
				b.ReportMetric(value, unit)
			}
			tab.screenshot("large-" + name)
		})
	}
	b.Run("status", func(b *testing.B) {
		for b.Loop() {
			pawl("status")
		}
		b.Log(pawl("status", "--state", "stuck"))
	})
}

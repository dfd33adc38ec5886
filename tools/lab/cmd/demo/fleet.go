package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var clusters = []string{"staging", "canary", "prod-eu", "prod-us"}

// rules returns the fleet's pawl.yaml. Its window and its freeze lie some days ahead, so that the demo goes the same
// way on any day.
func rules(now time.Time) string {
	day := func(ahead int) time.Time { return now.AddDate(0, 0, ahead) }
	return fmt.Sprintf(`version: 1
clusters:
  - {name: prod-eu, labels: {env: prod}, timezone: Europe/Berlin}
  - {name: prod-us, labels: {env: prod}, timezone: America/New_York}
windows:
  weekly: {cron: "0 2 * * %d", duration: 4h}
freezes:
  - {from: %s, until: %s, match: {labels: {env: prod}}, reason: Peak trading}
waves:
  - {name: staging, match: {cluster: staging}}
  - {name: canary, match: {cluster: canary}}
  - {name: prod, match: {labels: {env: prod}}}
rules:
  - {match: {labels: {env: prod}, release: "traefik"}, window: weekly}
  - {match: {labels: {env: prod}, release: "cert-manager"}, window: weekly}
`, day(3).Weekday(), day(15).Format(time.DateOnly), day(19).Format(time.DateOnly))
}

// newFleet publishes the charts' initial versions, and returns the files of a fleet that uses them.
func newFleet(t world.T, charts *world.Charts) world.Files {
	for _, chart := range []string{"shop", "basket"} {
		charts.PublishArchive(chart, "1.4.2", shopChart(t, chart, "1.4.2", "ingress.class"))
	}
	charts.Publish("ledger", "3.1.0", "3.1.1")
	charts.Publish("traefik", "34.1.0", "34.1.3")
	charts.Publish("cert-manager", "1.16.2")
	charts.Publish("grafana", "8.6.4")
	fleet := world.Files{"pawl.yaml": rules(time.Now())}
	for _, cluster := range clusters {
		add := func(name, content string) { fleet["clusters/"+cluster+"/"+name+".yaml"] = content }
		isProduction := strings.HasPrefix(cluster, "prod")
		values := ""
		if cluster == "prod-eu" {
			values = "  values:\n    ingress:\n      class: internal\n"
		}
		add("charts", world.HelmRepository(charts.URL))
		add("shop", world.HelmRelease("shop", "1.4.2", "chart=~1.4")+values)
		add("basket", world.HelmRelease("basket", "1.4.2", "chart=~1.4")+values)
		add("cert-manager", world.HelmRelease("cert-manager", "1.16.2", "chart=minor"))
		if isProduction {
			add("traefik", world.HelmRelease("traefik", "34.1.0", "chart=patch"))
			add("ledger", world.HelmRelease("ledger", "3.1.0", "chart=patch", "hold=Year-end close"))
			add("grafana", world.HelmRelease("grafana", "8.6.4"))
		} else {
			add("traefik", world.HelmRelease("traefik", "34.1.3", "chart=patch"))
			add("ledger", world.HelmRelease("ledger", "3.1.1", "chart=patch"))
		}
	}
	return fleet
}

func publishUpdates(t world.T, charts *world.Charts) {
	for _, chart := range []string{"shop", "basket"} {
		charts.PublishArchive(chart, "1.4.9", shopChart(t, chart, "1.4.9", "ingress.className"))
	}
	charts.Publish("cert-manager", "1.17.0")
}

// shopChart packages a chart that reads its ingress class from the value classKey.
func shopChart(t world.T, name, version, classKey string) []byte {
	return world.Archive(t, name, version, world.Files{
		"values.yaml": "replicas: 1\ningress: {" + strings.TrimPrefix(classKey, "ingress.") + ": public}\n",
		"templates/ingress.yaml": "apiVersion: networking.k8s.io/v1\nkind: Ingress\n" +
			"metadata:\n  name: {{ .Release.Name }}\n" +
			"spec:\n  ingressClassName: {{ .Values." + classKey + " }}\n",
		"templates/settings.yaml": "apiVersion: v1\nkind: ConfigMap\n" +
			"metadata:\n  name: {{ .Release.Name }}\n" +
			"data:\n  replicas: {{ quote .Values.replicas }}\n",
	})
}

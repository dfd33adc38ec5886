package world

import (
	"fmt"
	"strings"
)

// HelmRepository returns a source named "charts" in namespace "web".
func HelmRepository(url string) string {
	return `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: charts
  namespace: web
spec:
  interval: 1h
  url: ` + url + "\n"
}

// HelmRelease returns a release of the chart of the same name, from that source.
// Each annotation is KEY=VALUE, without the pawl.dev/ prefix.
func HelmRelease(name, version string, annotations ...string) string {
	var block strings.Builder
	for i, annotation := range annotations {
		if i == 0 {
			block.WriteString("  annotations:\n")
		}
		key, value, _ := strings.Cut(annotation, "=")
		fmt.Fprintf(&block, "    pawl.dev/%s: %q\n", key, value)
	}
	return fmt.Sprintf(`apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: %[1]s
  namespace: web
%[3]sspec:
  interval: 10m
  chart:
    spec:
      chart: %[1]s
      version: %[2]s
      sourceRef:
        kind: HelmRepository
        name: charts
`, name, version, block.String())
}

// Shop returns a fleet of two clusters that run shop 1.4.2 under ~1.4.
func Shop(chartsURL string) Files {
	files := Files{}
	for _, cluster := range []string{"staging", "prod"} {
		files["clusters/"+cluster+"/charts.yaml"] = HelmRepository(chartsURL)
		files["clusters/"+cluster+"/shop.yaml"] = HelmRelease("shop", "1.4.2", "chart=~1.4")
	}
	return files
}

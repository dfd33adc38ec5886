package world

import (
	"fmt"
	"strings"
)

// HelmRepository returns the manifest of a HelmRepository named "charts" in the namespace "web".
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

// HelmRelease returns the manifest of a release that installs the chart called name from the HelmRepository "charts".
// Each annotation is KEY=VALUE, without the pawl.dev/ prefix.
func HelmRelease(name, version string, annotations ...string) string {
	var block strings.Builder
	if len(annotations) > 0 {
		block.WriteString("  annotations:\n")
	}
	for _, annotation := range annotations {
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

// Shop returns a fleet of two clusters, staging and prod, that run shop 1.4.2 with the policy ~1.4.
func Shop(chartsURL string) Files {
	files := Files{}
	for _, cluster := range []string{"staging", "prod"} {
		files["clusters/"+cluster+"/charts.yaml"] = HelmRepository(chartsURL)
		files["clusters/"+cluster+"/shop.yaml"] = HelmRelease("shop", "1.4.2", "chart=~1.4")
	}
	return files
}

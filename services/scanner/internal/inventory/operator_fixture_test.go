package inventory_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// indented returns a text with some spaces in front of each line.
func indented(spaces int, text string) string {
	var result strings.Builder
	for line := range strings.Lines(text) {
		result.WriteString(strings.Repeat(" ", spaces) + line)
	}
	return result.String()
}

// resourceSet returns a ResourceSet whose spec starts on line 5.
func resourceSet(name, spec string) string {
	const header = "apiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\n" +
		"metadata: {name: %s, namespace: web}\nspec:\n"
	return fmt.Sprintf(header, name) + indented(2, spec)
}

// inputProvider returns a provider on one line.
func inputProvider(name, spec string) string {
	return "{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSetInputProvider, " +
		"metadata: {name: " + name + ", namespace: web, labels: {team: shop}}, spec: {" + spec + "}}\n"
}

// releaseTemplate returns a HelmRelease whose version is on line 10.
func releaseTemplate(name, version string) string {
	return `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: ` + name + `
  namespace: web
spec:
  chart:
    spec:
      chart: shop
      version: ` + version + `
      sourceRef: {kind: HelmRepository, name: charts}
`
}

func asResources(objects ...string) string {
	resources := "resources:\n"
	for _, object := range objects {
		resources += "- " + indented(2, object)[2:]
	}
	return resources
}

func asTemplate(text string) string { return "resourcesTemplate: |\n" + indented(2, text) }

// withSet returns a cluster that has a ResourceSet in clusters/a/set.yaml.
func withSet(spec string) files {
	return files{"clusters/a/set.yaml": resourceSet("apps", spec), "clusters/a/charts.yaml": charts}
}

// syncing returns a FluxInstance whose sync is on line 5.
func syncing(sync string) string {
	return "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\n" +
		"metadata: {name: flux, namespace: flux-system}\n" +
		"spec:\n  sync: {" + sync + "}\n"
}

func gitSync(path string) string {
	return "kind: GitRepository, url: 'https://git.example/fleet', ref: refs/heads/main, path: " + path
}

const ociSync = "kind: OCIRepository, url: 'oci://registry.example/fleet', ref: latest, path: clusters/a"

// pinAt returns the pin at FILE:LINE.
func pinAt(t *testing.T, found *pawlv1.Inventory, where string) *pawlv1.Pin {
	t.Helper()
	for _, pin := range found.GetPins() {
		if problem.Where(pin.GetLocation()) == where {
			return pin
		}
	}
	t.Fatalf("no pin at %s: %v", where, found.GetPins())
	return nil
}

// runEditableScenarios is runScenarios for fleets in which an edit of each pin must move just that pin's releases.
func runEditableScenarios(t *testing.T, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			found := read(t, s.files)
			expectInventory(t, found, s.releases, s.problems...)
			for _, pin := range found.GetPins() {
				if obstacle := pin.GetUnsafe() + pin.GetExternal(); obstacle != "" {
					t.Errorf("%s cannot be edited: %s", problem.Where(pin.GetLocation()), obstacle)
				}
			}
			editEachPin(t, s.files)
		})
	}
}

// union returns the files of two trees. The second tree wins.
func union(first, second files) files {
	all := maps.Clone(first)
	maps.Copy(all, second)
	return all
}

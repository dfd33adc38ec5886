//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// sizedCRD returns a CRD whose objects have a size up to a maximum.
func sizedCRD(kind string, maximum int) string {
	const format = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.sized.example}
spec:
  group: sized.example
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, maximum: %[3]d}}}}
`
	return fmt.Sprintf(format, kind, strings.ToLower(kind), maximum)
}

func (p clusterPair) testObservedCRD(t *testing.T) {
	staging := p.staging
	h := newHub(t, "clusters: [{name: prod, ignore: true}]\n")
	const widget = "{apiVersion: sized.example/v1, kind: Widget, metadata: {name: shop}, size: 6}"
	h.charts.PublishArchive("shop", "1.4.9", world.Archive(t, "shop", "1.4.9", world.Files{"templates/a.yaml": widget}))
	h.sync("staging", staging)
	staging.setReleaseStatus(t, "shop", "InstallSucceeded", "1.4.2:deployed")

	// The scanner lists CRDs in pages, and these push the CRD of widgets off the first page.
	var others []string
	for i := range 30 {
		others = append(others, sizedCRD(fmt.Sprint("Filler", i), 1))
	}
	staging.apply(t, strings.Join(others, "---\n"))
	h.up(observedEntry("staging", staging))
	h.awaitDecision("shop", "staging", "blocked", "Widget shop uses sized.example/v1, which the cluster does not serve")

	staging.apply(t, sizedCRD("Widget", 5))
	const refused = "by the CRD in the cluster: size: should be less than or equal to 5"
	h.awaitDecision("shop", "staging", "blocked", refused)
	plan := h.runSingleCommand(h.writeConfig(observedEntry("staging", staging)), "plan")
	if !strings.Contains(plan.Stdout, refused) {
		t.Errorf("plan: %+v", plan)
	}

	staging.apply(t, sizedCRD("Widget", 6))
	h.awaitCommits(updateSubject)
}

package history_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git"
)

const templatedShop = `apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata: {name: apps, namespace: web}
spec:
  inputsFrom: [{name: versions}]
  resourcesTemplate: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: shop, namespace: web}
    spec:
      chart:
        spec:
          chart: shop
          version: VERSION
          sourceRef: {kind: HelmRepository, name: charts}
`

func TestARollbackIsFoundThroughAResourceSetAfterItsPinHasMoved(t *testing.T) {
	b := newBranch()
	commit := func(inTemplate, inProvider string) {
		b.commit(git.Memory{
			"clusters/staging/set.yaml": []byte(strings.Replace(templatedShop, "VERSION", inTemplate, 1)),
			"clusters/staging/versions.yaml": []byte("{apiVersion: fluxcd.controlplane.io/v1, " +
				"kind: ResourceSetInputProvider, metadata: {name: versions, namespace: web}, " +
				"spec: {type: Static, defaultValues: {shop: " + inProvider + "}}}"),
		})
	}
	const input = "<< inputs.shop >>"
	commit(input, "1.4.1")
	commit(input, "1.4.9")
	commit(input, "1.4.1")
	commit("1.4.1", "none")
	commit("1.4.9", "none")
	commit("1.4.2", "none")
	moves := b.readMoves(t, newReader(t), nil, "1.4.9")
	expectEqual(t, stagingChanges(moves), "1.4.1 to 1.4.9", "1.4.9 to 1.4.1", "1.4.1 to 1.4.9", "1.4.9 to 1.4.2")
}

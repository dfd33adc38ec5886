package journeys

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// tooLarge pads a manifest to more than the limit of 16 MiB.
func tooLarge(manifest string) string { return manifest + "\n# " + strings.Repeat("x", 16<<20) + "\n" }

func TestManifestAboveTheLimitFailsThePlan(t *testing.T) {
	t.Parallel()
	shop := tooLarge(world.HelmRelease("shop", "1.4.2", "chart=~1.4"))
	const unusable = "shop.yaml could not be used"
	expectFailure := func(t *testing.T, repository string) {
		t.Helper()
		if result := pawl(t, t.TempDir(), 1, "plan", repository); !strings.Contains(result.Stderr, unusable) {
			t.Errorf("%s: stderr = %q", repository, result.Stderr)
		}
	}
	fleets := map[string]world.Files{
		"loose manifests":      {"shop.yaml": shop},
		"a cluster's folder":   {"clusters/prod/shop.yaml": shop},
		"a kustomization":      {"apps/shop.yaml": shop, "apps/kustomization.yaml": "resources: [shop.yaml]"},
		"a Flux Kustomization": {"apps/shop.yaml": shop, "flux/sync.yaml": syncKustomization("./apps")},
	}
	for name, files := range fleets {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			files.Write(t, dir)
			expectFailure(t, dir)
		})
	}
	remote := world.NewRemote(t, world.Files{"shop.yaml": shop})
	expectFailure(t, remote.Address)
	expectFailure(t, remote.Dir)
	expectStderr(t, pawl(t, cloneOf(t, remote), 1, "apply"), unusable)
}

func TestManifestAboveTheLimitBlocksAPinThatItMayShare(t *testing.T) {
	t.Parallel()
	registry := world.NewRegistry(t)
	dir := t.TempDir()
	registry.Push("shop", "1.4.2")
	registry.Push("shop", "1.4.9")
	world.Files{
		"source.yaml": sharedSource(registry),
		"first.yaml":  sharedSourceRelease("first", "pawl.dev/chart: patch"),
		"second.yaml": tooLarge(sharedSourceRelease("second", "pawl.dev/hold: Not yet")),
	}.Write(t, dir)
	decisions := decodePlan(t, pawl(t, dir, 1, "plan", "-o", "json")).Decisions
	if len(decisions) != 1 || decisions[0].State != "blocked" ||
		!strings.Contains(decisions[0].Reason, "second.yaml:1") {
		t.Errorf("decisions = %+v", decisions)
	}
}

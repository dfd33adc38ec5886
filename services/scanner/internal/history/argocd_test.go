package history_test

import (
	"fmt"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// A bot moves one cluster at a time, so a file often has the old version twice.
func TestABotsCommitsToAnArgoCDFleetNeedNoBuilds(t *testing.T) {
	const upgrades = 20
	for style := range addOnStyles {
		t.Run(fmt.Sprint("style ", style), func(t *testing.T) {
			t.Parallel()
			m := newArgoModel(0, style, style)
			b := newBranch()
			b.commit(m.files())
			shop := m.addOns[0]
			var want []string
			move := func(version string) {
				want = append(want, shop.versions[0]+" to "+version)
				shop.versions[0] = version
				b.commit(m.files())
			}
			for i := range upgrades {
				move(fmt.Sprint("1.4.", i+2))
				shop.versions[1] = shop.versions[0]
				b.commit(m.files())
				m.addOns[1].versions[1] = shop.versions[0]
				b.commit(m.files())
			}
			move("1.4.1")

			reader := newReader(t)
			expectEqual(t, stagingChanges(b.readMoves(t, reader, nil, "1.4.2")), want...)
			if builds := countBuilds(t, reader); builds > 2 {
				t.Errorf("%d builds for %d commits", builds, 3*upgrades)
			}
		})
	}
}

func TestABotsCommitsToImagesInApplicationsNeedNoBuilds(t *testing.T) {
	const chart = "repoURL: 'https://charts.example', chart: shop, targetRevision: 1.0.0, helm: "
	const parameters = "{parameters: [{name: image.repository, value: registry.example/shop}, " +
		"{name: image.tag, value: %s}]}"
	for name, helm := range map[string]string{
		"parameters":   parameters,
		"valuesObject": "{valuesObject: {image: {repository: registry.example/shop, tag: %s}}}",
		"values":       `{values: "image: {repository: registry.example/shop, tag: %s}"}`,
	} {
		t.Run(name, func(t *testing.T) {
			b := newBranch()
			for _, tag := range []string{"1.4.1", "1.4.2", "1.4.3", "1.4.9", "1.4.1"} {
				b.commit(git.Memory{"shop.yaml": []byte(application("shop", "staging", chart+fmt.Sprintf(helm, tag)))})
			}
			reader := newReader(t)
			moves := b.readMoves(t, reader, nil, "1.4.9")
			expectEqual(t, stagingChanges(moves),
				"1.4.1 to 1.4.2", "1.4.2 to 1.4.3", "1.4.3 to 1.4.9", "1.4.9 to 1.4.1")
			if builds := countBuilds(t, reader); builds > 1 {
				t.Errorf("%d builds", builds)
			}
		})
	}
}

func TestARollbackOfADependencyIsFoundUnderFlux(t *testing.T) {
	const release = `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop, namespace: web},
  spec: {chart: {spec: {chart: ./charts/shop, sourceRef: {kind: GitRepository, name: flux-system}}}}}`
	const chart = "{apiVersion: v2, name: shop, version: 0.1.%d, " +
		"dependencies: [{name: db, repository: 'https://charts.example', version: %s}]}"
	b := newBranch()
	for i, version := range []string{"1.4.1", "1.4.2", "1.4.9", "1.4.2"} {
		b.commit(git.Memory{
			"clusters/staging/shop.yaml": []byte(release),
			"charts/shop/Chart.yaml":     fmt.Appendf(nil, chart, i, version),
		})
	}
	reader := newReader(t)
	moves := b.readMoves(t, reader, nil, "1.4.2", "1.4.9")
	expectEqual(t, stagingChanges(moves), "1.4.1 to 1.4.2", "1.4.2 to 1.4.9", "1.4.9 to 1.4.2")
	if builds := countBuilds(t, reader); builds > 1 {
		t.Errorf("%d builds", builds)
	}
}

package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestEachClusterIsRenderedWithItsOwnHelm(t *testing.T) {
	plain := configMapChart("a: b")
	withSchema := func(schema string) chart {
		return plain.with("values.yaml", "size: null").with("values.schema.json", schema)
	}
	withGuard := func(guard string) chart { return plain.with("templates/guard.txt", "# "+guard) }

	for name, c := range map[string]struct {
		candidate    chart
		helm3, helm4 []string
	}{
		"has a null default for a key that its schema requires": {
			candidate: withSchema(`{"required": ["size"]}`),
			helm4:     findings("schema size: the schema requires it"),
		},
		"has a null default under a typed schema": {
			candidate: withSchema(`{"properties": {"size": {"type": "string"}}}`),
			helm3:     findings("schema size: got null, want string"),
		},
		"uses mustToYaml": {
			candidate: withGuard(`{{ mustToYaml 1 }}`),
			helm3:     findings(`render: parse error at (shop/templates/guard.txt:1): function "mustToYaml" not`),
		},
		"tests for Helm 4": {
			candidate: withGuard(`{{ if semverCompare "<4" .Capabilities.HelmVersion.Version }}{{ fail "" }}{{ end }}`),
			helm3:     findings("render: execution error"),
		},
		"has several documents in values.yaml": {
			candidate: withGuard(`{{ required "no size" .Values.size }}`).with("values.yaml", "a: 1\n---\nsize: 1"),
			helm3:     findings("render"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			on := func(fluxVersion string, settings *pawlv1.RenderInput, want []string) upgrade {
				cluster := &pawlv1.Cluster{FluxVersion: fluxVersion}
				return upgrade{current: plain, candidate: c.candidate, cluster: cluster, settings: settings, want: want}
			}
			testUpgrades(t, map[string]upgrade{
				"Flux 2.7":          on("2.7", nil, c.helm3),
				"Flux 2.8":          on("2.8", nil, c.helm4),
				"an unknown Flux":   on("", nil, c.helm4),
				"the Helm Operator": on("2.8", &pawlv1.RenderInput{HelmOperator: true}, c.helm3),
			})
		})
	}
}

func TestSemverCompareSeesTheClustersWholeVersion(t *testing.T) {
	const eks = "v1.33.2-eks-a1b2c3d"
	on := func(cluster *pawlv1.Cluster, versionRange string, want ...string) upgrade {
		guard := `{{ if not (semverCompare "` + versionRange + `" .Capabilities.KubeVersion.Version) }}` +
			`{{ fail "too old" }}{{ end }}`
		return upgrade{current: guardChart(""), candidate: guardChart(guard), cluster: cluster, want: want}
	}
	for _, flux := range []string{"2.7", "2.8"} {
		t.Run("Flux "+flux, func(t *testing.T) {
			withSuffix := &pawlv1.Cluster{FluxVersion: flux, KubeVersion: eks}
			testUpgrades(t, map[string]upgrade{
				">=1.21 is false at " + eks:  on(withSuffix, ">=1.21", "render: execution error"),
				">=1.21-0 is true at " + eks: on(withSuffix, ">=1.21-0"),
				">=1.21 is true at 1.33":     on(&pawlv1.Cluster{FluxVersion: flux, KubeVersion: "1.33"}, ">=1.21"),
			})
		})
	}
}

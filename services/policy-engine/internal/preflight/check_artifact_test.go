package preflight_test

import (
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	chartLayer      = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	provenanceLayer = "application/vnd.cncf.helm.chart.provenance.v1.prov"
)

func artifactWith(tag string, layers ...string) *pawlv1.OCIArtifact {
	return &pawlv1.OCIArtifact{Tag: tag, LayerMediaTypes: layers, ChartLayer: int32(slices.Index(layers, chartLayer))}
}

func TestOCIRepositoryTakesALayerAndChecksTheTag(t *testing.T) {
	plain := configMapChart("a: x")
	sound := artifactWith("1.0.0", chartLayer)
	signed := artifactWith("1.1.0", provenanceLayer, chartLayer)
	const legacyLayer = "application/tar+gzip"
	pulled := func(selector string, current, candidate *pawlv1.OCIArtifact, want ...string) upgrade {
		return upgrade{
			current:           plain,
			candidate:         plain,
			settings:          &pawlv1.RenderInput{OciRepository: &pawlv1.OCIRepository{LayerMediaType: selector}},
			currentArtifact:   current,
			candidateArtifact: candidate,
			want:              want,
		}
	}
	testUpgrades(t, map[string]upgrade{
		"layer 0 is provenance": pulled("", sound, signed,
			"render: Flux would take layer 0 of the artifact, which is the chart's provenance; set the"),
		"a layerSelector passes over it": pulled(chartLayer, sound, signed),
		"layer 1 is provenance":          pulled("", sound, artifactWith("1.1.0", chartLayer, provenanceLayer)),
		"layer 0 is provenance in both versions": pulled("", artifactWith("1.0.0", provenanceLayer, chartLayer), signed,
			"unverified: Flux would take layer 0"),
		"the selected layer is gone": pulled(legacyLayer, artifactWith("1.0.0", legacyLayer, chartLayer), signed,
			"render: Flux would find no layer of the type application/tar+gzip"),
		"layer 0 is of an unknown type": pulled("", sound, artifactWith("1.1.0", "other", chartLayer),
			"not compared: Flux takes layer 0"),
		"Chart.yaml's version is not its tag": pulled("", sound, artifactWith("1.1.1", chartLayer),
			"render: Flux would refuse the chart: its tag is 1.1.1, and the version in its Chart.yaml is 1.1.0"),
		"the tag has a v and build metadata": pulled("", sound, artifactWith("v1.1.0_build7", chartLayer)),
		"the chart is pulled by its digest":  pulled("", sound, artifactWith("", chartLayer)),
		"the layers are not known":           pulled("", sound, nil, "unverified: the layers"),
	})
}

func TestFluxAddsADigestToTheChartVersion(t *testing.T) {
	withDigest := &pawlv1.RenderInput{VersionMetadata: "0123456789ab"}
	labelled := func(version string) chart {
		const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop, labels: {helm.sh/chart: 'shop-"
		return chart{"templates/main.yaml": object + version + "'}}, data: {a: {{ .Values.a }} }}"}
	}
	escaped := labelled(`{{ .Chart.Version | replace "+" "_" }}`)
	verbatim := labelled("{{ .Chart.Version }}")
	tagged := func(tag string) chart {
		image := "{apiVersion: v1, kind: Pod, metadata: {name: shop}, spec: {containers: [{name: app, image: 'shop:"
		return chart{"templates/main.yaml": image + tag + "'}]}}"}
	}
	cases := map[string]struct {
		upgrade   upgrade
		blockedBy string
	}{
		"makes a label of it": {upgrade: upgrade{current: escaped, candidate: verbatim}, blockedBy: "invalid"},
		"makes a tag of it": {
			upgrade:   upgrade{current: tagged("1.0.0"), candidate: tagged("{{ .Chart.Version }}")},
			blockedBy: "image",
		},
		"escapes it in a label":              {upgrade: upgrade{current: escaped, candidate: escaped}},
		"has it in a label in both versions": {upgrade: upgrade{current: verbatim, candidate: verbatim}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.upgrade.settings = withDigest
			c.upgrade.values = "a: x"
			verdict := c.upgrade.run(t)
			var blocking []string
			for _, finding := range verdict.GetFindings() {
				if finding.GetBlocking() {
					blocking = append(blocking, finding.GetCheck())
				}
			}
			if got := strings.Join(slices.Compact(blocking), " "); got != c.blockedBy {
				t.Errorf("blocked by %q, want %q: %q", got, c.blockedBy, summarize(verdict))
			}
			if c.blockedBy == "" && len(verdict.GetDiffs()) > 0 {
				t.Errorf("the digest shows in the difference: %v", verdict.GetDiffs())
			}
		})
	}
}

package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestImages(t *testing.T) {
	const own = "{{ .Values.image.repository }}:{{ .Chart.AppVersion }}"
	testUpgrades(t, map[string]upgrade{
		"a second tag": {
			current:   deploymentChart("{{ .Values.image }}"),
			candidate: deploymentChart("{{ .Values.image }}:{{ .Chart.AppVersion }}"),
			values:    "image: team/app:v1",
			want: findings(`image image: Deployment shop has the image "team/app:v1:1.1.0", ` +
				`which is not a valid reference`),
		},
		"a registry in front": {
			current:   deploymentChart(own),
			candidate: deploymentChart("registry.example/" + own),
			values:    "image: {repository: mirror.example/team/app}",
			want:      findings("image image.repository: the image's repository has gained a prefix"),
		},
		"a repository that is the chart's own": {
			current:   deploymentChart(own),
			candidate: deploymentChart("registry.example/"+own).with("values.yaml", "image: {repository: team/app}"),
			values:    "image: {repository: team/app}",
			want:      findings("note image-changed"),
		},
		"an image that a post-renderer mends": {
			current:   deploymentChart("app:1"),
			candidate: deploymentChart("other:1"),
			settings: &pawlv1.RenderInput{PostRenderers: [][]byte{
				[]byte(`{"images":[{"name":"other","newName":"app"}]}`),
			}},
		},
	})
}

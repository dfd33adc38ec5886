package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestValuesInFieldsThatNeverReachTheCluster(t *testing.T) {
	const (
		selector = "nodeSelector: {{ toJson .Values.nodes }} "
		values   = "nodes: {disk: ssd}"
		lost     = "lost-value nodes.disk: it has no effect any more; it used to set spec.template.spec.nodeSelector"
	)
	placing := func(pod, container string) chart {
		return podChart("shop", "containers: [{name: app, image: app, "+container+"}], "+pod)
	}
	clientSide := func(current, candidate chart, want ...string) upgrade {
		return upgrade{current: current, candidate: candidate, values: values, cluster: clientSideCluster, want: want}
	}
	inPod := placing(selector, "")
	inContainer := placing("", selector)
	expectBlocks(t, map[string]upgrade{
		"nodeSelector moves into the container": clientSide(inPod, inContainer, lost),
		"it is in the pod as well":              clientSide(inPod, placing(selector, selector)),
		"it was dropped before too":             clientSide(placing("x"+selector, ""), inContainer),
		"the release disables server-side apply": {
			current:   inPod,
			candidate: inContainer,
			values:    values,
			settings:  &pawlv1.RenderInput{ServerSideApply: pawlv1.ServerSideApply_SERVER_SIDE_APPLY_DISABLED},
			want:      findings(lost),
		},
		"the cluster is newer than the libraries": {
			current:   inPod,
			candidate: inContainer,
			values:    values,
			cluster:   &pawlv1.Cluster{FluxVersion: "2.7", KubeVersion: "1.99"},
		},
		"a repeated key hides the value": {
			current:   configMapChart("team: {{ .Values.team }}"),
			candidate: configMapChart("team: {{ .Values.team }}, team: x"),
			values:    "team: z",
			want:      findings("invalid"),
		},
	})
}

package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestRemovedAPIs(t *testing.T) {
	plain := configMapChart(`a: "{{ .Values.a }}"`)
	cronJob := func(apiVersion string) chart {
		return plain.with("templates/job.yaml",
			"{{ if .Values.job.enabled }}\n{apiVersion: "+apiVersion+", kind: CronJob, metadata: {name: j}}\n{{ end }}")
	}
	withBeta := plain.with("templates/class.yaml",
		"{apiVersion: storage.k8s.io/v1beta1, kind: VolumeAttributesClass, metadata: {name: fast}}")
	testUpgrades(t, map[string]upgrade{
		"a removed API": {
			current:   cronJob("batch/v1"),
			candidate: cronJob("batch/v1beta1"),
			values:    "job: {enabled: true}",
			want: findings("removed-api job.enabled: CronJob j uses batch/v1beta1, " +
				"which was removed in Kubernetes 1.25"),
		},
		"an API that this cluster still has": {
			current:   cronJob("batch/v1"),
			candidate: cronJob("batch/v1beta1"),
			values:    "job: {enabled: true}",
			cluster:   &pawlv1.Cluster{KubeVersion: "1.24"},
		},
		"an API that is chosen by the cluster's": {
			current: cronJob("batch/v1"),
			candidate: cronJob(`{{ ternary "batch/v1beta1" "batch/v1" ` +
				`(.Capabilities.APIVersions.Has "batch/v1beta1") }}`),
			values: "job: {enabled: true}",
		},
		"a beta API that is off": {
			current:   plain,
			candidate: withBeta,
			want: findings("removed-api: VolumeAttributesClass fast uses storage.k8s.io/v1beta1, "+
				"which Kubernetes does not serve by default", "note resource-added"),
		},
		"a beta API that the cluster reports": {
			current:   plain,
			candidate: withBeta,
			cluster:   &pawlv1.Cluster{ApiVersions: []string{"storage.k8s.io/v1beta1/VolumeAttributesClass"}},
			want:      findings("note resource-added"),
		},
		"a beta API that the running version uses": {current: withBeta, candidate: withBeta},
		"a removed API in crds/, where upgrades apply that": {
			current: plain,
			candidate: plain.with("crds/a.yaml",
				"{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: a}}"),
			settings: &pawlv1.RenderInput{Crds: true},
			want:     findings("removed-api"),
		},
	})
}

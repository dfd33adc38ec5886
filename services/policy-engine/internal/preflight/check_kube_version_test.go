package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestKubeVersionRange(t *testing.T) {
	plain := configMapChart(`a: "{{ .Values.a }}"`)
	testUpgrades(t, map[string]upgrade{
		"a newer Kubernetes": {
			current:   plain,
			candidate: plain.with("Chart.yaml", `kubeVersion: ">=1.31.0-0"`),
			cluster:   &pawlv1.Cluster{KubeVersion: "1.30"},
			want:      findings("kube-version: the chart needs Kubernetes >=1.31.0-0, and the cluster is at 1.30"),
		},
	})
}
